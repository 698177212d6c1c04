"""Rules for routes from a depot, which is item 0, under any number of constraints."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ptrjax.base import NONE, Instance, Item
from ptrjax.tasks import plane
from ptrjax.tasks.constraints import DEPOT, Constraint
from ptrjax.tasks.rules import ElementwiseRule


@dataclasses.dataclass(frozen=True)
class OneRoute(ElementwiseRule):
    """One round trip from the depot through every stop. The way home is not a step.

    An instance is a named tuple with `points` [N, 2], a `mask` [N], `costs` [N, N] or None, and the fields that the
    constraints read. Override `pair_costs` if its costs come from elsewhere.

    Attributes:
        constraints: a stop may come next if all of these allow it.
    """

    constraints: tuple[Constraint, ...] = ()

    def origin(self, instance: Instance) -> int:
        return DEPOT

    def pair_costs(self, instance: Instance) -> Any:
        return plane.pair_costs(instance)

    def initial(self, instance: Instance) -> Any:
        return tuple(each.initial(instance) for each in self.constraints)

    def item_values(self, instance: Instance) -> dict[str, Any]:
        costs = self.pair_costs(instance)
        way_home: Any = None if costs is None else costs[:, DEPOT]
        found = (each.item_values(instance, way_home) for each in self.constraints)
        return {f"{i}.{name}": x for i, values in enumerate(found) for name, x in values.items()}

    def allows(self, state: Any, item: Item) -> Array:
        verdicts = (each.allows(own, seen) for each, own, seen in self._each(state, item))
        return functools.reduce(operator.and_, verdicts, ~item.chosen)

    def update(self, state: Any, item: Item) -> Any:
        return tuple(each.update(own, seen) for each, own, seen in self._each(state, item))

    def observe(self, state: Any) -> tuple[Array, ...]:
        return tuple(x for each, own in zip(self.constraints, state, strict=True) for x in each.observe(own))

    def max_steps(self, num_items: int) -> int:
        return max(1, num_items - 1)

    def _each(self, state: Any, item: Item) -> list[tuple[Constraint, Any, Item]]:
        """Each constraint, with its own state and an item that has only its own values."""

        def own(prefix: str) -> Item:
            return item._replace(
                values={k.removeprefix(prefix): x for k, x in item.values.items() if k.startswith(prefix)}
            )

        return [(each, state[i], own(f"{i}.")) for i, each in enumerate(self.constraints)]

    def greedy(self, instance: Instance, penalty: Callable[[Array], Array]) -> Int[Array, " T"]:
        """Follows a heuristic: always the allowed stop with the least penalty, and the depot only if there is none.

        Args:
            instance: one instance.
            penalty: gives finite numbers [N] from the index of the path's last item.

        Returns:
            The path [T], with -1 after its end.
        """
        numbers, values = jnp.arange(len(instance.mask)), self.item_values(instance)

        def step(carry: Any, _: None) -> tuple[Any, Array]:
            state, chosen, last = carry
            items = Item(numbers, chosen, self.costs_from(instance, last, numbers), values)
            allowed = self.allows(state, items) & (self.needs(state, items) & instance.mask).any()
            choice = jnp.where(allowed & (numbers != DEPOT), penalty(last), jnp.inf).argmin()
            after = self.update(state, jax.tree.map(lambda x: x[choice], items)), chosen.at[choice].set(True), choice
            carry = jax.tree.map(functools.partial(jnp.where, allowed[choice]), after, carry)
            return carry, jnp.where(allowed[choice], choice, NONE)

        start = self.initial(instance), ~instance.mask | (numbers == DEPOT), jnp.int32(DEPOT)
        return jax.lax.scan(step, start, length=self.max_steps(len(numbers)))[1]


@dataclasses.dataclass(frozen=True)
class OptionalStops(OneRoute):
    """A `OneRoute` that need not serve every stop. It goes home when no more are allowed."""

    def needs(self, state: Any, item: Item) -> Array:
        return self.allows(state, item)


class _Vehicle(NamedTuple):
    """The state of `Routes`: that of each constraint now, and as a route begins; and whether one has just ended."""

    now: tuple[Any, ...]
    fresh: tuple[Any, ...]
    at_depot: Array


@dataclasses.dataclass(frozen=True)
class Routes(OneRoute):
    """As many routes as it takes to serve every stop. Choosing the depot ends one, and restarts the constraints."""

    def initial(self, instance: Instance) -> _Vehicle:
        fresh = super().initial(instance)
        return _Vehicle(fresh, fresh, jnp.bool_(True))

    def allows(self, state: _Vehicle, item: Item) -> Array:
        return super().allows(state.now, item) | ((item.number == DEPOT) & ~state.at_depot)

    def update(self, state: _Vehicle, item: Item) -> _Vehicle:
        home = item.number == DEPOT
        now = jax.tree.map(functools.partial(jnp.where, home), state.fresh, super().update(state.now, item))
        return _Vehicle(now, state.fresh, home)

    def observe(self, state: _Vehicle) -> tuple[Array, ...]:
        return super().observe(state.now)

    def max_steps(self, num_items: int) -> int:
        return max(1, 2 * (num_items - 1) - 1)  # a route for each stop


def length(instance: Instance, choices: Int[Array, " T"], costs: Array | None) -> Array:
    """Measures a path that begins and ends at the depot.

    Args:
        instance: a named tuple with `points` [N, 2], and a `unit` or None.
        choices: [T], without the first depot, and with -1 after its end.
        costs: [N, N] from row to column, or None for straight lines.

    Returns:
        The length of all its routes, in the instance's unit.
    """
    return plane.legs(instance.points, jnp.pad(choices, (1, 0), constant_values=DEPOT), costs, instance.unit).sum()


def routes(choices: np.ndarray) -> list[list[int]]:
    """Splits a path at the depot.

    Args:
        choices: [T], with -1 after its end.

    Returns:
        The stops of each route, in order.
    """
    pieces = np.split(choices, np.flatnonzero(choices == DEPOT))
    return [route for piece in pieces if (route := piece[piece > DEPOT].tolist())]
