"""Rules: which items a path may take next, and when it ends. Every method sees one rollout of one instance."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import NONE, Instance, Item


class Walk(NamedTuple):
    """A path so far. The library keeps every field but `state`, which is the rule's own."""

    real: Array  # [N]; false for padding
    chosen: Array  # [N]; padding counts as chosen
    first: Array  # the origin if there is one, else the first choice, else NONE
    last: Array
    length: Array  # choices so far
    state: Any

    def among_real(self, flags: Array) -> Array:
        """`flags & real`, in the form that XLA compiles three times faster code for on a CPU."""
        return jnp.where(self.real, flags, False)


def is_new(choices: Array) -> Array:
    """[T]: true where no earlier step made the same choice."""
    return ~jnp.tril(choices[:, None] == choices, -1).any(-1)


@dataclasses.dataclass(frozen=True)
class Rule:
    """Any constraint. The defaults say "each real item once"; padding is never allowed, whatever a rule says."""

    def origin(self, instance: Instance) -> Array | int:
        """The item where every path stands before its first choice, such as a depot. It counts as chosen."""
        return NONE

    def initial(self, instance: Instance) -> Any:
        """The rule's state before the first choice: any pytree."""
        return ()

    def allowed(self, instance: Instance, walk: Walk) -> Array:
        return ~walk.chosen

    def advance(self, instance: Instance, walk: Walk, choice: Array) -> Any:
        """The rule's state after `choice`. `walk` does not include the choice yet."""
        return walk.state

    def done(self, instance: Instance, walk: Walk) -> Array:
        """Once true, the path takes no more steps. One that is not done and has nothing allowed is infeasible."""
        return walk.chosen.all()

    def first_moves(self, instance: Instance, walk: Walk) -> Array:
        """The items from which multi-start decoding may begin."""
        return self.allowed(instance, walk)

    def max_steps(self, num_items: int) -> int:
        """An upper bound, given the item slots with their padding; so a limit of the problem's own belongs in `done`.

        A path that is not done by then is infeasible.
        """
        return num_items

    def observe(self, state: Any) -> tuple[Array, ...]:
        """The scalars of the state that the glimpse decoder's query reads."""
        return ()


@dataclasses.dataclass(frozen=True)
class ElementwiseRule(Rule):
    """A rule that judges each item alone, from a few scalars. The defaults say "each real item once".

    Its state is a pytree of scalars. `allows`, `needs`, `update` and `observe` must use elementwise operations only.
    They are then also traced inside the rollout kernel, on whole tiles of rollouts and items.
    """

    def item_values(self, instance: Instance) -> dict[str, Array]:
        """Arrays [N] that become `Item.values`."""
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
        return ~item.chosen

    def needs(self, state: Any, item: Item) -> Array:
        """Whether the path must go on for this item's sake. It is done when no real item needs it."""
        return ~item.chosen

    def update(self, state: Any, item: Item) -> Any:
        """The state after choosing `item`."""
        return state

    def is_purely_elementwise(self) -> bool:
        """False for a subclass that has replaced a general method, which a kernel would never call."""
        general = ("allowed", "advance", "done")
        return all(getattr(type(self), name) is getattr(ElementwiseRule, name) for name in general)

    def _items(self, instance: Instance, walk: Walk) -> Item:
        numbers = jnp.arange(len(walk.chosen))
        costs = self.costs_from(instance, walk.last, numbers)
        cost = None if costs is None else jnp.where(walk.last >= 0, costs, 0)
        return Item(numbers, walk.chosen, cost, self.item_values(instance))

    def allowed(self, instance: Instance, walk: Walk) -> Array:
        return self.allows(walk.state, self._items(instance, walk))

    def advance(self, instance: Instance, walk: Walk, choice: Array) -> Any:
        return self.update(walk.state, jax.tree.map(lambda x: x[choice], self._items(instance, walk)))

    def done(self, instance: Instance, walk: Walk) -> Array:
        return ~walk.among_real(self.needs(walk.state, self._items(instance, walk))).any()
