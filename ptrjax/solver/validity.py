"""The check that every answer passes. It shares no code with the network, its rules or the local search."""

import collections
import itertools
from collections.abc import Sequence
from fractions import Fraction

from ptrjax.formats.problem import Problem


def fault(problem: Problem, paths: Sequence[Sequence[int]]) -> str | None:
    """What is wrong with a tour, or with routes that leave out the depot, given as rows."""
    expected = collections.Counter(range(len(problem)))
    if problem.demands is not None:
        del expected[problem.start or 0]
    visits = collections.Counter(row for path in paths for row in path)
    if wrong := (visits - expected) + (expected - visits):
        return f"row {min(wrong)} is visited {visits[min(wrong)]} times"
    if problem.no_road is not None and (leg := _missing_road(problem, paths)):
        return f"no way was found without a missing road, such as from {' to '.join(map(problem.describe, leg))}"
    if problem.demands is not None:
        loads = (sum(Fraction(str(problem.demands[row])) for row in path) for path in paths)
        return "a route is over the capacity" if max(loads, default=0) > Fraction(str(problem.capacity)) else None
    if len(paths) != 1:
        return f"a tour is one path, not {len(paths)}"
    tour = list(paths[0])
    if problem.start not in (None, tour[0]):
        return "it does not begin at the start"
    edges = set(itertools.pairwise(tour if problem.open_path else tour + tour[:1]))
    if not problem.is_directed():
        edges |= {edge[::-1] for edge in edges}
    return None if edges.issuperset(problem.fixed_edges) else "it leaves out a fixed edge"


def _missing_road(problem: Problem, paths: Sequence[Sequence[int]]) -> tuple[int, int] | None:
    assert problem.matrix is not None
    trips = [[*path] if problem.demands is None else [problem.start or 0, *path] for path in paths]
    legs = (leg for trip in trips for leg in itertools.pairwise(trip if problem.open_path else trip + trip[:1]))
    return next((leg for leg in legs if problem.matrix[leg] == problem.no_road), None)
