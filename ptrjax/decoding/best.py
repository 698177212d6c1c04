"""The best of many rollouts, in one compiled program."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ptrjax.base import Instance, Params
from ptrjax.decoding.rollout import Paths, decode
from ptrjax.nets import Policy
from ptrjax.tasks import Task

_ROUNDING = 2e-6  # costs this close, relative to their size, are equal: one tour from two starts differs by less


class Best(NamedTuple):
    """The best path that was found for each of B instances.

    Attributes:
        choices: [B, T], the items' indices, with -1 after a path's end.
        cost: [B]; infinite if no path was feasible. For a task without a cost, it is minus the log-probability.
    """

    choices: Int[Array, "... T"]
    cost: Float[Array, "..."]


def best_path(
    net: Policy,
    params: Params,
    task: Task,
    instances: Instance,
    *,
    num_starts: int = 1,
    symmetries: bool = False,
    beam: int | None = None,
    **options: Any,
) -> Best:
    """Decodes several paths for each instance, and keeps the cheapest.

    For a task without a cost, it keeps the likeliest. Among equal paths, that of the first view and start wins.

    Args:
        net: the policy.
        params: its variables.
        task: gives the instances' features, rule and cost.
        instances: a batch of B.
        num_starts: the number of rollouts. If the task is `multi_start`, each begins with a different first move.
        symmetries: also decode each of the task's symmetric views.
        beam: also run a beam search this wide, from the best of the starts. The result is never worse than without.
        **options: the sampling options of `decode`: `key`, `temperature`, `top_k` and `top_p`.

    Returns:
        Each instance's best path, and its cost.

    Examples:
        >>> import jax.numpy as jnp, ptrjax
        >>> from ptrjax.tasks.tsp import Cities
        >>> run = ptrjax.pretrained("tsp")
        >>> square = jnp.array([[[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [1.0, 0.0]]])
        >>> instances = Cities(points=square, mask=jnp.ones((1, 4), bool))
        >>> ptrjax.decoding.best_path(run.net, run.params, run.task, instances, num_starts=4).cost.tolist()
        [4.0]
    """
    if unknown := options.keys() - {"key", "temperature", "top_k", "top_p"}:
        raise ValueError(f"{min(unknown)} does not apply to best_path, whose paths come from num_starts and beam")
    if options.get("key") is None and options.get("temperature", 1) != 1:
        raise ValueError("temperature applies to sampling, so give a key")
    if symmetries and not task.defines("symmetries"):
        raise ValueError(f"symmetries does not apply to {type(task).__name__}, which has no symmetric views")

    def candidates(view: Instance, **how: Any) -> Best:
        paths = decode(net, params, task, view, record=False, **options, **how)
        return with_costs(task, instances, paths)

    def best_in_view(view: Instance) -> Best:
        best = cheapest(candidates(view, num_rollouts=num_starts, multi_start=task.multi_start))
        if beam is None:
            return best
        # Training forces the first move of a multi-start task, so the network has no opinion of it.
        beams = candidates(view, beam=beam, forced=best.choices[:, None, :1] if task.multi_start else None)
        return better(best, cheapest(beams))

    if not symmetries:
        return best_in_view(instances)
    by_view = jax.lax.map(best_in_view, jax.vmap(task.symmetries, out_axes=1)(instances))
    return cheapest(jax.tree.map(lambda x: x.swapaxes(0, 1), by_view))


def is_least(costs: Array) -> Array:
    """Marks the costs along axis 1 that are the least, up to rounding."""
    least = costs.min(1, keepdims=True)
    return costs <= least + _ROUNDING * jnp.abs(least)


def cheapest(candidates: Best) -> Best:
    """Reduces axis 1 to the first of the cheapest, so that rounding does not pick among them."""
    index = is_least(candidates.cost).argmax(1)
    return jax.tree.map(lambda x: x[jnp.arange(len(x)), index], candidates)


def with_costs(task: Task, instances: Instance, paths: Paths) -> Best:
    """Paths [B, R] with what ranks them: their cost, or for a task without one minus their log-probability."""
    if task.has_cost:
        costs = jax.vmap(jax.vmap(task.cost, (None, 0)))(instances, paths.choices)
    else:
        costs = -paths.log_probs.sum(-1)
    return Best(paths.choices, jnp.where(paths.feasible, costs, jnp.inf))


def better(earlier: Best, later: Best) -> Best:
    """For each instance, the later path if it is cheaper by more than rounding."""
    return cheapest(jax.tree.map(lambda *x: jnp.stack(x, 1), earlier, later))


def in_view(task: Task, instances: Instance, views: Array) -> Instance:
    """Each instance in one of its symmetric views. `views` [B] goes round them."""
    return jax.vmap(lambda x, view: jax.tree.map(lambda y: y[view % len(y)], task.symmetries(x)))(instances, views)
