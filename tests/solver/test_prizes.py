"""Solving orienteering problems."""

import itertools

import numpy as np
import pytest

import ptrjax
from ptrjax import Problem, Solution


def length(problem, stops):
    trip = np.array([problem.start, *stops] + [problem.start] * (not problem.open_path))
    return problem.between(trip[:-1], trip[1:]).sum()


@pytest.mark.parametrize("seed", range(12))
def test_a_small_trip_collects_the_most_by_the_shortest_way(seed):
    random, size = np.random.default_rng(seed), 1 + seed % 7
    costs = random.integers(1, 20, (size, size)) if seed % 2 else random.random((size, 2)) * 20
    prizes, layout = random.integers(0, 9, size), "matrix" if seed % 2 else "points"
    problem = Problem.from_array(costs, prizes=prizes, budget=random.integers(5, 40), layout=layout)
    problem = problem.stated(start=size, open_path=seed % 3 == 0)
    orders = (order for count in range(size) for order in itertools.permutations(range(size - 1), count))
    trips = [(-prizes[[-1, *order]].sum(), length(problem, order)) for order in orders]
    best = min(trip for trip in trips if trip[1] <= problem.budget)
    solution = ptrjax.solve(problem)
    assert (-solution.prize, solution.cost) == pytest.approx(best)
    assert ptrjax.solve(problem, polish=False).prize <= solution.prize


@pytest.mark.parametrize(("path", "message"), [([0, 1, 2], "budget"), ([1, 0], "start"), ([0, 1, 1], "2 times")])
def test_an_invalid_trip_cannot_be_made(path, message):
    problem = Problem.from_array([[0, 0], [1, 0], [2, 0]], prizes=[0, 1, 1], budget=3.9).stated()
    with pytest.raises(ValueError, match=message):
        Solution(problem, [np.array(path)])


@pytest.mark.slow
def test_an_oplib_file_comes_near_its_listed_score(shared):
    assert ptrjax.solve(shared / "data" / "oplib" / "eil51-gen2-50.oplib").prize >= 0.99 * 1668
