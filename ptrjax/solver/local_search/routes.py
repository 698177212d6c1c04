"""Polishing vehicle routes by moving customers between them. Costs may be directed, and the depot is row 0."""

import functools
from collections.abc import Sequence

import numpy as np

from ptrjax.solver.local_search.annealing import Cooling, Effort, Map, tolerance
from ptrjax.solver.local_search.costs import Costs, as_costs
from ptrjax.solver.local_search.loops import generator
from ptrjax.solver.local_search.neighbours import nearest
from ptrjax.solver.local_search.strings import OUT, STOP, Fleet, anneal, new_search

_NEIGHBOURS = 64
_HOTTEST, _COLDEST = 0.5, 0.03  # in mean legs, which count the ways to the depot, and in median legs
_ROUNDS_TO_COOL = 2000  # for each customer. With fewer, a search starts cooler.
_ROUNDS_PER_SECOND = 300_000
_VALID_SHARE = 0.25  # of rounds that end without overload, which the price of overload is set to give
_MOST_STAGES = 40


def usual_rounds(costs: Costs) -> int:
    """The default effort. A distance on the globe takes several times as long to work out as one in the plane."""
    most = 4_000_000 + 100 * costs.size
    return min(costs.size * min(40 * costs.size, 6000), most // 3 if costs.on_globe else most)


def polish_routes(
    costs: Costs | np.ndarray, demands: np.ndarray, capacity: int, routes: Sequence[np.ndarray], effort: Effort
) -> list[np.ndarray]:
    """Routes, without the depot, that cost at most what `routes` do. Demands and capacity are whole numbers."""
    return improve(new_fleet(as_costs(costs), demands, capacity, routes), routes, effort)


def new_fleet(
    costs: Costs, demands: np.ndarray, capacity: int, routes: Sequence[np.ndarray], is_open: bool = False
) -> Fleet:
    """What the searches that start from `routes` share. Open routes are those with a free way back."""
    rows = np.arange(costs.size)
    total = legs_of(costs, routes, is_open).sum()
    costs = costs.for_search(total)
    near = nearest(costs._replace(matrix=costs.matrix + costs.matrix.T) if costs.directed else costs, _NEIGHBOURS)
    outward, homeward = costs.between(0, rows), costs.between(rows, 0) * (not is_open)
    near = np.ascontiguousarray(np.column_stack([rows, near]))
    return Fleet(costs, near, outward, homeward, np.array(demands, np.int64), int(capacity), tolerance(total))


def legs_of(costs: Costs, routes: Sequence[np.ndarray], is_open: bool = False) -> np.ndarray:
    """The cost of each leg, with each route's first from the depot and its last back to it."""
    stops = np.concatenate([[0], *(part for route in routes for part in (route, [0]))])
    return np.where(is_open & (stops[1:] == 0), 0.0, costs.between(stops[:-1], stops[1:]))


def improve(
    fleet: Fleet, routes: Sequence[np.ndarray], effort: Effort, cooling: Cooling | None = None
) -> list[np.ndarray]:
    """Anneals some or all routes of a problem."""
    customers = np.concatenate(routes).astype(np.int64)
    cooling = cooling or _cooling(fleet, routes, effort.expected_rounds(_ROUNDS_PER_SECOND))
    plan = _plan(fleet, routes, customers)
    search = new_search(fleet, customers, len(routes), plan, generator(effort.seed))
    excess, markup = 0.0, 1.0
    usual_price = 10 * (_usual_leg(fleet, customers) or 1) / max(fleet.demands.mean(), 1)
    for spent, rounds in effort.slices():
        excess, valid = anneal(search, excess, rounds, cooling.at(spent), markup * usual_price)
        markup = min(max(markup * (0.95 if valid > _VALID_SHARE * rounds else 1.1 if valid else 1.3), 1e-3), 1e6)
    return _routes(search.best, len(fleet.demands))


def improve_in_parts(
    fleet: Fleet, routes: Sequence[np.ndarray], effort: Effort, lanes: int, run: Map = map
) -> list[np.ndarray]:
    """Each lane anneals a region's routes. The regions are drawn anew many times as they cool."""
    rounds, random = effort.expected_rounds(_ROUNDS_PER_SECOND), np.random.default_rng(effort.seed)
    cooling = _cooling(fleet, routes, lanes * rounds)
    count = int(np.clip(rounds / (20 * len(fleet.demands)), 1, _MOST_STAGES))  # a stage must repay its set-up
    for stage, share in enumerate(effort.stages([1 / count] * count)):
        regions = _regions(fleet, routes, lanes, random)
        span = Cooling(cooling.at(stage / count), cooling.at((stage + 1) / count))
        found = run(functools.partial(improve, fleet, cooling=span), regions, share.lanes(len(regions)))
        routes = [route for region in found for route in region]
    return list(routes)


def _cooling(fleet: Fleet, routes: Sequence[np.ndarray], rounds: float) -> Cooling:
    customers = np.concatenate(routes)
    median = _usual_leg(fleet, customers)
    mean = np.minimum(legs_of(fleet.costs, routes), 1000 * median).mean()  # a missing road is no measure
    warmth = min(1, rounds / (_ROUNDS_TO_COOL * len(customers)))
    return Cooling(_HOTTEST * median * warmth**0.5 * max(1, mean / (median or 1)) ** warmth, _COLDEST * median)


def _regions(
    fleet: Fleet, routes: Sequence[np.ndarray], count: int, random: np.random.Generator
) -> list[list[np.ndarray]]:
    """Sets of routes with about equally many customers, in bands from one random customer to another."""
    customers, lengths = np.concatenate(routes), np.array([len(route) for route in routes])
    a, b = random.choice(customers, 2)
    leaning = fleet.costs.between(a, customers) - fleet.costs.between(b, customers)
    order = (np.add.reduceat(leaning, lengths.cumsum() - lengths) / lengths).argsort(kind="stable")
    bands = (lengths[order].cumsum() - lengths[order] / 2) * count // len(customers)
    return [[routes[index] for index in order[bands == band]] for band in np.unique(bands)]


def _usual_leg(fleet: Fleet, customers: np.ndarray) -> float:
    legs = fleet.costs.around(customers)
    return float(np.median(legs) or legs.mean())


def _plan(fleet: Fleet, routes: Sequence[np.ndarray], customers: np.ndarray) -> np.ndarray:
    size, lengths = len(fleet.demands), np.array([len(route) for route in routes])
    plan = np.zeros(size + len(routes) + 4 + len(routes) // 4, STOP)
    plan["next"] = plan["previous"] = plan["depot"] = np.arange(len(plan))
    plan["depot"][:size] = OUT
    depots, starts = size + np.arange(len(routes)), lengths.cumsum() - lengths
    firsts, lasts = customers[starts], customers[starts + lengths - 1]
    plan["depot"][customers] = np.repeat(depots, lengths)
    plan["next"][customers], plan["previous"][customers] = np.roll(customers, -1), np.roll(customers, 1)
    plan["next"][depots], plan["previous"][firsts] = firsts, depots
    plan["next"][lasts], plan["previous"][depots] = depots, lasts
    plan["leg"][customers] = fleet.costs.around(customers)
    plan["leg"][depots], plan["leg"][lasts] = fleet.outward[firsts], fleet.homeward[lasts]
    plan["load"][depots] = np.add.reduceat(fleet.demands[customers], starts)
    return plan


def _routes(plan: np.ndarray, size: int) -> list[np.ndarray]:
    following, routes = plan["next"].tolist(), []
    for depot in range(size, len(plan)):
        stop, route = depot, []
        while (stop := following[stop]) != depot:
            route.append(stop)
        routes += [np.array(route)] if route else []
    return routes
