"""Solving problems of mixed kinds and sizes together."""

import collections
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

from ptrjax.devices.machine import num_cores
from ptrjax.devices.memory import BUCKETS, bucket
from ptrjax.progress import Progress
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.variants import variant_of
from ptrjax.solver.variants.base import Named
from ptrjax.solver.views import Model

# (problems of one kind and bucket, deadline, seed) -> proposals for each, as `propose` gives them.
# A problem above the largest bucket comes alone.
Proposer = Callable[[Sequence[Any], float | None, int], list[list[Any]]]

_LANES = 2  # searches of one problem. Without a deadline it is fixed, so that the answer does not depend on the cores.
_NETWORK_SHARE = 0.25  # of a time budget, when polish follows
_LEAST_POLISH = 0.5  # of a time budget, even if compiling has used it all
_PAIRS_AT_ONCE = 2**22  # bounds the memory that a group's cost matrices take


class _Pools(NamedTuple):
    """A problem's thread waits for its lanes, so they cannot share one pool."""

    problems: Executor
    lanes: Executor


def propose(
    model: Model, problems: Sequence[Named], deadline: float | None = None, seed: int = 0, alone: bool = False
) -> list[list[Any]]:
    """The network's answers to problems of one kind, as `Variant.propose` gives them."""
    return variant_of(problems[0]).propose(model, problems, deadline, seed, alone)


def search(
    problems: Sequence[Named], propose: Proposer, *, polish: bool = True, seconds: float | None = None, seed: int = 0
) -> list[Any]:
    """Each problem's `Variant.solution`. With `seconds`, each has the machine to itself for that long."""
    solutions: dict[int, Any] = {}
    pools = _Pools(ThreadPoolExecutor(num_cores()), ThreadPoolExecutor(num_cores()))
    effort = Effort(seed=seed, cancelled=(cancelled := threading.Event()))
    try:
        for indices in _groups(problems) if seconds is None else ([index] for index in range(len(problems))):
            found = _solve_group([problems[i] for i in indices], propose, pools if polish else None, seconds, effort)
            solutions.update(zip(indices, found, strict=True))
    finally:
        cancelled.set()  # or Ctrl-C would wait for the whole budget
        for pool in pools:
            pool.shutdown(cancel_futures=True)
    return [solutions[index] for index in range(len(problems))]


def _groups(problems: Sequence[Named]) -> Iterator[list[int]]:
    alike = collections.defaultdict(list)
    for index, problem in enumerate(problems):
        size = len(problem)
        alike[bucket(size) if size <= BUCKETS[-1] else size, problem.kind].append(index)
    for (slots, _), indices in alike.items():
        count = max(1, _PAIRS_AT_ONCE // slots**2)
        yield from (indices[start : start + count] for start in range(0, len(indices), count))


def _solve_group(
    problems: list[Named], propose: Proposer, pools: _Pools | None, seconds: float | None, effort: Effort
) -> Iterator[Any]:
    started, variant = time.monotonic(), variant_of(problems[0])
    finishers = list(map(variant, problems))
    loading = pools.lanes.submit(variant.load_polish) if pools else None
    proposed = propose(problems, seconds and started + seconds * (_NETWORK_SHARE if pools else 1), effort.seed)
    ranked = [sorted(each.candidates(paths), key=each.cost) for each, paths in zip(finishers, proposed, strict=True)]
    if not all(ranked):
        raise ValueError("The model found no valid answer; its parameters may not be finite")
    answers = [candidates[0] for candidates in ranked]
    if pools:
        lanes, deadline = _LANES, None
        if seconds is not None and loading:
            loading.result()
            lanes, deadline = num_cores(), max(started + seconds, time.monotonic() + seconds * _LEAST_POLISH)
        starts = [[candidates[lane % len(candidates)] for lane in range(lanes)] for candidates in ranked]
        with contextlib.closing(Progress("Polishing", len(problems))) as progress:
            effort = effort._replace(deadline=deadline, report=progress.advance)
            answers = list(
                pools.problems.map(lambda each, x: each.polish(x, effort, pools.lanes.map), finishers, starts)
            )
    for each, answer, candidates in zip(finishers, answers, ranked, strict=True):
        yield each.solution(answer, candidates[0])
