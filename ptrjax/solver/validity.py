"""The check that every answer passes. It shares no code with the network, its rules or the local search."""

import collections
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.solver.day_validity import ROUNDING, day_fault


def fault(problem: Problem, paths: Sequence[Sequence[int]], vehicles: Sequence[int] | None = None) -> str | None:
    """What is wrong with a tour, or with routes that leave out their depots, given as rows.

    For a day, `vehicles` has each route's index in the fleet; by default each has the first.
    """
    day, is_one_trip = problem.day, problem.kind in ("tour", "orienteering")
    vehicles = [0] * len(paths) if vehicles is None else vehicles
    visits = collections.Counter(row for path in paths for row in path)
    depots = [] if is_one_trip else day.depots if day else [problem.start or 0]
    rows = set(range(len(problem))).difference(depots)
    expected = collections.Counter(rows & set(visits) if problem.kind == "orienteering" else rows)
    if wrong := (visits - expected) + (expected - visits):
        return f"row {min(wrong)} is visited {visits[min(wrong)]} times"
    if day and (reason := day_fault(problem, day, paths, vehicles)):
        return reason
    if problem.no_road is not None:
        starts = [[day.fleet[kind].depot] if day else depots for kind in vehicles]
        if leg := _missing_road(problem, [[*start, *path] for start, path in zip(starts, paths, strict=True)]):
            return f"no way was found without a missing road, such as from {' to '.join(map(problem.describe, leg))}"
    if is_one_trip:
        return _tour_fault(problem, paths)
    if day or problem.demands is None:
        return None
    loads = (sum(Fraction(str(problem.demands[row])) for row in path) for path in paths)
    return "a route is over the capacity" if max(loads, default=0) > Fraction(str(problem.capacity)) else None


def _legs(problem: Problem, trip: list[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise(trip if problem.open_path else trip + trip[:1]))


def _tour_fault(problem: Problem, paths: Sequence[Sequence[int]]) -> str | None:
    if len(paths) != 1:
        return f"a tour is one path, not {len(paths)}"
    tour = list(paths[0])
    if not tour or problem.start not in (None, tour[0]):
        return "it does not begin at the start"
    legs = _legs(problem, tour)
    if problem.budget is not None:
        length = math.fsum(problem.between(*np.array(legs, int).reshape(-1, 2).T))
        return "it is longer than the budget" if length > problem.budget * ROUNDING else None
    edges = set(legs)
    if not problem.is_directed():
        edges |= {edge[::-1] for edge in edges}
    return None if edges.issuperset(problem.fixed_edges) else "it leaves out a fixed edge"


def _missing_road(problem: Problem, trips: list[list[int]]) -> tuple[int, int] | None:
    assert problem.matrix is not None
    return next((leg for trip in trips for leg in _legs(problem, trip) if problem.matrix[leg] == problem.no_road), None)
