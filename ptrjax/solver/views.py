"""The answers of a network that encodes a whole problem once: its best rollout in each symmetric view."""

import functools
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from ptrjax.base import Instance, Params
from ptrjax.decoding.search import Search, affordable_starts, run_search
from ptrjax.devices import hosts
from ptrjax.devices.memory import decoding_chunk
from ptrjax.devices.sharding import largest_divisor
from ptrjax.nets import Policy
from ptrjax.tasks import Task
from ptrjax.tasks.examples import padded

_VIEWS = 8
_WORK_BEFORE_POLISH, _WORK_ALONE = 2**24, 2**26  # rollouts x steps x items, in each view
_FARTHEST = 4.0  # the cost that the network sees of a missing road, where the unit square's side is 1


class Model(Protocol):
    """What proposing needs of a trained run."""

    @property
    def net(self) -> Policy: ...
    @property
    def params(self) -> Params: ...
    @property
    def task(self) -> Task: ...


class Scene(NamedTuple):
    """A problem's nodes as a network saw them in training, whatever their units, and padded.

    Attributes:
        points: in the unit square.
        mask: true for a real node.
        costs: from row to column.
        scale: what the problem's costs were multiplied by.
    """

    points: Any
    mask: Any
    costs: Any
    scale: float


def propose_in_views(
    model: Model, instances: Sequence[Instance], deadline: float | None, seed: int, alone: bool, samples: bool = True
) -> list[list[np.ndarray]]:
    """Paths for each instance. All are padded to one size.

    The first round is greedy. Given a deadline it may end early, or go on with `samples`.
    Alone, it tries more starts.
    """
    slots = len(instances[0].mask)
    jobs = [(index, view) for index in range(len(instances)) for view in range(_VIEWS)]
    num_starts = affordable_starts(slots, _WORK_ALONE if alone else _WORK_BEFORE_POLISH)
    chunk_size, devices = _layout(num_starts, slots, len(jobs))
    per_call = chunk_size * devices if deadline or slots > 1024 else len(jobs)
    found: list[list[np.ndarray]] = [[] for _ in instances]
    random, sampled = np.random.default_rng(seed), False
    search = functools.partial(run_search, model.net, model.params, model.task)
    durations: list[float] = []
    while True:
        for start in range(0, len(jobs), per_call):
            started, some = time.monotonic(), jobs[start : start + per_call]
            # Sampling is another program, so its first call may have to compile as the very first one did.
            like_this_one = 0 if len(durations) == math.ceil(len(jobs) / per_call) else -1
            if deadline and durations and hosts.max_over_hosts(started + durations[like_this_one] > deadline):
                return found
            batch, views = jax.tree.map(lambda *x: np.stack(x), *((instances[index], view) for index, view in some))
            seeds = random.integers(2**31, size=len(some), dtype=np.int32) if sampled else None
            best = search(
                batch, Search(num_starts), seeds=seeds, views=views, chunk_size=chunk_size, num_devices=devices
            )
            for (index, _), choices, cost in zip(some, *best, strict=True):
                found[index] += [choices[choices >= 0]] if cost < np.inf else []
            durations.append(time.monotonic() - started)
        if not (deadline and samples):
            return found
        sampled = True


def scene_from(points: np.ndarray, costs: np.ndarray, slots: int, shrinking: float = 1) -> Scene:
    """The costs come out `shrinking` times as long as the points suggest. A missing road's may be infinite."""
    points = points - points.min(0)
    points /= points.max() or 1
    some = slice(None, None, 1 + len(points) // 200)
    straight, true = np.linalg.norm(points[some, None] - points[some], axis=-1), costs[some, some]
    is_road = (true > 0) & (true < np.inf)
    scale = shrinking * (
        (np.median(straight[is_road] / true[is_road]) or 1 / true[is_road].max()) if is_road.any() else 1
    )
    shown = np.pad(np.minimum(costs * scale, _FARTHEST).astype(np.float32), (0, slots - len(points)))
    return Scene(padded(points, slots), padded(np.ones(len(points), bool), slots), shown, float(scale))


def _layout(num_starts: int, slots: int, num_jobs: int) -> tuple[int, int]:
    """The views that a device decodes at once, and the number of devices."""
    # The encoder's attention takes about 100 bytes per pair of items, and a CPU's devices share their memory.
    on_cpu = jax.default_backend() == "cpu"
    local = jax.local_device_count()
    devices = jax.process_count() * (largest_divisor(local, 2**25 // slots**2) if on_cpu else local)
    chunk_size = 2 ** int(math.log2(decoding_chunk(num_starts, slots)))
    is_large_batch = not on_cpu and num_jobs >= max(chunk_size * devices, 128 * _VIEWS)  # it is a second program
    return chunk_size if is_large_batch else min(chunk_size, -(-_VIEWS // devices)), devices
