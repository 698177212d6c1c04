"""Sampled paths, and the cost that each of their steps is charged with."""

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax import decoding
from ptrjax.base import NONE, Mean
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.tasks import Task


def sample_paths(
    task: Task, policy: BoundPolicy, count: int, keys: Array | None = None, temperature: float = 1.0
) -> decoding.Paths:
    """`count` paths for each instance, from different starts if the task has several. Without keys they are greedy."""
    starts = policy.walker.starts(count)[..., None] if task.forces_starts else None
    return decoding.roll_out(policy, count, key=keys, forced=starts, temperature=temperature)


def costs_to_go(task: Task, walker: decoding.Walker, paths: decoding.Paths, discount: float | None) -> Array:
    """[B, R, T]: the discounted cost from each step on. Without a discount, [B, R, 1]: that of the whole path."""
    costs, taken = walker.each(task.cost, paths.choices), paths.choices != NONE
    # Stranding makes for a cheap path, which must look worse than any whole one, and the worse the earlier.
    penalty = (task.infeasible_penalty + jnp.ptp(costs, axis=1, keepdims=True)) * (1 + (~taken).sum(-1))
    penalty = jnp.where(paths.feasible, 0, penalty)
    if discount is None:
        return (costs + penalty)[..., None]
    steps = jnp.arange(taken.shape[-1])
    is_last = steps == taken.sum(-1, keepdims=True) - 1
    each = -walker.each(task.rewards, paths.choices) if task.defines("rewards") else is_last * costs[..., None]
    weights = jnp.tril(discount ** jnp.abs(steps[:, None] - steps))
    # The penalty is not discounted, or an early step would gain by a dead end far ahead.
    return jnp.dot(each, weights, precision="highest") + taken * penalty[..., None]


def cost_metrics(task: Task, costs: Array, feasible: Array) -> dict[str, Mean]:
    """The mean of each instance's feasible paths, in the task's own terms."""
    name, sign = ("cost", 1) if task.defines("cost") else ("reward", -1)
    return {name: jax.vmap(Mean.of)(sign * costs, feasible)}
