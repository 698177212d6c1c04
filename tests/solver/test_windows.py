"""`solve` with the window decoder, and with the weights in the package."""

import tracemalloc

import numpy as np
import pytest

import ptrjax
from ptrjax import Problem

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(3)
POINTS = RANDOM.random((250, 2))


def roads(size):
    return Problem.from_array(POINTS[:size]).costs() * np.random.default_rng(0).uniform(1, 2, (size, size))


@pytest.mark.parametrize(
    ("problem", "options", "most"),
    [
        (POINTS, {}, 1.02),
        (roads(40), {}, 1.02),
        (POINTS[:80], {"demands": np.arange(80) % 9, "capacity": 40, "start": 1}, 1.04),
    ],
    ids=["points", "directed", "vehicles"],
)
def test_the_network_alone_is_near_the_polished_answer(problem, options, most):
    alone, polished = (ptrjax.solve(problem, polish=polish, **options) for polish in (False, True))
    assert alone.network_cost == alone.cost < most * polished.cost


def test_an_answer_repeats_and_depends_on_the_seed_but_not_on_batch_mates():
    first, again = ptrjax.solve([POINTS[:120], POINTS[:130]])[0], ptrjax.solve(POINTS[:120])
    assert (first.tour, first.network_cost) == (again.tour, again.network_cost)
    assert ptrjax.solve(POINTS[:120], seed=1).network_cost != first.network_cost


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_tiny_problems_and_points_at_one_place(size):
    for points in POINTS[:size], np.zeros((size, 2)):
        best = ptrjax.solve(points).cost
        assert ptrjax.solve(points, model="tsp_window", polish=False).cost == pytest.approx(best)
        loads = {"demands": np.arange(size) > 0, "capacity": 1}
        found = ptrjax.solve(points, model="cvrp_window", polish=False, **loads)
        assert found.cost == pytest.approx(2 * np.hypot(*(points - points[0]).T).sum())


def test_many_points_need_no_memory_for_pairs_and_no_other_network():
    points = RANDOM.random((5000, 2))
    ptrjax.solve(points[:2100], seconds=0.01, polish=False)  # imports and compiles
    tracemalloc.start()
    solution = ptrjax.solve(points, seconds=0.01, polish=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2 / 2
    assert solution.cost < 1.3 * 0.7124 * 5000**0.5  # the constant of Beardwood, Halton and Hammersley
    with pytest.raises(ValueError, match="needs a model with the window decoder"):
        ptrjax.solve(points, model="tsp")


def test_a_budget_that_is_far_too_short_still_gives_fair_routes():
    loads = {"demands": np.arange(250) % 9, "capacity": 60, "start": 1, "seconds": 1e-3}
    assert ptrjax.solve(POINTS, polish=False, **loads).cost < 1.2 * ptrjax.solve(POINTS, **loads).cost
