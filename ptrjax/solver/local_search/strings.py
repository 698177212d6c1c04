"""The move of a search for routes: strings of near customers are taken out of a few routes, and each customer is put
back where it costs least. After Christiaens and Vanden Berghe (2020), "slack induction by string removals".

A route is a ring of stops. Stops below N are customers; stop N + r is the depot of route r. A route may be overloaded
at a price, which lets customers pass between full vehicles; only a plan without overload can become the best.
"""

from typing import NamedTuple

import numpy as np

from ptrjax.solver.local_search.annealing import allowance
from ptrjax.solver.local_search.costs import Costs, cost
from ptrjax.solver.local_search.loops import below, entry, inlined, inner, uniform

# `leg` is the cost to the next stop. Only a depot has a `load`.
STOP = np.dtype([("next", "i8"), ("previous", "i8"), ("depot", "i8"), ("leg", "f8"), ("load", "i8")])
OUT = -1  # the depot of a customer that is in no route
_USUAL_REMOVALS, _LONGEST_STRING, _LONGEST_GAP = 10, 10, 20
_CROSSING_SHARE, _LONGEST_CROSSED = 0.7, 128  # of the rounds that try to cross two routes, and of those routes
_PLACES = 6  # the near customers with room for it, beside which a customer is tried
_BLINK = 0.01  # the chance of overlooking a place, which varies the results
_TOUCHED, _SPARE, _OVERLOAD, _UNSAVED = range(4)


class Fleet(NamedTuple):
    """A problem whose depot is row 0."""

    costs: Costs
    near: np.ndarray  # [N, K], each row beginning with its own node
    outward: np.ndarray  # the costs from the depot
    homeward: np.ndarray
    demands: np.ndarray
    capacity: int
    tolerance: float


class Search(NamedTuple):
    fleet: Fleet
    customers: np.ndarray  # those in the plan
    longest_string: float
    plan: np.ndarray
    kept: np.ndarray  # the plan as it was before this round
    best: np.ndarray
    touched: np.ndarray  # the stops in which `plan` and `kept` may differ
    removed: np.ndarray
    urgency: np.ndarray
    ruined: np.ndarray  # the depots of this round's strings
    cuts: np.ndarray  # the stop before each string
    lists: np.ndarray  # the customers of two routes that cross
    counts: np.ndarray
    random: np.ndarray


def new_search(fleet: Fleet, customers: np.ndarray, num_routes: int, plan: np.ndarray, random: np.ndarray) -> Search:
    most = 4 * _USUAL_REMOVALS + _LONGEST_STRING  # customers that a round removes
    removed, ruined, cuts = np.zeros((3, most), np.int64)
    touched, lists = (
        np.zeros(10 * most + 12 * (_LONGEST_CROSSED + 1), np.int64),
        np.zeros((2, _LONGEST_CROSSED), np.int64),
    )
    counts = np.zeros(4, np.int64)
    counts[_SPARE], longest = len(plan) - 1, min(float(_LONGEST_STRING), len(customers) / num_routes)
    scratch = touched, removed, np.zeros(most), ruined, cuts, lists
    return Search(fleet, customers, longest, plan, plan.copy(), plan.copy(), *scratch, counts, random)


@entry
def anneal(search: Search, excess: float, rounds: int, temperature: float, price: float) -> tuple[float, int]:
    """`price` is that of a unit of overload, and `excess` is what the plan costs more than `best`.

    Returns the new `excess`, and the number of rounds that ended without overload.
    """
    plan, counts, valid = search.plan, search.counts, 0
    for number in range(rounds):
        overload, counts[_TOUCHED] = counts[_OVERLOAD], 0
        limit = allowance(search.random, temperature) + price * overload + search.fleet.tolerance
        count, change = _ruin(search)
        change = _recreate(search, count, change, limit, price)
        source, target = plan, search.kept
        if change + price * counts[_OVERLOAD] <= limit:
            excess += change
        else:
            source, target, counts[_OVERLOAD] = target, source, overload
        for index in range(counts[_TOUCHED]):
            target[search.touched[index]] = source[search.touched[index]]
        valid += not counts[_OVERLOAD]
        counts[_UNSAVED] += 1
        # A large plan is saved less often than it improves, so that copying stays a small part of the work.
        is_due = counts[_UNSAVED] > len(plan) // 256 or (number == rounds - 1)
        if is_due and excess < -search.fleet.tolerance and not counts[_OVERLOAD]:
            for stop in range(len(plan)):
                search.best[stop] = plan[stop]
            excess, counts[_UNSAVED] = 0.0, 0
    return excess, valid


