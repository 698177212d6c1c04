import csv
import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrjax
from ptrjax import Problem, Solution, solver
from ptrjax.solver import pipeline
from ptrjax.solver.variants.tours import Tours
from ptrjax.tasks import Sort

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.integers(0, 1000, (20, 2))
properties = settings(max_examples=40, deadline=None, derandomize=True)


def path_cost(costs, stops, open_path):
    return sum(costs[a, b] for a, b in itertools.pairwise([*stops] if open_path else [*stops, stops[0]]))


def random_costs(seed, size, directed):
    costs = np.random.default_rng(seed).integers(0, 50, (size, size)) * (1 - np.eye(size))
    return costs if directed else costs + costs.T


def matrix_problem(costs, **fields):
    return Problem("costs", np.arange(1, len(costs) + 1), matrix=costs, **fields)


@properties
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=24),
    st.sampled_from([1e-9, 1, 1e9]),
    st.booleans(),
)
def test_any_points_give_a_valid_tour_with_its_true_length(points, scale, polish):
    points = np.array(points) * scale
    solution = ptrjax.solve(points, polish=polish)
    assert sorted(solution.tour) == list(range(1, len(points) + 1))
    stops = points[np.array([*solution.tour, solution.tour[0]]) - 1]
    assert solution.cost == pytest.approx(np.hypot(*np.diff(stops, axis=0).T).sum(), rel=1e-12, abs=0)


@settings(properties, max_examples=150)
@given(st.integers(0, 999), st.integers(1, 7), *[st.booleans()] * 4)
def test_small_tours_are_optimal_under_every_constraint(seed, size, directed, open_path, has_start, has_edge):
    costs, start = random_costs(seed, size, directed), seed % size if has_start else None
    edges = ((seed % size, (seed + 2) % size),) if has_edge and size > 2 else ()
    problem = matrix_problem(costs, start=start, open_path=open_path, fixed_edges=edges)

    def obeys(order):
        legs = set(itertools.pairwise(order if open_path else (*order, order[0])))
        return start in (None, order[0]) and all(
            e in legs or (not problem.is_directed() and e[::-1] in legs) for e in edges
        )

    best = min(path_cost(costs, order, open_path) for order in itertools.permutations(range(size)) if obeys(order))
    polished, alone = ptrjax.solve(problem), ptrjax.solve(problem, polish=False)
    assert obeys(tuple(polished.order))
    assert obeys(tuple(alone.order))
    assert polished.cost == best == path_cost(costs, polished.order, open_path)


@properties
@given(st.integers(0, 999), st.integers(1, 6), st.booleans(), st.booleans())
def test_small_routes_are_optimal_from_any_depot(seed, size, directed, open_path):
    costs, depot = random_costs(seed, size, directed), seed % size
    demands = np.random.default_rng(seed).integers(0, 6, size) * (np.arange(size) != depot)
    customers = [row for row in range(size) if row != depot]
    best = np.inf if customers else 0
    for order, cuts in itertools.product(itertools.permutations(customers), range(2 ** max(size - 2, 0))):
        routes = np.split(np.array(order, int), [i + 1 for i in range(size - 2) if cuts >> i & 1])
        if all(demands[route].sum() <= 5 for route in routes):
            best = min(best, sum(path_cost(costs, [depot, *route], open_path) for route in routes))
    problem = matrix_problem(costs, demands=demands.astype(float))
    assert ptrjax.solve(problem, capacity=5, start=depot + 1, open_path=open_path).cost == best


def test_decimal_demands_fill_a_vehicle_exactly_and_no_further():
    line = [[0, 0], [10, 0], [11, 0]]
    assert len(ptrjax.solve(line, demands=[0, 0.1, 0.2], capacity=0.3).routes) == 1
    assert len(ptrjax.solve(line, demands=[0, 0.1, 0.2000000000001], capacity=0.3).routes) == 2


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_narrow_floats_count_as_the_decimals_that_they_print_as(kind):
    for demands in kind([0] + [0.1] * 7), [0, *[kind(0.1)] * 7]:
        assert len(ptrjax.solve([[0, 0], *[[9, 9]] * 7], demands=demands, capacity=kind(0.7)).routes) == 1


@pytest.mark.parametrize("options", [{}, {"start": 1, "open_path": True}])
def test_the_cost_of_a_missing_road_does_not_change_the_answer(options):
    costs = Problem.from_array(np.random.default_rng(2).random((100, 2))).costs()
    matrices = [np.where(np.eye(100, k=97), huge, costs) for huge in (1e3, 1e11)]
    modest, huge = ptrjax.solve(matrices, **options)
    assert modest.cost == huge.cost < 9


def test_units_and_position_do_not_change_the_network_s_tour():
    assert ptrjax.solve(POINTS, polish=False).cost * 64 == ptrjax.solve(POINTS * 64 + 1e9, polish=False).cost


def test_a_mixed_batch_gives_each_problem_its_own_answer():
    deliveries = Problem.from_array(POINTS, demands=np.arange(20)).stated(capacity=40)
    problems = [POINTS[:9], deliveries, RANDOM.random((40, 2)), POINTS]
    assert [x.cost for x in ptrjax.solve(problems)] == [ptrjax.solve(x).cost for x in problems]
    assert len(ptrjax.solve(np.stack([POINTS] * 3))) == 3
    assert ptrjax.solve([]) == []


