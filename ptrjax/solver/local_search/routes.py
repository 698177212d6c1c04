"""Polishing vehicle routes by moving customers between them. Costs may be directed, and the depot is row 0."""

from collections.abc import Sequence

import numpy as np

from ptrjax.solver.local_search.annealing import Cooling, Effort, tolerance
from ptrjax.solver.local_search.costs import Costs, as_costs
from ptrjax.solver.local_search.loops import generator
from ptrjax.solver.local_search.neighbours import nearest
from ptrjax.solver.local_search.strings import OUT, STOP, Fleet, anneal, new_search

_NEIGHBOURS = 64
_HOTTEST, _COLDEST = 0.5, 0.03  # in mean legs, which count the ways to the depot, and in median legs
_ROUNDS_TO_COOL = 2000  # for each customer. With fewer, a search starts cooler.
ROUNDS_PER_SECOND = 300_000
_VALID_SHARE = 0.25  # of rounds that end without overload, which the price of overload is set to give


def usual_rounds(costs: Costs) -> int:
    """The default effort. A distance on the globe takes several times as long to work out as one in the plane."""
    most = 4_000_000 + 60 * costs.size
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


def total_cost(fleet: Fleet, routes: Sequence[np.ndarray]) -> float:
    return float(_plan(fleet, routes, np.concatenate(routes))["leg"].sum())


def improve(
    fleet: Fleet, routes: Sequence[np.ndarray], effort: Effort, cooling: Cooling | None = None
) -> list[np.ndarray]:
    """Anneals some or all routes of a problem."""
    customers = np.concatenate(routes).astype(np.int64)
    cooling = cooling or cooling_for(fleet, routes, effort.expected_rounds(ROUNDS_PER_SECOND))
    plan = _plan(fleet, routes, customers)
    search = new_search(fleet, customers, len(routes), plan, generator(effort.seed))
    excess, markup = 0.0, 1.0
    usual_price = 10 * (_usual_leg(fleet, customers) or 1) / max(fleet.demands.mean(), 1)
    for spent, rounds in effort.slices():
        excess, valid = anneal(search, excess, rounds, cooling.at(spent), markup * usual_price)
        markup = min(max(markup * (0.95 if valid > _VALID_SHARE * rounds else 1.1 if valid else 1.3), 1e-3), 1e6)
    return _routes(search.best, len(fleet.demands))


def cooling_for(fleet: Fleet, routes: Sequence[np.ndarray], rounds: float) -> Cooling:
    customers = np.concatenate(routes)
    median = _usual_leg(fleet, customers)
    mean = np.minimum(legs_of(fleet.costs, routes), 1000 * median).mean()  # a missing road is no measure
    warmth = min(1, rounds / (_ROUNDS_TO_COOL * len(customers)))
    return Cooling(_HOTTEST * median * warmth**0.5 * max(1, mean / (median or 1)) ** warmth, _COLDEST * median)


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
