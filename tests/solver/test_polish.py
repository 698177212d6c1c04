"""The polish by itself, from starts that no network made."""

import dataclasses
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.starts import classical_starts
from ptrjax import Problem, solver
from ptrjax.formats.distances import METRICS, ON_GLOBE
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.local_search.costs import as_costs, cost
from ptrjax.solver.local_search.loops import entry
from ptrjax.solver.local_search.merging import merge_tours
from ptrjax.solver.local_search.neighbours import nearest
from ptrjax.solver.local_search.routes import legs_of, polish_routes
from ptrjax.solver.local_search.tours import polish_tour

properties = settings(max_examples=40, deadline=None, derandomize=True)
compiled_cost = entry(cost)


def scattered(seed, size, metric="EXACT_2D", **fields):
    points = np.random.default_rng(seed).uniform(-1, 1, (size, 2)) * ((89, 179) if metric in ON_GLOBE else 1000)
    return Problem("points", np.arange(1, size + 1), points, metric, **fields)


def of_kind(kind, seed, size):
    random = np.random.default_rng(seed)
    if kind == "crowded":
        return Problem.from_array(random.integers(0, 3, (size, 2)), layout="points")
    if kind in METRICS:
        return scattered(seed, size, kind)
    costs = random.integers(1, 100, (size, size))
    return Problem.from_array(costs if kind == "directed" else costs + costs.T, layout="matrix")


def with_demands(problem, seed, capacity):
    demands = np.random.default_rng(seed).integers(0, 10, len(problem)) * (np.arange(len(problem)) > 0)
    return dataclasses.replace(problem, demands=demands).stated(capacity=capacity, start=1)


def in_order(problems, deadline, seed):
    """A proposer that takes the rows as they come, each customer in a route of its own."""
    rows = [np.arange(len(x)) for x in problems]
    return [[y if x.demands is None else np.outer(y, [1, 0]).ravel()] for x, y in zip(problems, rows, strict=True)]


@pytest.fixture
def few_rounds(monkeypatch):
    for variant in "tours", "routes":
        monkeypatch.setattr(f"ptrjax.solver.variants.{variant}.usual_rounds", lambda costs: 2500)


kinds = st.sampled_from(["crowded", "directed", "symmetric", "EUC_2D", "EXACT_MAN_2D", "GREAT_CIRCLE"])


@pytest.mark.parametrize("metric", METRICS)
def test_the_compiled_rules_and_the_index_agree_with_the_matrix(metric):
    problem = scattered(0, 150, metric)
    costs, matrix, rows = as_costs(problem), problem.costs(), np.arange(150)[:, None]
    np.testing.assert_allclose([compiled_cost(costs, 0, row) for row in range(1, 150)], matrix[0, 1:], rtol=1e-12)
    found = matrix[rows, nearest(costs, 149 if "MA" in metric else 5)[:, :5]]  # the index measures straight lines
    np.testing.assert_array_equal(found, np.sort(matrix)[:, 1:6])


