"""Objectives: (params, instances, keys) -> (loss, metrics).

There is one key per instance, and the loss is a mean over instances. So a batch can be cut into chunks, or spread
over devices, without changing its gradient.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax import decoding
from ptrjax.base import NONE, Instance, Mean, Params
from ptrjax.kernels import TargetOutput
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training.recipes import Recipe

Metrics = dict[str, Mean]
Objective = Callable[[Params, Instance, Array], tuple[Array, Metrics]]
RolloutLoss = Callable[[Array, Array], Array]  # costs and log-likelihoods [B, R] -> a loss per instance


def build_objective(net: PointerNet, task: Task, recipe: Recipe) -> Objective:
    needed = "targets" if recipe.objective == "supervised" else "cost"
    if not task.defines(needed):
        raise ValueError(f"The {recipe.objective} objective needs {type(task).__name__} to define {needed}()")
    if recipe.objective == "supervised":
        return supervised(net, task, recipe.entropy_bonus)
    preference = functools.partial(preference_loss, scale=recipe.preference_scale)
    loss_fn = preference if recipe.objective == "preference" else shared_baseline_loss
    return multi_start(net, task, loss_fn, recipe.num_rollouts, recipe.entropy_bonus)


def supervised(net: PointerNet, task: Task, entropy_bonus: float = 0.0) -> Objective:
    """Teacher forcing: -log of the probability of all right choices together, so that ties are not errors."""

    def objective(params: Params, instances: Instance, keys: Array) -> tuple[Array, Metrics]:
        scored, taught = teacher_forced(net, params, task, instances)
        loss = _mean_over_steps(-scored.log_prob, taught)
        return _with_bonus(loss, entropy_bonus, scored.entropy, taught), {"loss": Mean.of(-scored.log_prob, taught)}

    return objective


def teacher_forced(net: PointerNet, params: Params, task: Task, instances: Instance) -> tuple[TargetOutput, Array]:
    """The scores [B, 1, T] of the right choices along the teacher's path, and which steps have any."""
    memory, walker = decoding.encode(net, params, task, instances)
    positions, targets = decoding.teach(task, walker)
    scored: Any = net.apply(params, memory, positions, targets, method="score")
    return scored, (targets != 0).any(-1)


def _mean_over_steps(values: Array, counted: Array) -> Array:
    total, weight = jax.vmap(Mean.of)(values, counted)
    return (total / jnp.maximum(weight, 1)).mean()


def _with_bonus(loss: Array, bonus: float, entropy: Array, counted: Array) -> Array:
    return loss - bonus * _mean_over_steps(entropy, counted) if bonus else loss


def multi_start(
    net: PointerNet, task: Task, loss_fn: RolloutLoss, num_rollouts: int | None = None, entropy_bonus: float = 0.0
) -> Objective:
    """Samples rollouts from different first moves without gradients, then scores all their steps at once."""

    def objective(params: Params, instances: Instance, keys: Array) -> tuple[Array, Metrics]:
        memory, walker = decoding.encode(net, params, task, instances)
        count = num_rollouts or walker.mask.shape[1]
        starts = walker.starts(count)[..., None]
        paths = decoding.roll_out(net, *lax.stop_gradient((params, memory)), walker, count, key=keys, forced=starts)
        costs = walker.each(task.cost, paths.choices)
        targets = paths.choices.at[:, :, 0].set(NONE)  # the first move was not the network's
        positions, targets = jax.tree.map(lambda x: x[:, :, : task.usual_steps()], (paths.positions, targets))
        scored: Any = net.apply(params, memory, positions, targets, method="score")
        # Stranding early makes for a cheap path, which must not look better than stranding late.
        penalty = task.infeasible_penalty * (1 + (paths.choices == NONE).sum(-1))
        loss = loss_fn(jnp.where(paths.feasible, costs, costs + penalty), scored.log_prob.sum(-1))
        metrics = {"loss": Mean.of(loss), "cost": Mean.of(costs), "feasible": Mean.of(paths.feasible)}
        return _with_bonus(loss.mean(), entropy_bonus, scored.entropy, targets >= 0), metrics

    return objective


def shared_baseline_loss(costs: Array, log_likelihoods: Array) -> Array:
    """REINFORCE against the mean of each instance's rollouts (POMO)."""
    return ((costs - costs.mean(-1, keepdims=True)) * log_likelihoods).mean(-1)


def preference_loss(costs: Array, log_likelihoods: Array, scale: float) -> Array:
    """Over pairs of an instance's rollouts, the cheaper should be the likelier (arXiv 2505.08735)."""
    # One tour from two starts differs only by rounding, which is no preference.
    cheaper = costs[:, :, None] < (costs - 1e-6 * jnp.abs(costs))[:, None]
    margins = scale * (log_likelihoods[:, :, None] - log_likelihoods[:, None])
    return jnp.where(cheaper, -jax.nn.log_sigmoid(margins), 0).mean((1, 2))
