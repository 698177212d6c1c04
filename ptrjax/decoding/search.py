"""The best of many rollouts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Instance, Params
from ptrjax.decoding.paths import decode
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task


class Best(NamedTuple):
    choices: Array  # [B, T]
    cost: Array  # [B]; inf if no rollout is feasible


def best_path(
    net: PointerNet,
    params: Params,
    task: Task,
    instances: Instance,
    *,
    num_starts: int,
    symmetries: bool = False,
    key: Array | None = None,
) -> Best:
    """Decodes from `num_starts` first moves, in each symmetric view if asked, and keeps the cheapest.

    It samples if given a key, as `decode` does, and is otherwise greedy.
    """

    def best_in_view(view: Instance) -> Best:
        paths = decode(net, params, task, view, key=key, num_rollouts=num_starts, multi_start=True)
        costs = jax.vmap(jax.vmap(task.cost, (None, 0)))(instances, paths.choices)
        return _cheapest(Best(paths.choices, jnp.where(paths.feasible, costs, jnp.inf)))

    if not symmetries:
        return best_in_view(instances)
    by_view = jax.lax.map(best_in_view, jax.vmap(task.symmetries, out_axes=1)(instances))
    return _cheapest(jax.tree.map(lambda x: x.swapaxes(0, 1), by_view))


def _cheapest(candidates: Best) -> Best:
    """Reduces axis 1."""
    index = candidates.cost.argmin(1)
    return jax.tree.map(lambda x: x[jnp.arange(len(x)), index], candidates)