@pytest.mark.parametrize("as_matrix", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_shipped_network_alone_is_near_the_polished_tours(as_matrix):
    problems = [Problem.from_array(x) for x in np.random.default_rng(1).random((8, 50, 2))]
    problems = [x.costs() for x in problems] if as_matrix else problems
    alone, polished = (sum(x.cost for x in ptrjax.solve(problems, polish=polish)) for polish in (False, True))
    assert polished <= alone < 1.015 * polished


def test_the_shipped_network_alone_is_near_the_polished_routes():
    random = np.random.default_rng(1)
    points, demands = random.random((4, 24, 2)), random.integers(1, 30, (4, 24)) * (np.arange(24) > 0)
    alone, polished = (
        sum(x.cost for x in ptrjax.solve(points, demands=demands, capacity=100, polish=polish))
        for polish in (False, True)
    )
    assert polished <= alone < 1.06 * polished


def test_time_that_remains_goes_to_sampling(monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr("ptrjax.solver.views.time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    run, problem = ptrjax.pretrained("tsp"), matrix_problem(random_costs(0, 24, directed=True))
    (greedy,), (more,) = solver.propose(run, [problem]), solver.propose(run, [problem], deadline=10)
    assert len({tuple(path) for path in more}) > len(greedy) == 8


def test_real_files_come_near_their_best_known_costs(shared):
    best = {
        "tsplib/gr24.tsp": 1272,
        "tsplib/berlin52.tsp": 7542,
        "tsplib/att48.tsp": 10628,
        "cvrplib/E-n13-k4.vrp": 247,
    }
    for name, cost in best.items():
        assert cost <= ptrjax.solve(shared / "data" / name).cost <= 1.005 * cost


@pytest.mark.parametrize(
    ("fields", "paths", "message"),
    [
        ({}, [[0, 1, 2]], "row 3 is visited 0 times"),
        ({}, [[0, 1, 2, 3, 1]], "row 1 is visited 2 times"),
        ({}, [[0, 1], [2, 3]], "one path"),
        ({"start": 1}, [[0, 1, 2, 3]], "start"),
        ({"fixed_edges": ((0, 3),), "open_path": True}, [[0, 1, 2, 3]], "fixed edge"),
        ({"demands": np.arange(4.0), "capacity": 4}, [[1], [2, 3]], "capacity"),
        ({"demands": np.arange(4.0), "capacity": 4}, [[1, 0, 2], [3]], "row 0"),
    ],
)
def test_an_invalid_answer_cannot_be_made(fields, paths, message):
    with pytest.raises(ValueError, match=message):
        Solution(matrix_problem(np.ones((4, 4)), **fields), list(map(np.array, paths)))


def test_answers_are_written_in_each_format_and_replace_nothing(tmp_path):
    problem = Problem.from_array([[0, 0], [3, 4], [0, 1]], demands=[0, 2, 2]).stated(capacity=2)
    solution = Solution(dataclasses.replace(problem, labels=("hub", "@a", 'b,"c"')), [np.array([2]), np.array([1])])
    solution.save(tmp_path / "a.sol")
    solution.save(tmp_path / "a.csv")
    assert (tmp_path / "a.sol").read_text() == "Route #1: 2\nRoute #2: 1\nCost 12.0\n"
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == ["hub", 'b,"c"', "hub", "hub", "'@a", "hub"]
    assert sum(float(row["cost"]) for row in rows) == solution.cost
    assert len(solution.plot().axes[0].lines) == 3
    with pytest.raises(FileExistsError):
        solution.save(tmp_path / "a.sol")
    with pytest.raises(ValueError, match=r"\.sol or \.csv"):
        solution.save(tmp_path / "a.tour")


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (np.zeros((0, 2)), {}, "has 0"),
        (np.zeros((5, 3)), {}, "nodes, 2"),
        ([[0, np.inf]], {}, "finite"),
        (np.zeros((100_001, 2)), {}, "100,000"),
        (np.broadcast_to(1.0, (4097, 4097)), {}, "4,096"),
        (POINTS, {"start": 0}, "numbered 1 to 20"),
        (POINTS, {"seconds": 0}, "seconds"),
        (POINTS, {"capacity": 5}, "no demands"),
        (POINTS, {"demands": np.arange(20)}, "give a capacity"),
        (POINTS, {"demands": np.arange(20), "capacity": 18}, "node 20: its demand is above"),
        (POINTS, {"demands": np.ones(20), "capacity": 5}, "the depot, node 1, has a demand"),
        (POINTS, {"demands": [0, 1], "capacity": 5}, "one number for each"),
        (matrix_problem(np.ones((5, 5)), fixed_edges=((0, 1), (1, 2), (2, 0))), {}, "close a loop"),
        (matrix_problem(np.ones((5, 5)), fixed_edges=((0, 1), (1, 2))), {"start": 2, "open_path": True}, "at node 2"),
    ],
)
def test_bad_problems_are_refused(problem, options, message):
    with pytest.raises(ValueError, match=message):
        ptrjax.solve(problem, **options)


def test_a_model_of_another_task_is_refused():
    with pytest.raises(ValueError, match="trained on Sort"):
        ptrjax.solve(POINTS, model=dataclasses.replace(ptrjax.pretrained("tsp"), task=Sort()))


@pytest.mark.parametrize(("proposing", "deadline"), [(2, 10), (30, 35)])
def test_the_polish_gets_time_even_after_slow_compiling(monkeypatch, proposing, deadline):
    now, deadlines = [0], []

    def propose(*_):
        now[0] += proposing
        return [[np.arange(len(POINTS))]]

    monkeypatch.setattr(pipeline, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(Tours, "load_polish", lambda: None)
    monkeypatch.setattr(Tours, "polish", lambda _, starts, effort, run: deadlines.append(effort.deadline) or starts[0])
    pipeline.search([Problem.from_array(POINTS).stated()], propose, seconds=10)
    assert deadlines == [deadline]
