"""The best of many rollouts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Instance, Params
from ptrjax.decoding.rollout import decode
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task

_ROUNDING = 2e-6  # costs this close, relative to their size, are equal: one tour from two starts differs by less


class Best(NamedTuple):
    choices: Array  # [B, T]
    cost: Array  # [B]; inf if no rollout is feasible


def affordable_starts(num_items: int, effort: int = 1) -> int:
    """As many as a fixed number of rollouts x steps x items allows: every start up to 256 items."""
    return max(1, min(effort * 2**24 // num_items**2, num_items))


def best_path(
    net: PointerNet,
    params: Params,
    task: Task,
    instances: Instance,
    *,
    num_starts: int = 1,
    symmetries: bool = False,
    beam: int | None = None,
    **options: Any,
) -> Best:
    """Decodes from `num_starts` first moves, in each symmetric view if asked, and keeps the cheapest.

    Unless the task is `multi_start`, the network chooses the first move too. For a task without a cost, the likeliest
    path counts as the cheapest. Of equal paths, that of the first view and start is kept.

    Args:
        beam: also search with a beam this wide, from the best of the starts. The result is never worse than without.
        options: those of `decode` that sample: `key`, `temperature`, `top_k` and `top_p`.
    """
    if unknown := options.keys() - {"key", "temperature", "top_k", "top_p"}:
        raise ValueError(f"{min(unknown)} does not apply to best_path, whose paths come from num_starts and beam")
    if options.get("key") is None and options.get("temperature", 1) != 1:
        raise ValueError("temperature applies to sampling, so give a key")
    if symmetries and not task.defines("symmetries"):
        raise ValueError(f"symmetries does not apply to {type(task).__name__}, which has no symmetric views")

    def candidates(view: Instance, **how: Any) -> Best:
        paths = decode(net, params, task, view, **options, **how)
        if task.has_cost:
            costs = jax.vmap(jax.vmap(task.cost, (None, 0)))(instances, paths.choices)
        else:
            costs = -paths.log_probs.sum(-1)
        return Best(paths.choices, jnp.where(paths.feasible, costs, jnp.inf))

    def best_in_view(view: Instance) -> Best:
        best = _cheapest(candidates(view, num_rollouts=num_starts, multi_start=task.multi_start))
        if beam is None:
            return best
        # Training forces the first move of a multi-start task, so the network has no opinion of it.
        beams = candidates(view, beam=beam, forced=best.choices[:, None, :1] if task.multi_start else None)
        return _cheapest(jax.tree.map(lambda x, more: jnp.concatenate([x[:, None], more], 1), best, beams))

    if not symmetries:
        return best_in_view(instances)
    by_view = jax.lax.map(best_in_view, jax.vmap(task.symmetries, out_axes=1)(instances))
    return _cheapest(jax.tree.map(lambda x: x.swapaxes(0, 1), by_view))


def _cheapest(candidates: Best) -> Best:
    """Reduces axis 1 to the first of the cheapest, so that rounding does not pick among them."""
    least = candidates.cost.min(1, keepdims=True)
    index = (candidates.cost <= least + _ROUNDING * jnp.abs(least)).argmax(1)
    return jax.tree.map(lambda x: x[jnp.arange(len(x)), index], candidates)
