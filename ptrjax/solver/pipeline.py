"""Solving problems of mixed kinds and sizes together."""

import collections
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ptrjax.devices.machine import num_cores
from ptrjax.devices.memory import BUCKETS, bucket
from ptrjax.formats.problem import Problem
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.progress import Progress
from ptrjax.solver.solution import Solution
from ptrjax.solver.variants.routes import Routes
from ptrjax.solver.variants.tours import Tours

# (problems of one kind and bucket, deadline, seed) -> paths for each, as `proposals.propose` gives them.
# A problem above the largest bucket comes alone.
Proposer = Callable[[Sequence[Problem], float | None, int], list[list[np.ndarray]]]

_LANES = 2  # searches of one problem. Without a deadline it is fixed, so that the answer does not depend on the cores.
_NETWORK_SHARE = 0.25  # of a time budget, when polish follows
_PAIRS_AT_ONCE = 2**22  # bounds the memory that a group's cost matrices take


class _Pools(NamedTuple):
    """A problem's thread waits for its lanes, so they cannot share one pool."""

    problems: Executor
    lanes: Executor


def search(
    problems: Sequence[Problem], propose: Proposer, *, polish: bool = True, seconds: float | None = None, seed: int = 0
) -> list[Solution]:
    """Each problem has been through `Problem.stated`. With `seconds`, each has the machine to itself for that long."""
    solutions: dict[int, Solution] = {}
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


def _groups(problems: Sequence[Problem]) -> Iterator[list[int]]:
    alike = collections.defaultdict(list)
    for index, problem in enumerate(problems):
        size = len(problem)
        alike[bucket(size) if size <= BUCKETS[-1] else size, problem.demands is None].append(index)
    for (slots, _), indices in alike.items():
        count = max(1, _PAIRS_AT_ONCE // slots**2)
        yield from (indices[start : start + count] for start in range(0, len(indices), count))


def _solve_group(
    problems: list[Problem], propose: Proposer, pools: _Pools | None, seconds: float | None, effort: Effort
) -> Iterator[Solution]:
    started = time.monotonic()
    finishers: list[Any] = [Tours(problem) if problem.demands is None else Routes(problem) for problem in problems]
    if pools:
        pools.lanes.submit(_load_polish, problems[0].demands is not None)
    proposed = propose(problems, seconds and started + seconds * (_NETWORK_SHARE if pools else 1), effort.seed)
    ranked = [sorted(each.candidates(paths), key=each.cost) for each, paths in zip(finishers, proposed, strict=True)]
    if not all(ranked):
        raise ValueError("The model found no valid answer; its parameters may not be finite")
    answers = [candidates[0] for candidates in ranked]
    if pools:
        lanes, deadline = (_LANES, None) if seconds is None else (num_cores(), started + seconds)
        starts = [[candidates[lane % len(candidates)] for lane in range(lanes)] for candidates in ranked]
        with contextlib.closing(Progress("Polishing", len(problems))) as progress:
            effort = effort._replace(deadline=deadline, report=progress.advance)
            answers = list(
                pools.problems.map(lambda each, x: each.polish(x, effort, pools.lanes.map), finishers, starts)
            )
    for problem, each, answer, candidates in zip(problems, finishers, answers, ranked, strict=True):
        yield Solution(problem, each.paths(answer), each.paths(candidates[0]))


def _load_polish(with_routes: bool) -> None:
    """Compiles the local search, or loads it, while the network does the same."""
    points, least = np.arange(16.0).reshape(8, 2), Effort(deadline=0)
    if with_routes:
        Routes(Problem.from_array(points, demands=np.arange(8)).stated(capacity=30)).polish([[np.arange(1, 8)]], least)
    Tours(Problem.from_array(points)).polish([np.arange(8)] * 2, least)
