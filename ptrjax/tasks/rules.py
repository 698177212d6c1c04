"""Rules: which items a path may take next, and when it ends. Every method sees one rollout of one instance."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Num

from ptrjax.base import NONE, Instance, Item, Outlook


class Walk(NamedTuple):
    """A path so far, as a rule sees it. The library updates every field but `state`.

    Attributes:
        real: [N], true for real items and false for padding.
        chosen: [N], true for the items that the path has taken. The origin and padding count as taken.
        first: the rule's origin if it has one; otherwise the first choice, or -1 before that.
        last: the latest choice; before any, the origin or -1.
        length: the number of choices so far.
        state: the rule's own pytree, from its `initial` and `advance`.
    """

    real: Bool[Array, "*rows N"]
    chosen: Bool[Array, "*rows N"]
    first: Int[Array, "*rows"]
    last: Int[Array, "*rows"]
    length: Int[Array, "*rows"]
    state: Any

    def among_real(self, flags: Array) -> Array:
        """Returns `flags` [N] with padding set to false. On a CPU, this is three times as fast as `flags & real`."""
        return jnp.where(self.real, flags, False)


def is_new(choices: Array) -> Array:
    """Returns a mask [T] of the steps whose choice no earlier step made."""
    return ~jnp.tril(choices[:, None] == choices, -1).any(-1)


@dataclasses.dataclass(frozen=True)
class Rule:
    """Base class of a task's constraints: which items a path may take next, and when it ends.

    The defaults say "each real item once"; override what differs. Padding is never allowed, whatever a rule says. Each
    method sees one rollout of one instance, and must be traceable by JAX. These arguments recur:

    - `instance`: one of the task's instances.
    - `walk`: the path so far, as a `Walk`.
    - `state`: the rule's own pytree, which is also `walk.state`.

    Examples:
        A rule that ends each path after three items:

        >>> from ptrjax.tasks import Rule
        >>> class AnyThree(Rule):
        ...     def done(self, instance, walk):
        ...         return walk.length == 3
    """

    def origin(self, instance: Instance) -> Array | int:
        """Returns the item where every path starts, such as a depot, or -1 for none. It counts as chosen."""
        return NONE

    def initial(self, instance: Instance) -> Any:
        """Returns the rule's state before the first choice: any pytree of arrays."""
        return ()

    def allowed(self, instance: Instance, walk: Walk) -> Bool[Array, " N"]:
        """Returns a mask [N] of the items that may come next."""
        return ~walk.chosen

    def advance(self, instance: Instance, walk: Walk, choice: Int[Array, ""]) -> Any:
        """Returns the rule's state after the item `choice`, which `walk` does not include yet."""
        return walk.state

    def done(self, instance: Instance, walk: Walk) -> Bool[Array, ""]:
        """Returns whether the path has ended. One that has not, and has nothing allowed, is infeasible."""
        return walk.chosen.all()

    def first_moves(self, instance: Instance, walk: Walk) -> Bool[Array, " N"]:
        """Returns a mask [N] of the items from which multi-start decoding may begin."""
        return self.allowed(instance, walk)

    def max_steps(self, num_items: int) -> int:
        """Returns an upper bound T on a path's length. A path that is not done by then is infeasible.

        `num_items` includes padding, so a limit that is part of the problem belongs in `done` and not here.
        """
        return num_items

    def observe(self, state: Any) -> tuple[Array, ...]:
        """Returns scalars of the state for the network to see. They become `Position.state`."""
        return ()

    def observe_items(self, instance: Instance, walk: Walk) -> tuple[Num[Array, " N"], ...]:
        """Returns arrays [N] for the pointer to see at this step, such as each item's earliest start or its slack.

        They become `Position.item_state`. Those of forbidden items are ignored, and need not be finite.
        """
        return ()

    def outlook(self, instance: Instance, walk: Walk) -> Outlook:
        """Returns what is left of the problem, for a policy that looks ahead. By default, the items not yet chosen."""
        return Outlook(~walk.chosen)

    def survey(self, instance: Instance) -> Instance:
        """Returns the instance with anything that `outlook` needs precomputed. It runs once, before the first step."""
        return instance


@dataclasses.dataclass(frozen=True)
class ElementwiseRule(Rule):
    """A rule that judges each item without looking at the others, so that it can also run inside the rollout kernel.

    Instead of `allowed`, `advance` and `done`, define `allows`, `update` and `needs`. They get the rule's `state`, a
    pytree of scalars, and an `item`, which is an `Item`. They and `observe` must use only elementwise operations,
    because they are applied to many items and rollouts at once. The defaults say "each real item once".

    Examples:
        A rule that takes items until no more fit a budget:

        >>> from ptrjax.tasks import ElementwiseRule
        >>> class WithinBudget(ElementwiseRule):
        ...     def initial(self, instance):
        ...         return instance["budget"]
        ...     def item_values(self, instance):
        ...         return {"price": instance["prices"]}
        ...     def allows(self, left, item):
        ...         return ~item.chosen & (item.values["price"] <= left)
        ...     def update(self, left, item):
        ...         return left - item.values["price"]
        ...     needs = allows
    """

    def item_values(self, instance: Instance) -> dict[str, Array]:
        """Returns arrays [N] by name, whose entries become each item's `Item.values`."""
        return {}

    def pair_costs(self, instance: Instance) -> Array | Callable[[Array, Array], Array] | None:
        """Gives the cost of going from one item to another, which becomes `Item.cost`.

        Args:
            instance: one instance.

        Returns:
            A matrix [N, N], from row to column; or, where that would be too large, a function of two items' indices.
        """
        return None

    def costs_from(self, instance: Instance, source: Array, targets: Array) -> Array | None:
        """Gives `pair_costs` from one item to others, whichever form it has.

        Args:
            instance: one instance.
            source: an item's index.
            targets: the indices of all items, [N].
        """
        costs = self.pair_costs(instance)
        if callable(costs):
            return jax.vmap(costs, (None, 0))(source, targets)
        return None if costs is None else costs[source]

    def allows(self, state: Any, item: Item) -> Array:
        """Returns whether the item may come next."""
        return ~item.chosen

    def needs(self, state: Any, item: Item) -> Array:
        """Returns whether this item requires the path to go on. The path is done when no real item does."""
        return ~item.chosen

    def update(self, state: Any, item: Item) -> Any:
        """Returns the state after the item is chosen."""
        return state

    def is_purely_elementwise(self) -> bool:
        """Returns false if `allowed`, `advance` or `done` is overridden, since a kernel would not call them."""
        general = ("allowed", "advance", "done")
        return all(getattr(type(self), name) is getattr(ElementwiseRule, name) for name in general)

    def _items(self, instance: Instance, walk: Walk) -> Item:
        numbers = jnp.arange(len(walk.chosen))
        costs = self.costs_from(instance, walk.last, numbers)
        cost = None if costs is None else jnp.where(walk.last >= 0, costs, 0)
        return Item(numbers, walk.chosen, cost, self.item_values(instance))

    def allowed(self, instance: Instance, walk: Walk) -> Bool[Array, " N"]:
        return self.allows(walk.state, self._items(instance, walk))

    def advance(self, instance: Instance, walk: Walk, choice: Int[Array, ""]) -> Any:
        return self.update(walk.state, jax.tree.map(lambda x: x[choice], self._items(instance, walk)))

    def done(self, instance: Instance, walk: Walk) -> Bool[Array, ""]:
        return ~walk.among_real(self.needs(walk.state, self._items(instance, walk))).any()