@inlined
def _ruin(search: Search) -> tuple[int, float]:
    """Takes a string from each of a few routes around a random customer. Returns how many left, and the change."""
    plan, random, near, count, change = search.plan, search.random, search.fleet.near, 0, 0.0
    strings, done = 1 + below(random, 4 * _USUAL_REMOVALS / (1 + search.longest_string) - 1), 0
    centre = search.customers[below(random, len(search.customers))]
    for rank in range(near.shape[1]):
        stop = near[centre, rank]
        depot = plan[stop].depot
        is_ruined = depot == OUT
        for index in range(done):
            is_ruined |= search.ruined[index] == depot
        if is_ruined:
            continue
        search.ruined[done], done = depot, done + 1
        length = 1 + below(random, search.longest_string)
        # A string may have a gap, whose customers stay.
        gap_at, gap = below(random, length), 0
        if gap_at and uniform(random) < 0.5:
            gap = 1 + below(random, _LONGEST_GAP)
        for _ in range(below(random, length + gap)):
            stop = plan[stop].previous if plan[stop].previous != depot else stop
        while length and stop != depot:
            before, after = plan[stop].previous, plan[stop].next
            if gap and length == gap_at:
                gap -= 1
            else:
                change += _link(search, before, after) - plan[stop].leg
                _move(search, stop, depot, OUT, -search.fleet.demands[stop])
                search.removed[count] = stop
                count, length = count + 1, length - 1
            stop = after
        search.cuts[done - 1] = plan[stop].previous
        if done == strings:
            break
    if done > 1 and uniform(random) < _CROSSING_SHARE:
        change += _cross(search, search.cuts[0], search.cuts[1 + below(random, done - 1)])
    return count, change


