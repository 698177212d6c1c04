"""Solving problems of mixed kinds and sizes together."""

import collections
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np

from ptrjax.devices.machine import num_cores
from ptrjax.devices.memory import bucket
from ptrjax.formats.problem import Problem
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.solution import Solution
from ptrjax.solver.variants.routes import Routes
from ptrjax.solver.variants.tours import Tours

# (problems of one kind and bucket, deadline, seed) -> paths for each, as `proposals.propose` gives them
Proposer = Callable[[Sequence[Problem], float | None, int], list[list[np.ndarray]]]

_POLISHED = 2  # of the proposals. Without a deadline it is fixed, so that the answer does not depend on the cores.
_NETWORK_SHARE = 0.25  # of a time budget, when polish follows
_PAIRS_AT_ONCE = 2**22  # bounds the memory that a group's cost matrices take


def search(
    problems: Sequence[Problem], propose: Proposer, *, polish: bool = True, seconds: float | None = None, seed: int = 0
) -> list[Solution]:
    """Each problem has been through `Problem.stated`. With `seconds`, each has the machine to itself for that long."""
    solutions: dict[int, Solution] = {}
    pool = ThreadPoolExecutor(num_cores())
    effort = Effort(seed=seed, cancelled=(cancelled := threading.Event()))
    try:
        for indices in _groups(problems) if seconds is None else ([index] for index in range(len(problems))):
            found = _solve_group([problems[i] for i in indices], propose, pool if polish else None, seconds, effort)
            solutions.update(zip(indices, found, strict=True))
    finally:
        cancelled.set()  # or Ctrl-C would wait for the whole budget
        pool.shutdown(cancel_futures=True)
    return [solutions[index] for index in range(len(problems))]


def _groups(problems: Sequence[Problem]) -> Iterator[list[int]]:
    alike = collections.defaultdict(list)
    for index, problem in enumerate(problems):
        alike[bucket(len(problem)), problem.demands is None].append(index)
    for (slots, _), indices in alike.items():
        count = max(1, _PAIRS_AT_ONCE // slots**2)
        yield from (indices[start : start + count] for start in range(0, len(indices), count))


def _solve_group(
    problems: list[Problem], propose: Proposer, pool: Executor | None, seconds: float | None, effort: Effort
) -> Iterator[Solution]:
    started = time.monotonic()
    finishers: list[Any] = [Tours(problem) if problem.demands is None else Routes(problem) for problem in problems]
    if pool:
        pool.submit(_load_polish, problems[0].demands is not None)
    proposed = propose(problems, seconds and started + seconds * (_NETWORK_SHARE if pool else 1), effort.seed)
    ranked = [sorted(each.candidates(paths), key=each.cost) for each, paths in zip(finishers, proposed, strict=True)]
    if not all(ranked):
        raise ValueError("The model found no valid answer; its parameters may not be finite")
    if pool:
        count, deadline = (_POLISHED, None) if seconds is None else (num_cores(), started + seconds)
        efforts = [effort._replace(deadline=deadline, seed=effort.seed * count + rank) for rank in range(count)]
        pending = [
            [pool.submit(each.polish, best[rank % len(best)], efforts[rank]) for rank in range(count)]
            for each, best in zip(finishers, ranked, strict=True)
        ]
        ranked = [[future.result() for future in futures] for futures in pending]
    for problem, each, candidates in zip(problems, finishers, ranked, strict=True):
        yield Solution(problem, each.paths(min(candidates, key=each.cost)))


def _load_polish(with_routes: bool) -> None:
    """Compiles the local search, or loads it, while the network does the same."""
    points, least = np.arange(10.0).reshape(5, 2), Effort(deadline=0)
    Tours(Problem.from_array(points)).polish(np.arange(5), least)
    if with_routes:
        Routes(Problem.from_array(points, demands=np.arange(5)).stated(capacity=10)).polish([np.arange(1, 5)], least)
