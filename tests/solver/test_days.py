"""Planning a day: every constraint is honoured, tiny days are solved exactly, and a refusal says why."""

import dataclasses
import itertools
import math
import threading
import time

import numpy as np
import pytest

import ptrjax
from ptrjax import Problem, solver
from ptrjax.formats import Day, Vehicle
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.planning.reasons import NoPlan
from ptrjax.solver.validity import fault
from ptrjax.solver.variants.days import Days

INF, NO_ROAD = math.inf, 1e9
LINE = [[0, 0], [10, 0], [20, 0], [30, 0]]


def on_line(*fleet, demands=None, open_path=False, **day):
    fleet = [dataclasses.replace(x, depot=max(x.depot, 0)) for x in fleet or [Vehicle()]]
    return Problem.from_array(LINE, demands=demands, day=Day(fleet, pace=1.0, **day)).stated(open_path=open_path)


def windows(**by_row):
    return [by_row.get(name, (0, INF)) for name in ("depot", "a", "b", "c")]


def random_day(seed, stops, is_exact=False):
    """Each constraint is there by chance. If `is_exact`, a day does not have both pickups and pairs."""
    random = np.random.default_rng(seed)

    def maybe(value, otherwise=None, chance=0.4):
        return value if random.random() < chance else otherwise

    depots = maybe(2, 1)
    size, room = depots + stops, max(1, stops / 8) ** 0.5
    is_stop = np.arange(size) >= depots
    points = random.integers(0, 30, (size, 2))
    roads = Problem.from_array(points, layout="points").costs() * random.uniform(1, 1.6, (size, size))
    roads = np.where(random.random((size, size)) < maybe(0.2, 0), NO_ROAD, roads.round(1)) * (1 - np.eye(size))
    loads = random.integers(1, 9, size) / 10 * is_stop
    ends = depots + 2 * np.arange(maybe(max(1, stops // 5), 0))
    pairs = [(row, row + 1, loads[row]) for row in ends.tolist()]
    loads[ends] = loads[ends + 1] = 0
    is_pickup = random.random(size) < maybe(0.4, 0) * (not (is_exact and pairs))
    opens = random.integers(0, 120, size) * is_stop
    closes = np.where(random.random(size) < 0.3, INF, opens + np.where(is_stop, random.integers(20, 90, size), 220))
    fleet = [
        Vehicle(
            count=maybe(int(random.integers(1, 3) * room**2), chance=0.7),
            capacity=maybe(random.integers(8, 25) / 10 * room, INF, 0.8),
            depot=index % depots,
            earliest=maybe(20, 0, 0.2),
            latest=maybe(200, INF),
            max_duration=maybe(int(random.integers(70, 150)), INF),
            max_distance=maybe(int(random.integers(60, 120)), INF),
            fixed_cost=maybe(int(random.integers(50)), 0),
        )
        for index in range(max(depots, maybe(2, 1)))
    ]
    day = Day(
        fleet,
        windows=maybe(np.column_stack([opens, closes]), chance=0.7),
        service=maybe(random.integers(0, 9, size) * is_stop),
        pickups=loads * is_pickup,
        pairs=pairs,
        **maybe({"durations": roads * random.uniform(0.7, 1.3, (size, size))}, {"pace": 6 / 7}),
    )
    costs = maybe({"matrix": roads, "no_road": NO_ROAD}, {}, 0.6)
    problem = Problem(f"day {seed}", np.arange(size), points * 1.0, demands=loads * ~is_pickup, day=day, **costs)
    return problem.stated(open_path=maybe(True, False, 0.25))


def least_cost(problem):
    """Tries every order, every way to cut it into routes, and every choice of vehicles."""
    fleet, best = problem.day.fleet, INF
    stops = sorted(set(range(len(problem))) - set(problem.day.depots))
    for order, cuts in itertools.product(itertools.permutations(stops), range(2 ** (len(stops) - 1))):
        routes = [x.tolist() for x in np.split(np.array(order), [i + 1 for i in range(len(stops)) if cuts >> i & 1])]
        for kinds in itertools.product(range(len(fleet)), repeat=len(routes)) if routes == sorted(routes) else ():
            trips = [[fleet[k].depot, *x, fleet[k].depot] for k, x in zip(kinds, routes, strict=True)]
            trips = [np.array(x[:-1] if problem.open_path else x) for x in trips]
            cost = sum(problem.between(x[:-1], x[1:]).sum() for x in trips) + sum(fleet[k].fixed_cost for k in kinds)
            best = cost if cost < best and not fault(problem, routes, kinds) else best
    return best


def by_insertion(problems, deadline, seed):
    """A proposer that leaves every stop to be inserted."""
    return [[[[]]] for _ in problems]


@pytest.mark.slow
def test_tiny_days_match_brute_force():
    refused = 0
    for seed in range(40):
        problem = random_day(seed, 4, is_exact=True)
        if (best := least_cost(problem)) < INF:
            assert ptrjax.solve(problem).cost == pytest.approx(best), seed
            continue
        refused += 1
        with pytest.raises(NoPlan):
            ptrjax.solve(problem)
    assert 3 <= refused <= 20


@pytest.mark.slow
@pytest.mark.parametrize("polish", [False, True])
def test_random_days_give_a_valid_plan_or_a_reason(polish):
    planned = 0
    for seed in range(100, 124):
        problem = random_day(seed, 16)
        try:
            solution = ptrjax.solve(problem, polish=polish)
        except NoPlan as error:
            reasons = error.stops, str(error)
        else:
            planned, reasons = planned + 1, None
            assert fault(problem, [x.tolist() for x in solution.paths], solution.vehicles) is None
            assert solution.cost <= (solution.network_cost or INF)
        assert reasons is None or reasons[0] or "too small" in reasons[1]
    assert planned >= 8


@pytest.mark.parametrize(
    ("problem", "paths", "message"),
    [
        (on_line(Vehicle(1)), [[1], [2, 3]], "2 vehicles"),
        (on_line(), [[0, 1, 2, 3]], "row 0"),
        (on_line(Vehicle(capacity=0.3), demands=[0, 0.1, 0.2, 1e-13]), [[1, 2, 3]], "capacity"),
        (on_line(Vehicle(capacity=3), pickups=[0, 2, 2, 0]), [[1, 2], [3]], "capacity"),
        (on_line(Vehicle(capacity=3), demands=[0, 0, 0, 2], pairs=[(1, 2, 2)]), [[1, 2, 3]], "capacity"),
        (on_line(demands=[0, 0, 0, 1], pickups=[0, 1, 0, 0]), [[1, 2, 3]], "after a pickup"),
        (on_line(pairs=[(2, 1, 0)]), [[1, 2, 3]], "follow its pickup"),
        (on_line(pairs=[(1, 3, 0)]), [[1], [2, 3]], "follow its pickup"),
        (on_line(Vehicle(max_distance=59.9)), [[1, 2, 3]], "too long"),
        (on_line(windows=windows(a=(15, 20), b=(0, 24))), [[1, 2, 3]], "too late to node 3"),
        (on_line(windows=windows(depot=(0, 60)), service=[0, 1, 0, 0]), [[1, 2, 3]], "too late to node 1"),
        (on_line(Vehicle(earliest=1, latest=60)), [[1, 2, 3]], "hours"),
        (on_line(Vehicle(max_duration=69), windows=windows(a=(0, 20), c=(50, 99))), [[1, 2, 3]], "shift"),
        (on_line(Vehicle(max_duration=70), windows=windows(a=(0, 20), c=(50, 99))), [[1, 2, 3]], None),
        (on_line(Vehicle(max_distance=30), windows=windows(depot=(0, 5)), open_path=True), [[1, 2, 3]], None),
    ],
)
def test_the_check_finds_each_fault(problem, paths, message):
    found = fault(problem, paths, [0] * len(paths))
    assert message in found if message else found is None


@pytest.mark.parametrize(
    ("problem", "message", "stops"),
    [
        (on_line(Vehicle(capacity=5), Vehicle(capacity=6), demands=[0, 7, 6, 9]), "load is 7, .* takes 6", [2, 4]),
        (on_line(windows=windows(b=(0, 19)), clock=True), "closes at 0:19, and the earliest arrival is 0:20", [3]),
        (on_line(windows=windows(a=(0, 25)), pairs=[(2, 1, 0)]), "node 3 to node 2: its delivery closes", [2, 3]),
        (on_line(Vehicle(latest=50)), "ends at 60 at the earliest, and must end by 50", [4]),
        (on_line(Vehicle(max_duration=45), service=[0, 0, 6, 0]), "at least 46, and the longest shift is 45", [3, 4]),
        (on_line(Vehicle(max_duration=60), service=[0, 0, 0, 9.001], time_unit="min"), "69 min, .* is 60 min", [4]),
        (dataclasses.replace(on_line(Vehicle(max_distance=59)), unit="m"), "60 m long, and the limit is 59 m", [4]),
        (on_line(Vehicle(max_distance=59)), "at least 60 long, and the limit is 59", [4]),
        (on_line(Vehicle(earliest=99), windows=windows(depot=(0, 90))), "no vehicle can leave", [2, 3, 4]),
        (on_line(Vehicle(2, 5), demands=[0, 4, 4, 3]), "add up to 11, and all vehicles together take 10", []),
        (on_line(Vehicle(1, max_duration=99), service=[0, 34, 34, 34]), "Service alone takes 102", []),
    ],
)
def test_a_proof_names_the_stops_and_the_cause(problem, message, stops):
    with pytest.raises(NoPlan, match=message) as error:
        Days.check(problem)
    assert sorted(error.value.stops) == stops


@pytest.mark.parametrize("polish", [False, True])
@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (on_line(Vehicle(2, 6), demands=[0, 4, 4, 4]), "leaves out 1 stop: .* no room"),
        (on_line(Vehicle(1), windows=windows(a=(30, 30), c=(30, 30))), "leaves out 1 stop: .* no time"),
    ],
)
def test_what_the_search_leaves_out_is_not_called_impossible(problem, message, polish):
    with pytest.raises(NoPlan, match=message) as error:
        solver.search([problem], by_insertion, polish=polish)
    assert "cannot" not in str(error.value)


@pytest.mark.parametrize("demands", [[0, 0, 0, 0], [0, 1, 0, 0]])
def test_a_stop_without_a_load_may_follow_a_pickup_if_no_delivery_can(demands):
    hours = windows(a=(0, 10), b=(20, 20), c=(30, 30))
    problem = on_line(Vehicle(1, 5), demands=demands, pickups=[0, 0, 1, 0], windows=hours)
    assert solver.search([problem], by_insertion)[0].routes == [[2, 3, 4]]


def test_a_stop_that_only_a_detour_reaches_is_served_and_one_without_a_road_is_named():
    roads = np.where(np.roll(np.eye(4), 1, 1), 1, NO_ROAD) * (1 - np.eye(4))
    problem = Problem("ring", np.arange(4), matrix=roads, no_road=NO_ROAD, day=Day([Vehicle(depot=0)]))
    assert ptrjax.solve(problem).routes == [[1, 2, 3]]
    roads[2, 0], roads[2, 3] = 1, NO_ROAD
    with pytest.raises(NoPlan, match="1 stop cannot be served: node 3: no road"):
        ptrjax.solve(problem)


@pytest.mark.parametrize("unit", [1e-6, 0.1, 1e7])
@pytest.mark.parametrize(("slack", "routes"), [(0, 1), (-1e-6, 2)])
def test_limits_are_met_exactly_and_no_further(unit, slack, routes):
    def exact(number):
        return float(f"{number * unit:.12g}")

    roads = np.vectorize(exact)([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    for limit in "max_distance", "max_duration", "latest", "capacity":
        day = Day([Vehicle(depot=0, **{limit: exact(3 + slack)})], pace=1.0)
        problem = Problem.from_array(roads, demands=[0, exact(1), exact(2)], day=day).stated()
        assert len(solver.search([problem], by_insertion, polish=False)[0].routes) == routes


def test_huge_numbers_beside_small_ones_do_not_change_the_plan():
    costs = Problem.from_array(np.random.default_rng(0).random((12, 2))).costs()
    found = []
    for huge in 1e3, 1e11:
        fleet = [Vehicle(capacity=4, depot=0, fixed_cost=9, latest=huge), Vehicle(depot=0, fixed_cost=huge / 10)]
        day = Day(fleet, windows=[[0, 50]] * 11 + [[1 / 7 + 5, 1 / 7 + 5]], pace=1.0)
        problem = Problem.from_array(np.where(np.eye(12, k=9), huge, costs), demands=[0] + [1] * 11, day=day)
        found += [solver.search([problem.stated()], by_insertion)[0].cost]
    assert found[0] == pytest.approx(found[1], rel=1e-3)
    assert found[0] < 36


@pytest.mark.parametrize("size", [1, 2])
def test_a_day_of_no_stops_or_one(size):
    problem = Problem.from_array(LINE[:size], day=Day([Vehicle(depot=0, fixed_cost=5)]), layout="points")
    assert ptrjax.solve(problem).cost == 25 * (size - 1)


def test_a_plan_repeats_whatever_the_cores_and_a_search_can_be_timed_or_cancelled(monkeypatch):
    points = np.random.default_rng(0).random((60, 2))
    problem = Problem.from_array(points, demands=np.arange(60) % 7, day=Day([Vehicle(9, 25, 0)])).stated()
    days, cancelled = Days(problem), threading.Event()
    starts = days.candidates([[[]]])
    for effort in Effort(deadline=time.monotonic() + 0.3), Effort(deadline=time.monotonic() + 99, cancelled=cancelled):
        started = time.monotonic()
        assert days.polish(starts, effort).cost <= starts[0].cost
        assert time.monotonic() - started < 10
        cancelled.set()
    monkeypatch.setattr("ptrjax.solver.variants.days.usual_rounds", lambda size: 300)
    answers = []
    for cores in 1, 3:
        monkeypatch.setattr("ptrjax.solver.pipeline.num_cores", lambda cores=cores: cores)
        answers += [solver.search([problem], by_insertion, seed=4)[0].to_dict()]
    assert answers[0] == answers[1]
    assert answers[0]["cost"] < answers[0]["network_cost"]


def test_the_network_keeps_to_a_shift_by_itself():
    """Its routes would be cut, and stops left for insertion, if the rule let it make one too long."""
    random = np.random.default_rng(1)
    opens = random.uniform(1, 9, 21) * (np.arange(21) > 0)
    day = Day([Vehicle(depot=0, max_duration=3.0)], windows=np.column_stack([opens, opens + 1 + 11 * (opens == 0)]))
    problem = Problem.from_array(random.random((21, 2)), day=dataclasses.replace(day, pace=1.0)).stated()
    [[(_, *others)]] = solver.propose(ptrjax.pretrained("vrp"), [problem])
    assert len(others) == 7
    assert all(fault(problem, [trip.rows for trip in plan]) is None for plan in others)


@pytest.mark.slow
def test_solomon_s_files_come_near_their_best_known_costs(shared, monkeypatch):
    monkeypatch.setattr("ptrjax.solver.variants.days.usual_rounds", lambda size: 1000)
    for name, best in ("C101", 827.3), ("R101", 1637.7):
        solution = ptrjax.solve(shared / "data" / "solomon" / f"{name}.txt")
        assert best <= solution.cost <= 1.005 * best
        assert solution.network_cost < 1.15 * best
