"""Constraints on one route from a depot. `routing.Routes` and `routing.OneRoute` make a rule of any number of them."""

import dataclasses
import functools
import operator
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from ptrjax.base import Instance, Item

DEPOT = 0
_FAR = 3.0  # in sides of the unit square; a longer way left looks the same to the network


@dataclasses.dataclass(frozen=True)
class Constraint:
    """Base class of the limits on one route. Override what yours needs.

    A constraint has a state of its own, which starts afresh with each route, and is asked only about stops that have
    not been served. `allows`, `update` and `observe` must be elementwise, as in `ElementwiseRule`. These arguments
    recur:

    - `instance`: one of the task's instances.
    - `state`: a pytree of scalars.
    - `item`: an `Item`, whose `values` are this constraint's own.

    Examples:
        At most five stops on a route, beside a capacity:

        >>> import jax.numpy as jnp
        >>> from ptrjax.tasks import constraints, routing
        >>> class FiveStops(constraints.Constraint):
        ...     def initial(self, instance):
        ...         return jnp.int32(5)
        ...     def allows(self, left, item):
        ...         return left > 0
        ...     def update(self, left, item):
        ...         return left - 1
        >>> rule = routing.Routes((constraints.Capacity(), FiveStops()))
    """

    def initial(self, instance: Instance) -> Any:
        """Returns the state in which a route leaves the depot."""
        return ()

    def item_values(self, instance: Instance, way_home: Float[Array, " N"]) -> dict[str, Array]:
        """Returns arrays [N] by name for `Item.values`. `way_home` is each item's cost to the depot."""
        return {}

    def allows(self, state: Any, item: Item) -> Array:
        """Returns whether the route may go to this stop next."""
        return jnp.bool_(True)

    def update(self, state: Any, item: Item) -> Any:
        """Returns the state after the stop is served."""
        return state

    def observe(self, state: Any) -> tuple[Array, ...]:
        """Returns scalars of the state for the network to see, best at a size near 1."""
        return ()


@dataclasses.dataclass(frozen=True)
class Capacity(Constraint):
    """A route's loads add up to at most the instance's `capacity`. Both are whole numbers.

    Attributes:
        loads: the name of the instance's field [N] that holds them.
    """

    loads: str = "demands"

    def initial(self, instance: Instance) -> dict[str, Array]:
        return {"room": instance.capacity, "capacity": instance.capacity}

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        return {"load": getattr(instance, self.loads)}

    def allows(self, state: dict[str, Array], item: Item) -> Array:
        return item.values["load"] <= state["room"]

    def update(self, state: dict[str, Array], item: Item) -> dict[str, Array]:
        return state | {"room": state["room"] - item.values["load"]}

    def observe(self, state: dict[str, Array]) -> tuple[Array, ...]:
        return (state["room"] / state["capacity"],)


@dataclasses.dataclass(frozen=True)
class Backhauls(Constraint):
    """A route makes all its deliveries before any pickup. It reads the instance's `demands` and `pickups` [N]."""

    def initial(self, instance: Instance) -> Array:
        return jnp.bool_(False)

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        return {"delivers": instance.demands > 0, "collects": instance.pickups > 0}

    def allows(self, state: Array, item: Item) -> Array:
        return ~(state & item.values["delivers"])

    def update(self, state: Array, item: Item) -> Array:
        return state | item.values["collects"]

    def observe(self, state: Array) -> tuple[Array, ...]:
        return (jnp.where(state, 1.0, 0.0),)


@dataclasses.dataclass(frozen=True)
class TimeWindows(Constraint):
    """Service starts within the instance's `windows` [N, 2] and lasts for its `service` [N]. A cost is a travel time.

    An early vehicle waits. A route leaves when the depot's window opens, and ends before it closes. A window may close
    at infinity.
    """

    def initial(self, instance: Instance) -> dict[str, Array]:
        return {"clock": instance.windows[DEPOT, 0], "horizon": horizon(instance.windows)}

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        opens, closes = instance.windows.T
        latest = jnp.minimum(closes, closes[DEPOT] - way_home - instance.service)
        return {"opens": opens, "latest": jnp.where(opens <= latest, latest, -jnp.inf), "service": instance.service}

    def allows(self, state: dict[str, Array], item: Item) -> Array:
        return state["clock"] + jnp.asarray(item.cost) <= item.values["latest"]

    def update(self, state: dict[str, Array], item: Item) -> dict[str, Array]:
        start = jnp.maximum(state["clock"] + jnp.asarray(item.cost), item.values["opens"])
        return state | {"clock": start + item.values["service"]}

    def observe(self, state: dict[str, Array]) -> tuple[Array, ...]:
        return (2 * state["clock"] / state["horizon"],)


def horizon(windows: Float[Array, "N 2"]) -> Array:
    """Gives the unit in which a network sees times.

    Args:
        windows: [N, 2].

    Returns:
        The latest finite time in any window; or infinity if there is none above 0, so that every time looks like 0.
    """
    latest = jnp.where(jnp.isfinite(windows), windows, 0).max()
    return jnp.where(latest > 0, latest, jnp.inf)


@dataclasses.dataclass(frozen=True)
class LengthLimit(Constraint):
    """A route, with its way home, is no longer than the instance's `limit`, which may be infinite."""

    def initial(self, instance: Instance) -> Array:
        return instance.limit

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        return {"way_home": way_home}

    def allows(self, state: Array, item: Item) -> Array:
        return item.values["way_home"] + jnp.asarray(item.cost) <= state

    def update(self, state: Array, item: Item) -> Array:
        return state - jnp.asarray(item.cost)

    def observe(self, state: Array) -> tuple[Array, ...]:
        return jnp.minimum(state, _FAR), jnp.minimum(state, 1.5)


@dataclasses.dataclass(frozen=True)
class Precedence(Constraint):
    """A stop comes after the one that the instance's `after` [N] names for it, on the same route; -1 names none.

    The state has a bit for each stop that has been served, which keeps the constraint elementwise.
    """

    def initial(self, instance: Instance) -> tuple[Array, ...]:
        return (jnp.int32(0),) * -(-len(instance.after) // 32)

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        return {"after": instance.after}

    def allows(self, state: tuple[Array, ...], item: Item) -> Array:
        after = item.values["after"]
        served = (word & _bit(after, index) != 0 for index, word in enumerate(state))
        return functools.reduce(operator.or_, served, after < 0)

    def update(self, state: tuple[Array, ...], item: Item) -> tuple[Array, ...]:
        return tuple(word | _bit(item.number, index) for index, word in enumerate(state))


def _bit(number: Array, word: int) -> Array:
    """An item's bit in this word of a set, or 0 if it is in another."""
    return jnp.where(number >> 5 == word, 1 << (number & 31), 0)
