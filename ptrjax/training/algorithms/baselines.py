"""REINFORCE's baselines. Their state lives on the device, and is saved with the run."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax import decoding
from ptrjax.base import Instance, Mean, Params
from ptrjax.devices.sharding import AXIS
from ptrjax.nets import Policy
from ptrjax.tasks import Task
from ptrjax.training.algorithms.returns import costs_to_go, sample_paths
from ptrjax.training.base import Draw

_MEMORY = 0.9  # the share of a moving average that a step keeps
_TESTED = 1024  # instances on which the learner challenges the frozen copy
_TESTED_AT_ONCE = 32
_SIGNIFICANCE = 0.05


@dataclasses.dataclass(frozen=True)
class Baseline:
    """Base class of REINFORCE baselines: the value that a cost is compared with to give its advantage. Here it is 0."""

    def init(self, params: Params) -> Any:
        return ()

    def value(self, state: Any, instances: Instance, costs: Array) -> Array:
        """The value to compare the rollouts' `costs_to_go` with."""
        return jnp.zeros(())

    def statistics(self, state: Any, instances: Instance, costs: Array) -> Any:
        """Sums over a chunk, which `update` gets added up over the batch."""
        return Mean(costs.sum((0, 1)), jnp.float32(costs[..., 0].size))

    def update(self, state: Any, params: Params, step: Array, statistics: Any, draw: Draw) -> Any:
        """The state after a step, given the new parameters."""
        return state


class Shared(Baseline):
    """The mean of each instance's rollouts (POMO)."""

    def value(self, state: Any, instances: Instance, costs: Array) -> Array:
        return costs.mean(1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class MovingAverage(Baseline):
    num_steps: int  # 1 without a discount

    def init(self, params: Params) -> Mean:
        return Mean(jnp.zeros(self.num_steps), jnp.zeros(()))

    def value(self, state: Mean, instances: Instance, costs: Array) -> Array:
        return state.total / jnp.maximum(state.weight, 1)

    def update(self, state: Mean, params: Params, step: Array, statistics: Mean, draw: Draw) -> Mean:
        return jax.tree.map(lambda old, new: _MEMORY * old + new, state, statistics)


@dataclasses.dataclass(frozen=True)
class GreedyRollout(Baseline):
    """The greedy path of a frozen copy, which the learner replaces once it is surely better (Kool et al., 2019)."""

    net: Policy
    task: Task
    discount: float | None
    interval: int

    def init(self, params: Params) -> dict[str, Any]:
        return {"params": jax.tree.map(jnp.copy, params), "replacements": jnp.int32(0)}

    def _greedy(self, params: Params, instances: Instance, count: int, discount: float | None) -> Array:
        policy = decoding.bind(self.net, params, self.task, instances)
        paths = sample_paths(self.task, policy, count if self.task.forces_starts else 1)
        return costs_to_go(self.task, policy.walker, paths, discount)

    def value(self, state: Any, instances: Instance, costs: Array) -> Array:
        return self._greedy(state["params"], instances, costs.shape[1], self.discount)

    def update(self, state: Any, params: Params, step: Array, statistics: Mean, draw: Draw) -> Any:
        def gains(rows: Array) -> Array:
            instances = jax.vmap(draw, (None, 0))(state["replacements"], rows)
            both = jax.tree.map(lambda *x: jnp.stack(x), state["params"], params)
            frozen, learner = lax.map(lambda x: self._greedy(x, instances, 1, None)[:, 0, 0], both)
            return frozen - learner

        def challenge() -> Any:
            share = _TESTED_AT_ONCE * -(-_TESTED // (_TESTED_AT_ONCE * lax.axis_size(AXIS)))
            rows = (lax.axis_index(AXIS) * share + jnp.arange(share)).reshape(-1, _TESTED_AT_ONCE)
            wins = p_value(lax.all_gather(lax.map(gains, rows), AXIS).ravel()[:_TESTED]) < _SIGNIFICANCE
            challenger = {"params": params, "replacements": state["replacements"] + 1}
            return jax.tree.map(lambda new, old: jnp.where(wins, new, old), challenger, state)

        return lax.cond(step % self.interval == 0, challenge, lambda: state)


def p_value(gains: Array) -> Array:
    """Of the one-sided paired t-test that the mean gain is above 0."""
    freedom = len(gains) - 1
    t = gains.mean() / jnp.sqrt(jnp.maximum(gains.var(ddof=1), 1e-30) / len(gains))
    tail = jax.scipy.special.betainc(freedom / 2, 0.5, freedom / (freedom + t * t)) / 2
    return jnp.where(t > 0, tail, 1 - tail)
