"""A learnt baseline."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Features, Instance, Mean, Params
from ptrjax.nets.layers import mean_of_real
from ptrjax.tasks import Task
from ptrjax.training.algorithms.baselines import Baseline
from ptrjax.training.base import Draw

_WIDTH = 32
_RATE = 3e-3
_MEMORY = 0.9  # the share of the costs' running moments that a step keeps


class _Value(nn.Module):
    """An instance's cost, in standard deviations from the usual. It pools the items, so their order does not count."""

    num_outputs: int

    @nn.compact
    def __call__(self, features: Features) -> Array:
        mask, items = features.mask, features.items.reshape(*features.mask.shape, -1).astype(jnp.float32)
        if features.distances is not None:  # the distances to the nearest item, and to the average one
            others = mask[:, None] & ~jnp.eye(mask.shape[1], dtype=bool)
            distances = jnp.where(others, features.distances, 0)
            nearest = distances.min(-1, where=others, initial=distances.max())
            items = jnp.dstack([items, nearest * jnp.sqrt(mask.sum(1, keepdims=True)), distances.mean(-1)])
        pooled = mean_of_real(nn.relu(nn.Dense(_WIDTH)(jnp.where(mask[..., None], items, 0))), mask)[:, 0]
        hidden = nn.relu(nn.Dense(_WIDTH)(jnp.column_stack([pooled, mask.mean(1)])))
        return nn.Dense(self.num_outputs, kernel_init=nn.initializers.zeros)(hidden)


@dataclasses.dataclass(frozen=True)
class Critic(Baseline):
    """A small network of its own that predicts an instance's cost, or with a discount its cost from each step on."""

    task: Task
    example: Instance  # a batch of one, to take shapes from
    num_steps: int  # 1 without a discount

    def init(self, params: Params) -> dict[str, Any]:
        variables = _Value(self.num_steps).init(jax.random.key(0), jax.vmap(self.task.features)(self.example))
        moments = Mean(jnp.zeros((2, self.num_steps)), jnp.zeros(()))
        return {"params": variables, "optimizer": _optimizer().init(variables), "moments": moments}

    def value(self, state: Any, instances: Instance, costs: Array) -> Array:
        mean, deviation = _usual(state["moments"])
        predicted = mean + deviation * self._standardised(state["params"], instances)
        return jnp.where(state["moments"].weight > 0, predicted, costs.mean(1, keepdims=True))

    def statistics(self, state: Any, instances: Instance, costs: Array) -> Any:
        mean, deviation = _usual(state["moments"])
        wanted = jnp.where(state["moments"].weight > 0, (costs - mean) / deviation, 0).clip(-10, 10)
        gradient = jax.grad(lambda x: jnp.square(self._standardised(x, instances) - wanted).mean(1).sum())(
            state["params"]
        )
        return gradient, Mean(jnp.stack([costs, costs**2]).sum((1, 2)), jnp.float32(costs[..., 0].size))

    def update(self, state: Any, params: Params, step: Array, statistics: Any, draw: Draw) -> Any:
        updates, optimizer_state = _optimizer().update(statistics[0], state["optimizer"])
        moments = jax.tree.map(lambda old, new: _MEMORY * old + new, state["moments"], statistics[1])
        return {
            "params": jax.tree.map(jnp.add, state["params"], updates),
            "optimizer": optimizer_state,
            "moments": moments,
        }

    def _standardised(self, variables: Any, instances: Instance) -> Any:
        predicted: Any = _Value(self.num_steps).apply(variables, jax.vmap(self.task.features)(instances))
        return predicted[:, None]


def _usual(moments: Mean) -> tuple[Array, Array]:
    mean, square = moments.total / jnp.maximum(moments.weight, 1)
    return mean, jnp.sqrt(jnp.maximum(square - mean**2, 1e-6 * square + 1e-12))


def _optimizer() -> Any:
    import optax  # slow to import, and opening a run does not need it

    return optax.adam(_RATE)
