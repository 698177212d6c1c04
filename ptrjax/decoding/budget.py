"""Spends a search's samples or seconds on rounds."""

import functools
import itertools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ptrjax.base import Instance, Params
from ptrjax.decoding.adapting import Adapting
from ptrjax.decoding.best import Best
from ptrjax.decoding.guided import BRANCHING
from ptrjax.decoding.rounds import DRAWN_AT_ONCE, Guided, Sampling, Turn
from ptrjax.devices import hosts
from ptrjax.devices.memory import decoding_chunk
from ptrjax.devices.sharding import device_mesh, replicate, sharded_map
from ptrjax.nets import Policy
from ptrjax.tasks import Task

if TYPE_CHECKING:
    from ptrjax.decoding.search import Search

_ADAPTING_SAMPLES = 200 * DRAWN_AT_ONCE  # where neither samples nor seconds is given
_LONG_ROUND = 8 * DRAWN_AT_ONCE  # a longer one would gain little, and Ctrl-C waits for its end
_GUIDED_WIDTH = 16
_FEWEST_GUIDED_ROUNDS = 2  # a budget that would fit fewer goes to sampling


def improve(
    net: Policy,
    params: Params,
    task: Task,
    instances: Instance,
    search: "Search",
    size: int,
    seeds: np.ndarray,
    best: Best,
) -> Best:
    """Searches on from `best`, for as many instances at a time as the devices hold. Compiling is not counted."""
    count, devices = len(seeds), jax.device_count()
    chunk_size = min(decoding_chunk(DRAWN_AT_ONCE, size), -(-count // devices))
    options = net, task, search.symmetries, search.temperature, search.top_k, search.top_p
    # A round has one view, and the clock is read only between rounds.
    round_size = DRAWN_AT_ONCE if search.symmetries or search.seconds else _LONG_ROUND
    method = Adapting(*options) if search.adapt else Sampling(*options, size=round_size)
    samples = search.samples or (None if search.seconds else _ADAPTING_SAMPLES)
    params, everything = replicate(params, device_mesh(devices)), (jax.device_get(instances), seeds, best)
    groups = [
        jax.tree.map(lambda x, at=at: x[at : at + chunk_size * devices], everything)
        for at in range(0, count, chunk_size * devices)
    ]

    def spend(method: Sampling, group: Any, samples: int | None, seconds: float | None) -> tuple[Best, float]:
        """The best paths, and the seconds that the last round took."""
        (instances, seeds, best), (init, one_round) = group, _programs(method, chunk_size)
        state, spent, last = init(params, instances), 0.0, 0.0
        for number in itertools.count():
            left = method.size if samples is None else min(method.size, samples - number * method.size)
            if left <= 0 or (seconds and spent + last > seconds * len(seeds)):
                break
            started, numbers = time.monotonic(), np.full(len(seeds), number, np.int32)
            best, state = one_round(params, (instances, Turn(numbers, seeds, 0 * numbers + left, best, state)))
            spent += (last := hosts.max_over_hosts(time.monotonic() - started))
        return best, last

    if search.seconds:
        spend(method, groups[0], 1, None)  # compiles
    if search.seconds and not (search.samples or search.adapt):
        width = search.beam or _GUIDED_WIDTH
        # Each step finishes every child, and on average half of a path is left.
        rounds = width * BRANCHING * task.rule.max_steps(size) / 2 / DRAWN_AT_ONCE
        if _FEWEST_GUIDED_ROUNDS * rounds * spend(method, groups[0], 1, None)[1] < search.seconds * len(groups[0][1]):
            spend(method := Guided(*options, width), groups[0], 1, None)
    found = [spend(method, group, samples, search.seconds)[0] for group in groups]
    return jax.tree.map(lambda *x: np.concatenate(x), *found)


@functools.lru_cache(maxsize=16)
def _programs(method: Sampling, chunk_size: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def one_round(params: Params, batch: tuple[Instance, Turn]) -> tuple[Best, Any]:
        return method(params, *batch)

    return sharded_map(method.init, chunk_size), sharded_map(one_round, chunk_size)