@inner
def _cross(search: Search, a: int, b: int) -> float:
    """Joins `a` to what follows `b` in another route, and the reverse; or `a` to `b`, and their followers.

    It does so only if the loads fit, as they often do just after strings have left. Returns the change.
    """
    plan, fleet, lists = search.plan, search.fleet, search.lists
    depot_a, depot_b = plan[a].depot, plan[b].depot
    count_a, head_a, load_a = _listed(search, depot_a, a, lists[0])
    count_b, head_b, load_b = _listed(search, depot_b, b, lists[1])
    if max(count_a, count_b) > lists.shape[1]:
        return 0.0
    tail_a, tail_b = plan[depot_a].load - load_a, plan[depot_b].load - load_b
    straight, turned = max(load_a + tail_b, load_b + tail_a), max(load_a + load_b, tail_a + tail_b)
    if min(straight, turned) > fleet.capacity:
        return 0.0
    is_turned, change = turned < straight, 0.0
    if is_turned:  # the second route is read backwards
        for index in range(count_b // 2):
            lists[1, index], lists[1, count_b - 1 - index] = lists[1, count_b - 1 - index], lists[1, index]
        head_b = count_b - head_b
    for side in range(2):
        depot, head, first, end = (depot_b, head_b, head_a, count_a) if side else (depot_a, head_a, head_b, count_b)
        before = depot
        for index in range(head + end - first + 1):
            stop = depot
            if index < head + end - first:
                stop = lists[side, index] if index < head else lists[1 - side, first + index - head]
                _move(search, stop, plan[stop].depot, depot, -fleet.demands[stop])
                _move(search, stop, depot, depot, fleet.demands[stop])
            change += _link(search, before, stop)
            before = stop
    return change


@inlined
def _listed(search: Search, depot: int, cut: int, stops: np.ndarray) -> tuple[int, int, int]:
    """Lists a route's customers. Returns their number, and the number and the load of those up to `cut`."""
    stop, count, total, head, load = search.plan[depot].next, 0, 0, 0, 0
    while stop != depot:
        if count == len(stops):
            return count + 1, 0, 0
        stops[count], count, total = stop, count + 1, total + search.fleet.demands[stop]
        if stop == cut:
            head, load = count, total
        stop = search.plan[stop].next
    return count, head, load


@inlined
def _recreate(search: Search, count: int, change: float, limit: float, price: float) -> float:
    """Puts the customers back at random, heaviest first or farthest first. Gives up, with inf, above `limit`."""
    plan, fleet, urgency, removed = search.plan, search.fleet, search.urgency, search.removed
    order = uniform(search.random)
    for index in range(count):
        stop = removed[index]
        far = fleet.outward[stop] if order < 0.9 else -fleet.outward[stop]
        urgency[index] = uniform(search.random) if order < 0.35 else fleet.demands[stop] if order < 0.7 else far
    for left in range(count - 1, -1, -1):
        pick = left
        for index in range(left):
            pick = index if urgency[index] > urgency[pick] else pick
        stop = removed[pick]
        removed[pick], urgency[pick] = removed[left], urgency[left]
        room = limit - change - price * search.counts[_OVERLOAD]
        before = _cheapest_place(search, stop, room, price)
        if before == OUT:
            return np.inf
        after, depot = plan[before].next, plan[before].depot
        plan[stop].leg = 0.0
        change += _link(search, before, stop) + _link(search, stop, after)
        _move(search, stop, depot, depot, fleet.demands[stop])
    return change


@inlined
def _cheapest_place(search: Search, stop: int, least: float, price: float) -> int:
    """The stop after which `stop` adds least, if that is below `least`: beside a near customer, or in a new route."""
    plan, fleet, counts, place = search.plan, search.fleet, search.counts, OUT
    size, demand = len(fleet.demands), fleet.demands[stop]
    spare = counts[_SPARE]
    if plan[spare].next != spare:
        counts[_SPARE] = spare - 1 if spare > size else len(plan) - 1
    elif fleet.outward[stop] + fleet.homeward[stop] < least:
        place, least = spare, fleet.outward[stop] + fleet.homeward[stop]
    left = _PLACES
    for rank in range(1, fleet.near.shape[1]):
        other = fleet.near[stop, rank]
        depot = plan[np.uint64(other)].depot
        if depot == OUT:
            continue
        fine = price * _added_overload(fleet, plan[np.uint64(depot)].load, demand)
        if fine >= least:
            continue
        before, after = plan[np.uint64(other)].previous, plan[np.uint64(other)].next
        to = cost(fleet.costs, stop, other)
        back = cost(fleet.costs, other, stop) if fleet.costs.directed else to
        added = fine + back + _way(fleet, stop, after, True) - plan[other].leg
        if added < least and uniform(search.random) > _BLINK:
            place, least = other, added
        added = fine + to + _way(fleet, stop, before, False) - plan[before].leg
        if added < least and uniform(search.random) > _BLINK:
            place, least = before, added
        left -= 1
        if not left:
            break
    return place


@inlined
def _way(fleet: Fleet, customer: int, stop: int, is_leaving: bool) -> float:
    """The cost from `customer` to `stop`, or the other way."""
    if stop >= len(fleet.demands):
        return fleet.homeward[customer] if is_leaving else fleet.outward[customer]
    if fleet.costs.directed and not is_leaving:
        customer, stop = stop, customer
    return cost(fleet.costs, customer, stop)


@inlined
def _link(search: Search, before: int, after: int) -> float:
    """Makes `after` follow `before`, and returns the change in the leg of `before`."""
    plan, fleet, old = search.plan, search.fleet, search.plan[before].leg
    if before < len(fleet.demands):
        plan[before].leg = _way(fleet, before, after, True)
    else:
        plan[before].leg = 0.0 if before == after else fleet.outward[after]
    plan[before].next, plan[after].previous = after, before
    _touch(search, before, after)
    return plan[before].leg - old


@inlined
def _move(search: Search, stop: int, depot: int, owner: int, load: int) -> None:
    """Gives `stop` to the depot `owner`, and adds `load` to the route of `depot`."""
    search.counts[_OVERLOAD] += _added_overload(search.fleet, search.plan[depot].load, load)
    search.plan[depot].load += load
    search.plan[stop].depot = owner
    _touch(search, stop, depot)


@inlined
def _added_overload(fleet: Fleet, load: int, more: int) -> int:
    """The least overload counts for a thousandth of a vehicle, or no price would be high enough to prevent it."""
    before, after = load - fleet.capacity, load + more - fleet.capacity
    return max(0, after) - max(0, before) + (fleet.capacity >> 10) * (int(after > 0) - int(before > 0))


@inlined
def _touch(search: Search, a: int, b: int) -> None:
    count = search.counts[_TOUCHED]
    search.touched[count], search.touched[count + 1], search.counts[_TOUCHED] = a, b, count + 2
