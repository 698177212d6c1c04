"""Polishing vehicle routes by moving customers between them: strings of near customers are taken out of several
routes and each is put back where it costs least. After Christiaens and Vanden Berghe (2020), "slack induction by
string removals". Costs may be directed, and the depot is row 0.

A route is a ring of stops. Stops below N are customers; stop N + r is the depot of route r.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptrjax.devices.compiling import compiled
from ptrjax.solver.local_search.annealing import ROUNDS_PER_SLICE, Effort, nearest, settle, tolerance

_NEXT, _PREVIOUS, _DEPOT, _LOAD = range(4)  # the rows of a plan, by stop; only depots have a load
_OUT = -1  # the depot of a customer that is in no route
_USUAL_REMOVALS = 10
_LONGEST_STRING = 10
_BLINK = 0.01  # the chance of overlooking a place, which varies the results


class _Search(NamedTuple):
    costs: np.ndarray
    incoming: np.ndarray  # `costs` transposed, so that both of a customer's costs are read along a row
    neighbours: np.ndarray  # [N, K], each row beginning with its own node
    demands: np.ndarray
    capacity: int
    longest_string: float
    tolerance: float
    plan: np.ndarray
    removed: np.ndarray  # scratch, as are the two below
    urgency: np.ndarray
    is_ruined: np.ndarray


def polish_routes(
    costs: np.ndarray, demands: np.ndarray, capacity: int, routes: Sequence[np.ndarray], effort: Effort
) -> list[np.ndarray]:
    """Routes, without the depot, that cost at most what `routes` do. Demands and capacity are whole numbers."""
    size = len(costs)
    best = _plan(routes, demands, spare=2 + len(routes) // 4)
    search = _Search(
        costs,
        np.ascontiguousarray(costs.T),
        np.column_stack([np.arange(size), nearest(costs + costs.T, 100)]),
        demands,
        capacity,
        min(float(_LONGEST_STRING), (size - 1) / len(routes)),
        tolerance(costs),
        best.copy(),
        np.zeros(size, np.int64),
        np.zeros(size),
        np.zeros(best.shape[1], bool),
    )
    order = np.concatenate(routes)
    excess, usual_leg = 0.0, np.median(costs[np.roll(order, 1), order])
    for temperature, seed in effort.slices(0.7, 0.03, usual_leg):
        excess = _anneal(search, best, search.plan.copy(), excess, temperature, seed)
    return [np.array(route) for depot in range(size, best.shape[1]) if (route := _customers(best, depot))]


def _plan(routes: Sequence[np.ndarray], demands: np.ndarray, spare: int) -> np.ndarray:
    size = len(demands)
    plan = np.full((4, size + len(routes) + spare), _OUT, np.int32)
    for depot, route in enumerate([*routes, *[np.zeros(0, int)] * spare], start=size):
        ring = np.array([depot, *route])
        plan[:_LOAD, ring] = np.roll(ring, -1), np.roll(ring, 1), np.full(len(ring), depot)
        plan[_LOAD, depot] = demands[route].sum()
    return plan


def _customers(plan: np.ndarray, depot: int) -> list[int]:
    stops = [depot]
    while (stop := int(plan[_NEXT, stops[-1]])) != depot:
        stops.append(stop)
    return stops[1:]


@compiled
def _anneal(search: _Search, best: np.ndarray, kept: np.ndarray, excess: float, temperature: float, seed: int) -> float:
    np.random.seed(seed)
    for _ in range(ROUNDS_PER_SLICE):
        count, change = _ruin(search)
        change += _recreate(search, count)
        excess = settle(search.plan, kept, best, change, excess, temperature, search.tolerance)
    return excess


@compiled
def _ruin(search: _Search) -> tuple[int, float]:
    """Takes a string from each of a few routes around a random customer. Returns how many left, and the change."""
    plan, size, count, change = search.plan, len(search.costs), 0, 0.0
    for depot in range(size, plan.shape[1]):
        search.is_ruined[depot] = False
    strings = 1 + int(np.random.random() * (4 * _USUAL_REMOVALS / (1 + search.longest_string) - 1))
    centre = 1 + int(np.random.random() * (size - 1))
    for rank in range(search.neighbours.shape[1]):
        stop = search.neighbours[centre, rank]
        depot = plan[_DEPOT, stop]
        if depot == _OUT or search.is_ruined[depot]:
            continue
        search.is_ruined[depot] = True
        length = 1 + int(np.random.random() * search.longest_string)
        for _ in range(int(np.random.random() * length)):
            stop = plan[_PREVIOUS, stop] if plan[_PREVIOUS, stop] != depot else stop
        while length and stop != depot:
            before, after = plan[_PREVIOUS, stop], plan[_NEXT, stop]
            if np.random.random() > 0.1:  # a string has gaps
                change -= _detour(search, before, stop, after)
                plan[_NEXT, before], plan[_PREVIOUS, after], plan[_DEPOT, stop] = after, before, _OUT
                plan[_LOAD, depot] -= search.demands[stop]
                search.removed[count] = stop
                count, length = count + 1, length - 1
            stop = after
        strings -= 1
        if not strings:
            break
    return count, change


@compiled
def _recreate(search: _Search, count: int) -> float:
    """Puts the customers back at random, heaviest first or farthest first. The change is inf if one has no room."""
    plan, change, order = search.plan, 0.0, np.random.random()
    for index in range(count):
        stop = search.removed[index]
        far = search.costs[0, stop] if order < 0.9 else -search.costs[0, stop]
        search.urgency[stop] = np.random.random() if order < 0.35 else search.demands[stop] if order < 0.7 else far
    for left in range(count, 0, -1):
        pick = 0
        for index in range(left):
            pick = index if search.urgency[search.removed[index]] > search.urgency[search.removed[pick]] else pick
        stop, search.removed[pick] = search.removed[pick], search.removed[left - 1]
        before, detour = _cheapest_place(search, stop)
        if before == _OUT:
            return np.inf
        after, depot = plan[_NEXT, before], plan[_DEPOT, before]
        plan[_NEXT, before], plan[_PREVIOUS, after] = stop, stop
        plan[_NEXT, stop], plan[_PREVIOUS, stop], plan[_DEPOT, stop] = after, before, depot
        plan[_LOAD, depot] += search.demands[stop]
        change += detour
    return change


@compiled
def _cheapest_place(search: _Search, stop: int) -> tuple[int, float]:
    plan, place, least = search.plan, _OUT, np.inf
    for depot in range(len(search.costs), plan.shape[1]):
        if plan[_LOAD, depot] + search.demands[stop] > search.capacity:
            continue
        before = depot
        while True:
            after = plan[_NEXT, before]
            detour = _detour(search, before, stop, after)
            if detour < least and np.random.random() > _BLINK:
                place, least = before, detour
            before = after
            if before == depot:
                break
    return place, least


@compiled
def _detour(search: _Search, before: int, stop: int, after: int) -> float:
    size = len(search.costs)
    before, after = before if before < size else 0, after if after < size else 0
    return search.incoming[stop, before] + search.costs[stop, after] - search.costs[before, after]
