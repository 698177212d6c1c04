"""Orienteering: the `orienteering` network proposes a trip, and PyVRP polishes it as one route of optional stops."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyvrp

from ptrjax.devices.memory import bucket
from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.plane import in_plane
from ptrjax.formats.problem import Problem
from ptrjax.nets import Policy
from ptrjax.solver.local_search.annealing import Cooling, Effort, Map
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.lanes import Lane, slowness, usual_rounds
from ptrjax.solver.planning.model import DayModel, Trip
from ptrjax.solver.planning.repairing import trimmed
from ptrjax.solver.solution import Solution
from ptrjax.solver.variants.base import Variant
from ptrjax.solver.views import Model, propose_in_views, scene_from
from ptrjax.tasks import orienteering
from ptrjax.tasks.examples import padded

_MOST_SEEN = 512  # nodes. Of more, the network sees those with the most prize for their distance.
_PRIZE_TICKS = 1e5  # all prizes together are worth this many times the longest trip, so length only breaks ties
_STAGES = 8
_HOTTEST, _COLDEST = 0.7, 0.1  # in mean prizes
_ROUNDS_SHARE = 1.5  # of a day's

Stops = tuple[int, ...]  # rows, without the start


class Prizes(Variant[Problem, Stops]):
    """The answer collects the most, and of those is the shortest."""

    task = "orienteering"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert problem.prizes is not None
        self.prizes, self.model = problem.prizes, DayModel(_facts(problem))

    @classmethod
    def uses_seed(cls, net: Policy) -> bool:
        return False

    @classmethod
    def propose(
        cls, model: Model, problems: Sequence[Problem], deadline: float | None, seed: int, alone: bool
    ) -> list[list[Stops]]:
        slots = bucket(min(len(problems[0]), _MOST_SEEN))
        rows, instances = zip(*(_instance(problem, slots) for problem in problems), strict=True)
        found = propose_in_views(model, instances, deadline, seed, alone, samples=alone)
        return [
            [(), *(tuple(order[path[path > 0]].tolist()) for path in paths)]
            for order, paths in zip(rows, found, strict=True)
        ]

    def candidates(self, proposals: Sequence[Stops]) -> list[Stops]:
        return [rows and trimmed(self.model, Trip(0, rows)).rows for rows in dict.fromkeys(proposals)]

    def cost(self, rows: Stops) -> tuple[float, int]:
        length = self.model.route(Trip(0, rows)).distance() if rows else 0
        return -float(f"{self.prizes[list(rows)].sum():.13g}"), length

    def polish(self, starts: Sequence[Stops], effort: Effort, run: Map = map) -> Stops:
        model, prizes = self.model, self.prizes * (np.arange(len(self.prizes)) != self.problem.start)
        if not prizes.any():
            return ()
        longest = min(model.data.vehicle_type(0).max_distance, model.longest_road * len(prizes)) + 1
        prizes = np.ceil(prizes / prizes.sum() * _PRIZE_TICKS * longest)
        data, mean = model.with_prizes(prizes), prizes[prizes > 0].mean()
        prices = np.array([1, mean * max(len(starts[0]), 1) / longest])

        def as_solution(rows: Stops) -> pyvrp.Solution:
            return model.solution([Trip(0, rows)] * bool(rows), data)

        rounds = _ROUNDS_SHARE * usual_rounds(len(prizes)) / slowness(model, as_solution(starts[0]))
        effort = effort._replace(rounds=round(rounds))

        def search(rows: Stops, own: Effort) -> Stops:
            lane, start = Lane(data, model.neighbours, prices, own.seed), as_solution(rows)
            random = np.random.default_rng(own.seed)
            for number, stage in enumerate(own.stages([1 / _STAGES] * _STAGES)):
                # A search seldom leaves the region that it starts in, so every other one starts from a random place.
                alone = trimmed(model, Trip(0, (int(random.choice(np.flatnonzero(prizes))),))).rows
                lane.run(as_solution(alone) if number % 2 else start, stage, Cooling(_HOTTEST * mean, _COLDEST * mean))
            return next((trip.rows for trip in model.plan(lane.best or start)), ())

        return min(starts[0], *run(search, starts, effort.lanes(len(starts))), key=self.cost)

    def solution(self, answer: Stops, proposed: Stops) -> Solution:
        paths, first = ([np.array([self.problem.start, *rows])] for rows in (answer, proposed))
        return Solution(self.problem, paths, first)


def _facts(problem: Problem) -> Facts:
    """The trip as a day of one vehicle."""
    day = Day((Vehicle(1, depot=problem.start or 0, max_distance=problem.budget or 0),))
    return Facts(dataclasses.replace(problem, prizes=None, budget=None, day=day))


def _instance(problem: Problem, slots: int) -> tuple[np.ndarray, orienteering.Prizes]:
    """The rows that the network sees, from the start, and its view of them."""
    assert problem.prizes is not None
    assert problem.budget is not None
    start, costs = problem.start or 0, _facts(problem).distances
    there_and_back = costs[start] + costs[:, start]
    rows = np.flatnonzero((there_and_back <= problem.budget) & (problem.prizes > 0))
    rows = rows[rows != start]
    rows = np.append(start, np.sort(rows[(there_and_back[rows] / problem.prizes[rows]).argsort()[: slots - 1]]))
    scene = scene_from(in_plane(problem)[rows], costs[rows[:, None], rows], slots)
    prizes = padded(problem.prizes[rows] / (problem.prizes[rows].max() or 1), slots)
    limit = np.float32(min(problem.budget * scene.scale, 4 * slots))
    return rows, orienteering.Prizes(scene.points, scene.mask, prizes, limit, scene.costs)  # type: ignore[arg-type]
