"""The one search behind `eval`, `predict` and `solve`."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int

from ptrjax.base import Instance, Params
from ptrjax.decoding.best import Best, best_path, in_view
from ptrjax.decoding.budget import improve
from ptrjax.decoding.piecewise import improve_by_pieces
from ptrjax.devices.memory import decoding_chunk
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import Policy
from ptrjax.tasks import Task

_MOST_WORK = 2**30  # rollouts x steps x items, by default, for one instance: every start up to 1,024 items
_MOST_CHOICES = 2**24  # rollouts x items, for one instance
_WIDEST_BEAM = 1024
_WINDOW_WORK = 2**13  # a window's step takes as long as scoring about this many items
_WINDOW_STARTS = 8


class Search(NamedTuple):
    """What to try for each instance. By default, a greedy path from every start of a task that is `multi_start`.

    Attributes:
        starts: the number of rollouts. Each begins at a different first move if the task is `multi_start`. By default
            every start up to 1,024 items, and above that as many as take the same time. A window policy has 8.
        beam: also try a beam search this wide, from the best start.
        symmetries: try each of the task's symmetric views.
        temperature: divides the logits when sampling.
        top_k: sample from each step's k best items.
        top_p: sample from the fewest items that hold this share of the probability.
        samples: then also draw this many paths. They include those of any smaller number.
        seconds: then go on for this long for each instance. It samples if `samples` or `adapt` is given, and otherwise
            runs simulation-guided beam searches.
        adapt: sample with a table of bonuses on the network's scores, which is tuned to each instance.
        pieces: then cut the best path into pieces and decode those again, until each item has been through this many.
            It needs a window policy and a task with a `graph`, and is what `seconds` alone does with those.
    """

    starts: int | None = None
    beam: int | None = None
    symmetries: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    samples: int | None = None
    seconds: float | None = None
    adapt: bool = False
    pieces: int | None = None

    @property
    def has_rounds(self) -> bool:
        """Whether it goes on after its greedy paths."""
        return self.samples is not None or self.seconds is not None or self.adapt or self.pieces is not None

    def num_starts(self, task: Task, num_items: int, net: Policy | None = None) -> int:
        """Gives `starts`, or its default.

        Args:
            task: the problem.
            num_items: N, with its padding.
            net: the policy, if it may be a `WindowPolicy`.
        """
        default = affordable_starts(num_items) if task.multi_start else 1
        default = min(default, _WINDOW_STARTS) if net is not None and net.reencodes else default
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


def step_work(net: Policy, num_items: int) -> int:
    """The time of one rollout's step, counted in items."""
    return num_items + _WINDOW_WORK * net.reencodes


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
        seeds: int32 [B], for `samples`, `seconds`, `adapt` and `pieces`. Without any of those, seeds make the first
            paths sampled in place of greedy.
        views: [B], to search each instance in this one of its symmetric views.
        chunk_size: the instances that a device takes at once; by default as many as fit.
        num_devices: at most this many share the work.
        report: a hashable function of the parameters, a chunk of instances and their `Best`, which runs in the same
            program. It gives a row for each instance.

    Returns:
        On the host, each instance's best path and its cost as a `Best`; or what `report` gave.
    """
    size = num_items_of(task, instances)
    if (
        search.starts is not None
        and search.starts > 1
        and (seeds is None or search.has_rounds)
        and not task.multi_start
    ):
        raise ValueError(f"starts does not apply to {type(task).__name__}, whose network chooses the first move too")
    _check_window(net, task, search)
    search = search._replace(starts=search.num_starts(task, size, net))
    chunk_size = chunk_size or search.chunk_size(task, size)
    if not search.has_rounds:
        return _program(net, task, search, chunk_size, num_devices, report)(params, (instances, seeds, views))
    _check_rounds(task, search, views)
    best = run_search(net, params, task, instances, Search(*search[:3]), chunk_size=chunk_size, num_devices=num_devices)
    seeds = np.arange(len(best.cost), dtype=np.int32) if seeds is None else seeds
    draws = search.samples or search.adapt
    if search.pieces or (_has_pieces(net, task) and search.seconds and not draws):
        if draws:
            best = improve(net, params, task, instances, search._replace(seconds=None), size, seeds, best)
        best = improve_by_pieces(net, params, task, instances, search.pieces, search.seconds, seeds, best)
    else:
        best = improve(net, params, task, instances, search, size, seeds, best)
    return _reporter(report, chunk_size)(params, (instances, best)) if report else best


def _has_pieces(net: Policy, task: Task) -> bool:
    return net.reencodes and task.has_graph


def _check_window(net: Policy, task: Task, search: Search) -> None:
    if search.pieces is not None and not (isinstance(search.pieces, int | np.integer) and search.pieces > 0):
        raise ValueError(f"pieces must be a whole number from 1, not {search.pieces}")
    if search.pieces and not _has_pieces(net, task):
        raise ValueError("pieces needs the window decoder, and a tour or vehicle routing task that defines graph")
    if search.symmetries and _has_pieces(net, task):
        raise ValueError("symmetries does not apply to the window decoder, which sees the same costs in every view")


def _check_rounds(task: Task, search: Search, views: Any) -> None:
    if search.samples is not None and not (isinstance(search.samples, int | np.integer) and search.samples > 0):
        raise ValueError(f"samples must be a whole number from 1, not {search.samples}")
    if search.seconds is not None and not 0 < search.seconds < math.inf:
        raise ValueError(f"seconds must be positive, not {search.seconds}")
    if (search.seconds or search.adapt) and not task.has_cost:
        raise ValueError(f"seconds and adapt need a cost to lower, and {type(task).__name__} has none")
    shapes_sampling = (search.temperature, search.top_k, search.top_p) != (1, None, None)
    if shapes_sampling and not (search.samples or search.adapt):
        raise ValueError("temperature, top_k and top_p apply to sampling, so give samples")
    if search.adapt and (search.top_k or search.top_p):
        raise ValueError("top_k and top_p do not go with adapt, whose bonuses already narrow the choice")
    if views is not None:
        raise ValueError("views does not go with samples, seconds or adapt; give symmetries")


@functools.lru_cache(maxsize=16)
def _reporter(report: Any, chunk_size: int) -> Any:
    return sharded_map(lambda params, batch: report(params, *batch), chunk_size)


@functools.lru_cache(maxsize=64)
def _program(net: Policy, task: Task, search: Search, chunk_size: int, num_devices: int | None, report: Any) -> Any:
    def best(params: Params, batch: tuple[Instance, Array | None, Array | None]) -> Any:
        instances, seeds, views = batch
        instances = instances if views is None else in_view(task, instances, views)
        key = None if seeds is None else jax.vmap(jax.random.key)(seeds)
        options = {name: getattr(search, name) for name in ("beam", "symmetries", "temperature", "top_k", "top_p")}
        found = best_path(net, params, task, instances, num_starts=search.starts or 1, key=key, **options)
        return report(params, instances, found) if report else found

    return sharded_map(best, chunk_size, num_devices)
