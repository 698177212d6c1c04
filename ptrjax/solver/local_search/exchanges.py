"""The moves of a tour's search: Lin and Kernighan's (1973) chains of exchanges, with 3-opt steps, and kicks.

A move sees the tour from a node, whose place is the `origin` of offsets, and forwards or backwards as `way` is 1 or -1.
Every move is a series of flips, each of which reverses a range of offsets. A chain only notes its flips as `pending`,
and reads the tour through them, so one that gains nothing has moved no node.
"""

from typing import NamedTuple

import numpy as np

from ptrjax.solver.local_search.annealing import allowance
from ptrjax.solver.local_search.costs import Costs, cost
from ptrjax.solver.local_search.loops import below, entry, inlined, inner, uniform

_DEPTH = 6  # the steps of a chain
_WALK_SHARE, _WALK_STEPS = 0.4, 5  # of the kicks that cut where a walk among neighbours stops
_NARROW_SEGMENT, _WIDE_SEGMENT = 100, 1000  # the longest that the other kicks move
_MOST_DRAWS = 100  # a wide kick cuts the longest of so many edges, since those decide the order of clusters
_WORK_PER_ROUND = 500  # in places looked at. Kicks differ too much to be the measure.
_FIRST, _WAITING, _FLIPS, _WORK, _SAVED_AT = range(5)


class Search(NamedTuple):
    costs: Costs
    twins: int  # with directed costs, row r is left from node r and entered at node `twins` + r; else 0
    near: np.ndarray  # [N, K], the cheapest first
    near_costs: np.ndarray  # inf where a list has ended
    fixed: np.ndarray  # [N, 2]: the nodes that must stay beside each, or -1
    tolerance: float
    tour: np.ndarray
    place: np.ndarray  # of each node in the tour
    best: np.ndarray
    waiting: np.ndarray  # a circular queue of the nodes whose edges have changed
    is_waiting: np.ndarray
    pending: np.ndarray  # [flips, 2]
    added: np.ndarray  # [2 * _DEPTH, 2]: the edges that the chain has made
    journal: np.ndarray  # [flips, 2]: the first place and the length of each flip since the kick
    counts: np.ndarray
    random: np.ndarray


def new_search(
    costs: Costs,
    twins: int,
    near: np.ndarray,
    near_costs: np.ndarray,
    fixed: np.ndarray,
    tolerance: float,
    tour: np.ndarray,
    random: np.ndarray,
) -> Search:
    """A search in which every node waits to be looked at."""
    size, counts = len(tour), np.zeros(5, np.int64)
    counts[_WAITING] = size
    state = tour.copy(), tour.argsort(), tour.copy(), tour.copy(), np.ones(size, bool)
    pending, added, journal = (np.zeros((rows, 2), np.int64) for rows in (3 * _DEPTH + 4, 2 * _DEPTH, 4096))
    return Search(costs, twins, near, near_costs, fixed, tolerance, *state, pending, added, journal, counts, random)


@entry
def anneal(search: Search, excess: float, rounds: int, temperature: float) -> float:
    """Reaches a local optimum, then kicks. `excess`, returned anew, is what the tour costs more than `best`."""
    counts, size = search.counts, len(search.tour)
    end = counts[_WORK] + rounds * _WORK_PER_ROUND
    while counts[_WAITING] or counts[_WORK] < end:
        is_kicked, counts[_FLIPS] = not counts[_WAITING], 0
        change = _kick(search) if is_kicked else 0.0
        is_over = False
        while counts[_WAITING]:
            node = search.waiting[counts[_FIRST]]
            counts[_FIRST], counts[_WAITING] = _wrapped(counts[_FIRST] + 1, size), counts[_WAITING] - 1
            search.is_waiting[node] = False
            gain = 0.0 if is_over else _improve(search, node)
            if gain:
                change -= gain
                is_full = counts[_FLIPS] + len(search.pending) > len(search.journal)
                if is_kicked:  # most kicks are simply undone, and then there is nothing more to find
                    is_over = is_full or abs(change) <= search.tolerance
                elif is_full:
                    counts[_FLIPS] = 0
        if change <= allowance(search.random, temperature) + search.tolerance:
            excess += change
        else:
            for flip in range(counts[_FLIPS] - 1, -1, -1):
                _reverse(search, search.journal[flip, 0], search.journal[flip, 1])
        # A large tour is saved less often than it improves, so that copying stays a small part of the work.
        if excess < -search.tolerance and counts[_WORK] - counts[_SAVED_AT] > size // 4:
            for place in range(size):
                search.best[place] = search.tour[place]
            excess, counts[_SAVED_AT] = 0.0, counts[_WORK]
    return excess


