"""The best of many rollouts: the one search behind `eval`, `predict` and `solve`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ptrjax.base import Instance, Params
from ptrjax.decoding.rollout import decode
from ptrjax.devices.memory import decoding_chunk
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import Policy
from ptrjax.tasks import Task

_ROUNDING = 2e-6  # costs this close, relative to their size, are equal: one tour from two starts differs by less
_MOST_WORK = 2**30  # rollouts x steps x items, by default, for one instance: every start up to 1,024 items
_MOST_CHOICES = 2**24  # rollouts x items, for one instance
_WIDEST_BEAM = 1024


class Best(NamedTuple):
    """The best path that was found for each of B instances.

    Attributes:
        choices: [B, T], the items' indices, with -1 after a path's end.
        cost: [B]; infinite if no path was feasible. For a task without a cost, it is minus the log-probability.
    """

    choices: Int[Array, "... T"]
    cost: Float[Array, "..."]


class Search(NamedTuple):
    """What to try for each instance. By default, a greedy path from every start of a task that is `multi_start`.

    Attributes:
        starts: the number of rollouts. Each begins at a different first move if the task is `multi_start`. By default
            every start up to 1,024 items, and above that as many as take the same time.
        beam: also try a beam search this wide, from the best start.
        symmetries: try each of the task's symmetric views.
        temperature: divides the logits when sampling.
        top_k: sample from each step's k best items.
        top_p: sample from the fewest items that hold this share of the probability.
    """

    starts: int | None = None
    beam: int | None = None
    symmetries: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None

    def num_starts(self, task: Task, num_items: int) -> int:
        """Gives `starts`, or its default.

        Args:
            task: the problem.
            num_items: N, with its padding.
        """
        default = affordable_starts(num_items) if task.multi_start else 1
        if self.starts is not None and self.starts not in range(1, (most := _MOST_CHOICES // num_items) + 1):
            raise ValueError(f"starts and num_rollouts must be from 1 to {most:,} at this size, not {self.starts}")
        return int(self.starts or default)

    def chunk_size(self, task: Task, num_items: int) -> int:
        """Gives the number of instances that a device can search at once.

        Args:
            task: the problem.
            num_items: N, with its padding.
        """
        if self.beam is not None and self.beam not in range(1, _WIDEST_BEAM + 1):
            raise ValueError(f"beam must be from 1 to {_WIDEST_BEAM}, not {self.beam}")
        return decoding_chunk(max(self.beam or 1, self.num_starts(task, num_items)), num_items)


def affordable_starts(num_items: int, work: int = _MOST_WORK) -> int:
    """As many starts as `work`, counted in rollouts x steps x items, allows."""
    return max(1, min(work // num_items**2, num_items))


def num_items_of(task: Task, instances: Instance) -> int:
    """N, with its padding, for a batch."""
    leaves, structure = jax.tree.flatten(instances)
    return _num_items(task, structure, *(jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in leaves))


@functools.lru_cache(maxsize=64)
def _num_items(task: Task, structure: Any, *shapes: jax.ShapeDtypeStruct) -> int:
    return len(jax.eval_shape(task.features, jax.tree.unflatten(structure, shapes))[1])


def run_search(
    net: Policy,
    params: Params,
    task: Task,
    instances: Instance,
    search: Search,
    *,
    seeds: Int[np.ndarray, " B"] | None = None,
    views: Int[np.ndarray, " B"] | None = None,
    chunk_size: int | None = None,
    num_devices: int | None = None,
    report: Callable[[Params, Instance, Best], Any] | None = None,
) -> Any:
    """Runs `best_path` on any number of instances, in chunks on all devices. It compiles once for each size.

    Args:
        net: the policy.
        params: its variables.
        task: the problem.
        instances: a batch of B, on the host.
        search: what to try.
        seeds: int32 [B], to sample. Without them every path is greedy.
        views: [B], to search each instance in this one of its symmetric views.
        chunk_size: the instances that a device takes at once; by default as many as fit.
        num_devices: at most this many share the work.
        report: a hashable function of the parameters, a chunk of instances and their `Best`, which runs in the same
            program. It gives a row for each instance.

    Returns:
        On the host, each instance's best path and its cost as a `Best`; or what `report` gave.
    """
    size = num_items_of(task, instances)
    if search.starts is not None and search.starts > 1 and seeds is None and not task.multi_start:
        raise ValueError(f"starts does not apply to {type(task).__name__}, whose network chooses the first move too")
    search = search._replace(starts=search.num_starts(task, size))
    program = _program(net, task, search, chunk_size or search.chunk_size(task, size), num_devices, report)
    return program(params, (instances, seeds, views))


@functools.lru_cache(maxsize=64)
def _program(net: Policy, task: Task, search: Search, chunk_size: int, num_devices: int | None, report: Any) -> Any:
    def in_view(instance: Instance, view: Array) -> Instance:
        return jax.tree.map(lambda x: x[view], task.symmetries(instance))

    def best(params: Params, batch: tuple[Instance, Array | None, Array | None]) -> Any:
        instances, seeds, views = batch
        instances = instances if views is None else jax.vmap(in_view)(instances, views)
        key, options = None if seeds is None else jax.vmap(jax.random.key)(seeds), search._asdict()
        found = best_path(net, params, task, instances, num_starts=options.pop("starts"), key=key, **options)
        return report(params, instances, found) if report else found

    return sharded_map(best, chunk_size, num_devices)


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
