"""The `vrp` task with one more rule, a longest shift. The network is the same: it only has fewer choices."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from ptrjax.base import Instance, Item
from ptrjax.tasks.constraints import DEPOT, Constraint
from ptrjax.tasks.vrp import VRP, Stops

ShiftStops = NamedTuple("ShiftStops", [(name, Any) for name in (*Stops._fields, "shift")])  # type: ignore[misc]


@dataclasses.dataclass(frozen=True)
class Shift(Constraint):
    """A route takes at most the instance's `shift`, if it leaves as late as its windows allow.

    The state has the time if it left at once, the time spent driving and serving, and the latest that it may leave.
    """

    def initial(self, instance: Instance) -> dict[str, Array]:
        opens, closes = instance.windows[DEPOT]
        return {"clock": opens, "busy": jnp.float32(0), "leaves": closes, "shift": instance.shift}

    def item_values(self, instance: Instance, way_home: Array) -> dict[str, Array]:
        opens, closes = instance.windows.T
        return {"opens": opens, "closes": closes, "service": instance.service, "way_home": way_home}

    def allows(self, state: dict[str, Array], item: Item) -> Array:
        after = self.update(state, item)
        return jnp.maximum(after["busy"], after["clock"] - after["leaves"]) + item.values["way_home"] <= state["shift"]

    def update(self, state: dict[str, Array], item: Item) -> dict[str, Array]:
        assert item.cost is not None
        busy, values = state["busy"] + item.cost, item.values
        return state | {
            "clock": jnp.maximum(state["clock"] + item.cost, values["opens"]) + values["service"],
            "busy": busy + values["service"],
            "leaves": jnp.minimum(state["leaves"], values["closes"] - busy),
        }


@dataclasses.dataclass(frozen=True)
class ShiftVRP(VRP):
    """`VRP` on instances that have a `shift`."""

    rule = dataclasses.replace(VRP.rule, constraints=(*VRP.rule.constraints, Shift()))