@inlined
def _kick(search: Search) -> float:
    """A double bridge: three neighbouring segments take the opposite order, which no chain undoes in one step."""
    size, random, flips = len(search.tour), search.random, 0
    search.counts[_WORK] += 20
    is_wide = uniform(random) < 0.5
    draws = 1 + below(random, _MOST_DRAWS) if is_wide else 1
    origin, b, c, d = _long_edge(search, 0, size, draws), 0, 0, 0
    node, is_walk = search.tour[origin], uniform(random) < _WALK_SHARE
    longest = 2 + uniform(random) * min(_WIDE_SEGMENT if is_wide else _NARROW_SEGMENT, size / 3 - 2)
    for _ in range(3):  # the cuts come after the offsets 0, b, c and d
        at = d + 1 + _long_edge(search, origin + d + 1, longest, draws)
        if is_walk:
            for _ in range(_WALK_STEPS):
                other = search.near[node, below(random, search.near.shape[1])]
                node = other if other >= 0 else node
            at = _wrapped(search.place[node] - origin, size)
        b, c, d = min(c, at), max(c, min(d, at)), max(d, at)
    if search.twins:  # every other edge is a row's own
        origin = _wrapped(origin + _is_fixed(search, search.tour[origin], _node(search, origin, 1, 0, 1)), size)
        b, c, d = b + b % 2, c + c % 2, d + d % 2
    if not 0 < b < c < d < size:
        return 0.0
    change = 0.0
    for cut, joined in (0, c), (b, d), (c, 0), (d, b):
        tail, head = _node(search, origin, 1, 0, cut), _node(search, origin, 1, 0, cut + 1)
        if _is_fixed(search, tail, head):
            return 0.0
        change += _leg(search, tail, _node(search, origin, 1, 0, joined + 1)) - _leg(search, tail, head)
    for first, last in (1, b), (b + 1, c), (c + 1, d), (1, d):
        flips = _note(search.pending, flips, first, last)
    _commit(search, origin, 1, flips)
    return change


@inner
def _long_edge(search: Search, start: int, span: float, draws: int) -> int:
    """The offset from `start` of the longest of some random edges within `span`."""
    size, found, longest = len(search.tour), 0, -1.0
    search.counts[_WORK] += draws // 2
    for _ in range(draws):
        offset = below(search.random, span)
        place = (start + offset) % size
        length = _leg(search, search.tour[place], search.tour[_wrapped(place + 1, size)])
        if length > longest:
            found, longest = offset, length
    return found


