"""A task written outside the library, whose rule uses every part of the elementwise form and can strand."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ptrjax.tasks import ElementwiseRule, Features, Task, plane


class Visits(NamedTuple):
    points: jax.Array
    opens: jax.Array
    closes: jax.Array


class Windows(ElementwiseRule):
    def origin(self, instance):
        return 0

    def initial(self, instance):
        return {"clock": jnp.float32(0), "waited": jnp.bool_(False)}

    def item_values(self, instance):
        return {"opens": instance.opens, "closes": instance.closes}

    def pair_costs(self, instance):
        return plane.distances(instance.points) + 0.1 * instance.points[:, :1]  # not symmetric

    def allows(self, state, item):
        return ~item.chosen & (state["clock"] + item.cost <= item.values["closes"])

    def update(self, state, item):
        arrival = state["clock"] + item.cost
        return {"clock": jnp.maximum(arrival, item.values["opens"]), "waited": arrival < item.values["opens"]}

    def observe(self, state):
        return state["clock"], jnp.where(state["waited"], 1.0, -1.0)


@dataclasses.dataclass(frozen=True)
class TimeWindows(Task):
    size: int = 6
    slack: float = 2.5
    rule = Windows()

    def sample(self, key):
        x, y, opens = jax.random.uniform(key, (3, self.size))
        return Visits(jnp.stack([x, y], -1), opens, opens + self.slack)

    def features(self, instance):
        return Features(jnp.column_stack(instance), jnp.ones(self.size, bool), plane.distances(instance.points))

    def cost(self, instance, choices):
        return plane.round_trip_length(instance.points, jnp.pad(choices, (1, 0)))
