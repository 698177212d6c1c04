"""The `vrp` task with one more rule, a longest shift. The network is the same: it only has fewer choices."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from ptrjax.base import Instance, Item
from ptrjax.tasks.constraints import DEPOT, TimeWindows
from ptrjax.tasks.vrp import VRP, Stops

ShiftStops = NamedTuple("ShiftStops", [(name, Any) for name in (*Stops._fields, "shift")])  # type: ignore[misc]


@dataclasses.dataclass(frozen=True)
class Shift(TimeWindows):
    """Time windows, and a route takes at most the instance's `shift` if it leaves as late as they allow.

    Beside the clock, the state has the time spent driving and serving, and the latest that the route may leave.
    """

    def initial(self, instance: Instance) -> dict[str, Array]:
        own = {"busy": jnp.float32(0), "leaves": instance.windows[DEPOT, 1], "shift": instance.shift}
        return super().initial(instance) | own

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        return super().item_values(instance, way_home) | {"closes": instance.windows[:, 1], "way_home": way_home}

    def allows(self, state: dict[str, Array], item: Item) -> Array:
        after = self.update(state, item)
        duration = jnp.maximum(after["busy"], after["clock"] - after["leaves"]) + item.values["way_home"]
        return super().allows(state, item) & (duration <= state["shift"])

    def update(self, state: dict[str, Array], item: Item) -> dict[str, Array]:
        busy = state["busy"] + jnp.asarray(item.cost)
        leaves = jnp.minimum(state["leaves"], item.values["closes"] - busy)
        return super().update(state, item) | {"busy": busy + item.values["service"], "leaves": leaves}


@dataclasses.dataclass(frozen=True)
class ShiftVRP(VRP):
    """`VRP` on instances that have a `shift`."""

    rule = dataclasses.replace(
        VRP.rule, constraints=tuple(Shift() if x == TimeWindows() else x for x in VRP.rule.constraints)
    )
