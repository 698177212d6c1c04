"""Scheduling a job shop. An answer is the jobs in the order in which they start their operations."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from ptrjax.decoding.search import Search, run_search
from ptrjax.devices import hosts
from ptrjax.devices.memory import bucket
from ptrjax.formats.shops import Shop
from ptrjax.formats.text import PathLike
from ptrjax.nets import Policy
from ptrjax.solver import schedule
from ptrjax.solver.local_search.annealing import Effort, Map
from ptrjax.solver.local_search.relinking import polish_order, usual_rounds
from ptrjax.solver.variants.base import Variant
from ptrjax.solver.views import Model
from ptrjax.tasks import JobShop
from ptrjax.tasks.jobshop import start_times

_MACHINES_STEP = 20  # machines are padded to a multiple, so that most shops share a compiled program
_ROUNDS = 4  # of sampling, without a deadline
_MOST_SAMPLES, _SAMPLING_WORK = 128, 2**21  # in a round; work is samples x steps x jobs


class Shops(Variant[Shop, np.ndarray]):
    """The network's greedy schedule starts the tabu search. Without that search, the network also samples."""

    task = "jobshop"

    @classmethod
    def uses_seed(cls, net: Policy) -> bool:
        return True

    @classmethod
    def propose(
        cls, model: Model, problems: Sequence[Shop], deadline: float | None, seed: int, alone: bool
    ) -> list[list[np.ndarray]]:
        return [list(_proposals(model, shop, deadline, seed, alone)) for shop in problems]

    @classmethod
    def load_polish(cls) -> None:
        polish_order(Shop("", np.zeros((1, 1)), np.ones((1, 1))), np.arange(1), Effort())

    def candidates(self, proposals: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(proposals)

    def cost(self, turns: np.ndarray) -> int:
        return int((self._starts(turns) + self.problem.durations).max())

    def polish(self, starts: Sequence[np.ndarray], effort: Effort, run: Map = map) -> np.ndarray:
        shop = self.problem
        orders = [turns.argsort(kind="stable").argsort() for turns in starts]
        lanes = effort._replace(rounds=usual_rounds(shop)).lanes(len(starts))
        best = min(run(functools.partial(polish_order, shop), orders, lanes), key=lambda x: x.makespan)
        return best.order // shop.machines.shape[1]

    def solution(self, answer: np.ndarray, proposed: np.ndarray) -> schedule.Schedule:
        return schedule.Schedule(self.problem, self._starts(answer), self.cost(proposed))

    @classmethod
    def usual_suffix(cls, problem: Shop, source: PathLike = "") -> str:
        return schedule.usual_suffix(problem)

    @classmethod
    def check_destination(cls, problem: Shop, path: PathLike) -> None:
        schedule.check_destination(problem, path)

    def _starts(self, turns: np.ndarray) -> np.ndarray:
        return start_times(self.problem.machines, self.problem.durations, turns)


def _proposals(model: Model, shop: Shop, deadline: float | None, seed: int, alone: bool) -> Iterator[np.ndarray]:
    assert isinstance(model.task, JobShop)
    jobs, machines = shop.machines.shape
    task = dataclasses.replace(model.task, machines=machines + -machines % _MACHINES_STEP)
    instance = task.read({"items": shop.durations, "machines": shop.machines}, slots := bucket(jobs))
    batch = jax.tree.map(lambda x: x[None], instance)
    search = functools.partial(run_search, model.net, model.params, task, batch, chunk_size=1)

    def best_of(count: int, seeds: np.ndarray | None) -> list[np.ndarray]:
        (choices,), (cost,) = search(Search(count), seeds=seeds, num_devices=jax.process_count())
        return [choices[choices >= 0]] if cost < np.inf else []

    started = time.monotonic()
    yield from best_of(1, None)
    count, random = min(_SAMPLING_WORK // (len(shop) * slots), _MOST_SAMPLES), np.random.default_rng(seed)
    for _ in () if not alone else itertools.count() if deadline else range(_ROUNDS):
        now = time.monotonic()
        if deadline and hosts.max_over_hosts(now + (now - started) > deadline):  # a round is like the last
            return
        started = now
        yield from best_of(max(count, 1), random.integers(2**31, size=1, dtype=np.int32))
