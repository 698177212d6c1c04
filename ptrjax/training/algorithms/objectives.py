"""Objectives: (params, instances, keys, the baseline's state) -> (loss, metrics).

There is one key per instance, and the loss is a mean over instances. So a batch can be cut into chunks, or spread
over devices, without changing its gradient.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax import decoding
from ptrjax.base import NONE, Instance, Mean, Params
from ptrjax.decoding.fused_step import has_fused_step, with_derivative_of
from ptrjax.kernels import TargetOutput
from ptrjax.nets import PointerNet
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import Task
from ptrjax.training.algorithms.baselines import Baseline
from ptrjax.training.algorithms.returns import cost_metrics, costs_to_go, sample_paths
from ptrjax.training.base import Metrics, Objective

FOR_BASELINE = "costs_to_go"  # a metric that goes to the baseline and not to the log


def build_objective(net: PointerNet, task: Task, recipe: Recipe, baseline: Baseline, steps: int | None) -> Objective:
    """Only the first `steps` of a path are scored."""
    is_supervised = recipe.objective == "supervised"
    if not (task.defines("targets") if is_supervised else task.has_cost):
        needed = "targets()" if is_supervised else "cost() or rewards()"
        raise ValueError(f"The {recipe.objective} objective needs {type(task).__name__} to define {needed}")
    if is_supervised:
        return supervised(net, task, recipe.entropy_bonus, steps)
    return policy_gradient(net, task, recipe, baseline, steps)


def supervised(net: PointerNet, task: Task, entropy_bonus: float, steps: int | None) -> Objective:
    """Teacher forcing: -log of the probability of all right choices together, so that ties are not errors."""

    def objective(params: Params, instances: Instance, keys: Array, _: Any) -> tuple[Array, Metrics]:
        scored, taught = teacher_forced(net, params, task, instances, steps)
        loss = _mean_over_steps(-scored.log_prob, taught)
        return _with_bonus(loss, entropy_bonus, scored.entropy, taught), {"loss": Mean.of(-scored.log_prob, taught)}

    return objective


def teacher_forced(
    net: PointerNet, params: Params, task: Task, instances: Instance, steps: int | None = None
) -> tuple[TargetOutput, Array]:
    """The scores [B, 1, T] of the right choices along the teacher's path, and which steps have any."""
    memory, walker = decoding.encode(net, params, task, instances)
    positions, targets = jax.tree.map(lambda x: x[:, :, :steps], decoding.teach(task, walker))
    scored: Any = net.apply(params, memory, positions, targets, method="score")
    return scored, (targets != 0).any(-1)


def _mean_over_steps(values: Array, counted: Array) -> Array:
    total, weight = jax.vmap(Mean.of)(values, counted)
    return (total / jnp.maximum(weight, 1)).mean()


def _with_bonus(loss: Array, bonus: float, entropy: Array, counted: Array) -> Array:
    return loss - bonus * _mean_over_steps(entropy, counted) if bonus else loss


def policy_gradient(net: PointerNet, task: Task, recipe: Recipe, baseline: Baseline, steps: int | None) -> Objective:
    """Samples rollouts without gradients, then scores all their steps at once."""

    def objective(params: Params, instances: Instance, keys: Array, baseline_state: Any) -> tuple[Array, Metrics]:
        memory, walker = decoding.encode(net, params, task, instances)
        count = recipe.num_rollouts or walker.mask.shape[1]
        paths = sample_paths(task, walker, count, net, params, memory, key=keys, temperature=recipe.temperature)
        to_go = costs_to_go(task, walker, paths, recipe.discount)
        # The first move of a multi-start rollout was not the network's.
        targets = paths.choices.at[:, :, 0].set(NONE) if task.multi_start else paths.choices
        positions, targets = jax.tree.map(lambda x: x[:, :, :steps], (paths.positions, targets))
        scored: Any = net.apply(params, memory, positions, targets, recipe.temperature, method="score")
        if has_fused_step(net, memory, count):  # sampling has worked these out, which spares scoring's forward pass
            sampled = jnp.where(targets >= 0, paths.log_probs[:, :, :steps], 0)
            scored = scored._replace(log_prob=with_derivative_of(lambda x: x, sampled, scored.log_prob))
        if recipe.objective == "preference":
            loss = preference_loss(to_go[..., 0], scored.log_prob.sum(-1), recipe.preference_scale)
        else:
            advantages = to_go - baseline.value(baseline_state, instances, to_go)
            loss = (advantages[:, :, :steps] * scored.log_prob).sum(-1).mean(-1)
        costs = walker.each(task.cost, paths.choices)
        by_instance = cost_metrics(task, costs, paths.feasible | ~jnp.isfinite(costs))
        metrics = jax.tree.map(jnp.sum, by_instance) | {"loss": Mean.of(loss), "feasible": Mean.of(paths.feasible)}
        metrics[FOR_BASELINE] = Mean(to_go.sum((0, 1)), jnp.float32(paths.feasible.size))
        return _with_bonus(loss.mean(), recipe.entropy_bonus, scored.entropy, targets >= 0), metrics

    return objective


def preference_loss(costs: Array, log_likelihoods: Array, scale: float) -> Array:
    """Over pairs of an instance's rollouts, the cheaper should be the likelier (arXiv 2505.08735)."""
    # One tour from two starts differs only by rounding, which is no preference.
    cheaper = costs[:, :, None] < (costs - 1e-6 * jnp.abs(costs))[:, None]
    margins = scale * (log_likelihoods[:, :, None] - log_likelihoods[:, None])
    return jnp.where(cheaper, -jax.nn.log_sigmoid(margins), 0).mean((1, 2))