@inlined
def _improve(search: Search, t1: int) -> float:
    """Makes the first chain from `t1` that gains, and returns the gain.

    A step cuts t1-t2, t3-t4 and t5-t6, and joins t2-t3, t4-t5 and t6-t1. If no step gains, the one that leaves the
    shortest path from t6 to t1 is taken, and the next cuts t6-t1 again. p3 to p6 are the nodes' offsets.
    """
    origin, near, pending, added = search.place[t1], search.near, search.pending, search.added
    least, work = search.tolerance, 0
    for way in range(1, -2, -2):
        t2, flips = _node(search, origin, way, 0, 1), 0
        if _is_fixed(search, t1, t2):
            continue
        g0 = _leg(search, t1, t2)
        for depth in range(_DEPTH):
            most, gain, step = 0.0, 0.0, (0, 0, 0, 0)
            for i in range(near.shape[1]):
                t3, g1 = near[t2, i], g0 - search.near_costs[t2, i]
                if g1 <= least or gain:
                    break
                p3 = _offset(search, origin, way, flips, t3)
                for p4 in range(p3 - 1, p3 + 2 if p3 > 2 else 0, 2):
                    t4 = _node(search, origin, way, flips, p4)
                    if gain or _is_fixed(search, t3, t4):
                        continue
                    g2 = g1 + _leg(search, t3, t4)
                    work += 1
                    closed = g2 - _leg(search, t4, t1) if p4 < p3 else 0.0
                    if closed > least:
                        gain, step = closed, (p3, p4, 0, 0)
                    for j in range(near.shape[1]):
                        t5, g3 = near[t4, j], g2 - search.near_costs[t4, j]
                        if g3 <= least or gain:
                            break
                        p5 = _offset(search, origin, way, flips, t5)
                        work += 1
                        if p5 == 0 or p5 == p3 or (p4 > p3 and p5 > p3) or p5 == p4 - 1:
                            continue
                        # One side of t5 leaves a tour; or both do, where t2 to t3 has become a loop to break.
                        first = p5 + 1 if p5 < p3 and (p4 < p3 or p5 == 1) else p5 - 1
                        for p6 in range(first, p5 + 2 if p5 < p3 else p5, 2):
                            t6 = _node(search, origin, way, flips, p6)
                            if _is_fixed(search, t5, t6):
                                continue
                            g4 = g3 + _leg(search, t5, t6)
                            work += 1
                            closed = g4 - _leg(search, t6, t1)
                            if closed > least:
                                gain, step = closed, (p3, p4, p5, p6)
                                break
                            if g4 > most and not _is_among(added, 2 * depth, t5, t6):
                                most, step = g4, (p3, p4, p5, p6)
            if not (gain or most):
                break
            p3, p4, p5, p6 = step
            for end, at in enumerate((1, p3, p4, p5)):
                added[2 * depth + end // 2, end % 2] = _node(search, origin, way, flips, at)
            flips = _note_step(pending, flips, p3, p4, p5, p6)
            if gain:
                _commit(search, origin, way, flips)
                search.counts[_WORK] += work
                return gain
            t2, g0 = _node(search, origin, way, flips, 1), most
    search.counts[_WORK] += work + 1
    return 0.0


@inner
def _note_step(pending: np.ndarray, flips: int, p3: int, p4: int, p5: int, p6: int) -> int:
    """Notes the flips that bring t6 to offset 1; or t4, if the step ends there."""
    if p4 < p3:
        flips = _note(pending, flips, 1, p4)
        return _note(pending, flips, 1, p6 if p5 > p3 else p3 - p6) if p5 else flips
    if p6 < p5:
        return _note(pending, _note(pending, flips, 1, p6), p5, p3)
    return _note(pending, _note(pending, _note(pending, flips, 1, p5), p6, p3), 1, p3)


@inlined
def _note(pending: np.ndarray, flips: int, first: int, last: int) -> int:
    pending[flips, 0], pending[flips, 1] = first, last
    return flips + 1


@inner
def _commit(search: Search, origin: int, way: int, flips: int) -> None:
    """Makes the pending flips, and wakes the nodes at their cuts."""
    size, counts = len(search.tour), search.counts
    for flip in range(flips):
        first, last = search.pending[flip, 0], search.pending[flip, 1]
        for at in first - 1, first, last, last + 1:
            node = _node(search, origin, way, 0, at)
            if not search.is_waiting[node]:
                search.is_waiting[node] = True
                search.waiting[_wrapped(counts[_FIRST] + counts[_WAITING], size)] = node
                counts[_WAITING] += 1
        start, length = _wrapped(origin + (first if way > 0 else -last), size), last - first + 1
        if 2 * length > size:  # reversing the rest is less work, and gives the mirror image
            start, length = _wrapped(start + length, size), size - length
            origin, way = (origin + way * (first + last)) % size, -way
        _reverse(search, start, length)
        counts[_FLIPS] = _note(search.journal, counts[_FLIPS], start, length)


@inlined
def _reverse(search: Search, start: int, length: int) -> None:
    tour, size = search.tour, len(search.tour)
    search.counts[_WORK] += 1 + length // 16
    for step in range(length // 2):
        i, j = np.uint64(_wrapped(start + step, size)), np.uint64(_wrapped(start + length - 1 - step, size))
        a, b = tour[i], tour[j]
        tour[i], tour[j], search.place[np.uint64(a)], search.place[np.uint64(b)] = b, a, j, i


@inlined
def _node(search: Search, origin: int, way: int, flips: int, offset: int) -> int:
    for flip in range(flips - 1, -1, -1):
        offset = _mirrored(search.pending, flip, offset)
    return search.tour[np.uint64(_wrapped(origin + way * offset, len(search.tour)))]


@inlined
def _offset(search: Search, origin: int, way: int, flips: int, node: int) -> int:
    offset = _wrapped((search.place[np.uint64(node)] - origin) * way, len(search.tour))
    for flip in range(flips):
        offset = _mirrored(search.pending, flip, offset)
    return offset


@inlined
def _mirrored(pending: np.ndarray, flip: int, offset: int) -> int:
    first, last = pending[np.uint64(flip), 0], pending[np.uint64(flip), 1]
    return first + last - offset if np.uint64(offset - first) <= np.uint64(last - first) else offset


@inlined
def _leg(search: Search, a: int, b: int) -> float:
    if search.twins:
        a, b = min(a, b), max(a, b) - search.twins
    is_free = max(a, b) >= max(len(search.costs.matrix), len(search.costs.points))
    return 0.0 if is_free else cost(search.costs, a, b)


@inlined
def _is_fixed(search: Search, a: int, b: int) -> bool:
    return (search.fixed[np.uint64(a), 0] == b) | (search.fixed[np.uint64(a), 1] == b)


@inlined
def _is_among(edges: np.ndarray, count: int, a: int, b: int) -> bool:
    found = False
    for edge in range(count):
        found |= (edges[edge, 0] + edges[edge, 1] == a + b) & ((edges[edge, 0] == a) | (edges[edge, 0] == b))
    return found


@inlined
def _wrapped(index: int, size: int) -> int:
    return index + size if index < 0 else index - size if index >= size else index