def test_quadrants_link_clusters_and_leave_a_crowded_place():
    points = np.repeat([[0, 0], [50, 0], [0, 50]], 40, axis=0)
    near = nearest(as_costs(Problem.from_array(points)), 5, per_quadrant=1)
    assert all(set(row[row >= 0] // 40) == {0, 1, 2} for row in near[:40])
    assert len(np.unique(near[:, :5])) > 40


@properties
@given(kinds, st.integers(0, 999), st.integers(2, 60), st.booleans(), st.integers(0, 3))
def test_a_tour_keeps_its_nodes_and_fixed_edges_and_gets_no_longer(kind, seed, size, is_open, num_fixed):
    costs, random = as_costs(of_kind(kind, seed, size)), np.random.default_rng(seed)
    start = random.permutation(size + is_open)
    fixed = [(start[i], start[i + 1]) for i in range(size - 1)[:: seed % 3 + 1][:num_fixed]]
    tours = [polish_tour(costs, start, Effort(rounds, seed=seed), fixed) for rounds in (0, 40)]
    merged = merge_tours(costs, *tours)
    assert costs.length(merged) <= min(map(costs.length, tours)) <= max(map(costs.length, tours)) <= costs.length(start)
    for tour in (*tours, merged):
        legs = set(zip(tour, np.roll(tour, -1), strict=True))
        assert sorted(tour) == sorted(start)
        assert all(edge in legs or (not costs.directed and edge[::-1] in legs) for edge in fixed)


def test_points_at_one_place_are_visited_together():
    costs = as_costs(Problem.from_array(np.random.default_rng(0).integers(0, 4, (600, 2))))
    assert costs.length(polish_tour(costs, np.arange(600), Effort(50))) == 16


def test_merging_takes_the_better_part_of_each_tour():
    angles = np.linspace(0, 6, 30)
    costs = as_costs(Problem.from_array(np.column_stack([np.cos(angles), np.sin(angles)])))
    first, second = np.arange(30), np.arange(30)
    first[[3, 5]], second[[20, 24]] = (5, 3), (24, 20)
    assert costs.length(merge_tours(costs, first, second[::-1])) == pytest.approx(costs.length(np.arange(30)))


@properties
@given(kinds, st.integers(0, 999), st.integers(2, 60), st.sampled_from([9, 30, 1000]))
def test_routes_keep_their_customers_and_capacity_and_get_no_longer(kind, seed, size, capacity):
    problem = with_demands(of_kind(kind, seed, size), seed, capacity)
    costs, start = as_costs(problem), list(np.arange(1, size)[:, None])
    for _ in range(2):  # the second start is a good one, which annealing leaves
        routes = polish_routes(costs, problem.demands, capacity, start, Effort(500, seed=seed))
        assert sorted(np.concatenate(routes)) == list(range(1, size))
        assert max(problem.demands[route].sum() for route in routes) <= capacity
        assert legs_of(costs, routes).sum() <= legs_of(costs, start).sum() * (1 + 1e-12)
        start = routes


@pytest.mark.parametrize("capacity", [None, 30])
def test_points_and_their_matrix_give_the_same_cost(capacity):
    points = scattered(1, 30, "EUC_2D")
    problems = [points, Problem.from_array(points.costs())]
    problems = [with_demands(x, 0, capacity) for x in problems] if capacity else problems
    from_points, from_matrix = solver.search(problems, in_order)
    assert from_points.cost == from_matrix.cost < from_points.network_cost == from_matrix.network_cost


@pytest.mark.parametrize(("capacity", "is_open"), [(None, False), (None, True), (40, False), (400, True)])
def test_the_answer_does_not_depend_on_the_cores(capacity, is_open, monkeypatch, few_rounds):
    problem, answers = scattered(2, 600, open_path=is_open), []
    problem = with_demands(problem, 0, capacity) if capacity else problem
    for cores in 1, 3:
        monkeypatch.setattr("ptrjax.solver.pipeline.num_cores", lambda cores=cores: cores)
        answers += [solver.search([problem], classical_starts, seed=5)[0].to_dict()]
    assert answers[0] == answers[1]
    assert answers[0]["cost"] < answers[0]["network_cost"]


@pytest.mark.parametrize(("kind", "is_open"), [("crowded", False), ("directed", True)])
def test_bred_routes_are_valid_and_repeat(kind, is_open, few_rounds, monkeypatch):
    monkeypatch.setattr("ptrjax.solver.local_search.breeding._ROUNDS_PER_CHILD", 1)
    monkeypatch.setattr("ptrjax.solver.local_search.breeding._LEAST_ROUNDS_PER_CHILD", 200)
    problem = with_demands(of_kind(kind, 0, 40), 0, 20).stated(open_path=is_open)
    first, second = solver.search([problem] * 2, in_order)
    assert first.routes == second.routes
    assert first.cost < first.network_cost


def test_a_deadline_that_has_passed_still_gives_a_local_optimum():
    problems = [scattered(0, 50), of_kind("directed", 0, 50), with_demands(scattered(0, 400), 0, 40)]
    assert all(x.cost < x.network_cost for x in solver.search(problems, in_order, seconds=1e-9))


def test_without_polish_the_cost_is_the_network_s():
    (solution,) = solver.search([scattered(3, 9)], in_order, polish=False)
    assert solution.to_dict()["network_cost"] == solution.cost


@pytest.mark.parametrize("capacity", [None, 50])
def test_points_take_no_memory_for_pairs(capacity, few_rounds, tmp_path):
    small, large = (scattered(4, size, "EUC_2D") for size in (9, 5000))
    small, large = (with_demands(x, 0, capacity) if capacity else x for x in (small, large))
    solver.search([small], in_order)  # compiles
    tracemalloc.start()
    try:
        solver.search([large], in_order)[0].save(tmp_path / "a.csv")
        assert tracemalloc.get_traced_memory()[1] < 5000**2  # a byte for each
    finally:
        tracemalloc.stop()
