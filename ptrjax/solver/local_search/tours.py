"""Polishing a round trip: 2-opt and Or-opt to a local optimum, then kicks, each followed by more of the same.

Costs may be directed. `way` is 1 or -1: a search reads the tour forwards or backwards from a node, whose place in it
is the `origin` of offsets. Every change is a series of flips, and a flip measures what it costs.
"""

from typing import NamedTuple

import numpy as np

from ptrjax.devices.compiling import compiled
from ptrjax.solver.local_search.annealing import ROUNDS_PER_SLICE, Effort, nearest, settle, tolerance

_NEIGHBOURS = 10
_LONGEST_KICKED_SEGMENT = 30


class _Search(NamedTuple):
    costs: np.ndarray
    neighbours: np.ndarray  # [2, N, K]: the cheapest to go to, and to come from
    directed: bool
    tolerance: float
    tour: np.ndarray
    place: np.ndarray  # of each node in the tour
    waiting: np.ndarray  # a stack of the nodes whose edges have changed, with its height at the end
    is_waiting: np.ndarray


def polish_tour(costs: np.ndarray, tour: np.ndarray, effort: Effort) -> np.ndarray:
    """A round trip through all rows of `costs` that is at most as long as `tour`."""
    size = len(tour)
    if size < 4:
        return min(tour, tour[::-1], key=lambda order: costs[order, np.roll(order, -1)].sum())
    directed = not np.array_equal(costs, costs.T)
    best = np.array([tour, tour.argsort()], np.int64)
    tried, outgoing = best.copy(), nearest(costs, _NEIGHBOURS)
    search = _Search(
        costs,
        np.stack([outgoing, nearest(costs.T, _NEIGHBOURS) if directed else outgoing]),
        directed,
        tolerance(costs),
        tried[0],
        tried[1],
        np.arange(size + 1),
        np.ones(size, bool),
    )
    excess, usual_leg = 0.0, max(0.0, np.median(costs[tour, np.roll(tour, -1)]))
    for temperature, seed in effort.slices(0.2, 0.02, usual_leg):
        kicks = ROUNDS_PER_SLICE if effort.rounds else 0
        excess = _anneal(search, tried, tried.copy(), best, excess, kicks, temperature, seed)
    return best[0]


@compiled
def _anneal(
    search: _Search,
    tried: np.ndarray,
    kept: np.ndarray,
    best: np.ndarray,
    excess: float,
    kicks: int,
    temperature: float,
    seed: int,
) -> float:
    """The rows of `tried` are the search's `tour` and `place`. The first round has no kick."""
    np.random.seed(seed)
    size = len(search.tour)
    for number in range(kicks + 1):
        change = _kick(search) if number else 0.0
        while search.waiting[size]:
            search.waiting[size] -= 1
            node = search.waiting[search.waiting[size]]
            search.is_waiting[node] = False
            for way in (1, -1):
                change += _improve(search, node, way)
        excess = settle(tried, kept, best, change, excess, temperature, search.tolerance)
    return excess


@compiled
def _kick(search: _Search) -> float:
    """A double bridge: three short neighbouring segments take the opposite order, which no single move undoes."""
    size = len(search.tour)
    origin, end, change = int(np.random.random() * size), 0, 0.0
    longest = 1 + np.random.random() * min(_LONGEST_KICKED_SEGMENT, (size - 1) // 3 - 1)
    for part in range(4):
        first = end + 1 if part < 3 else 1
        end += 1 + int(np.random.random() * longest) if part < 3 else 0
        change += _flip(search, origin, np.int64(1), first, end)
    return change


@compiled
def _improve(search: _Search, a: int, way: int) -> float:
    """Makes the first move that gains by giving `a` a nearer successor `x` than `b`, and returns the change."""
    origin, size, side = search.place[a], len(search.tour), (1 - way) // 2
    one = np.int64(1)  # Numba would compile a callee once more for a literal
    b = _at(search, origin, way, one)
    for i in range(search.neighbours.shape[2]):
        x = search.neighbours[side, a, i]
        opened = _cost(search, a, b, way) - _cost(search, a, x, way)
        if opened <= search.tolerance:
            break
        at_x = _offset(search, origin, way, x)
        y, w = _at(search, origin, way, at_x + 1), _at(search, origin, way, at_x - 1)
        # 2-opt: a x..b y
        gain = opened + _cost(search, x, y, way) - _cost(search, b, y, way)
        if gain > search.tolerance and gain - _reversal(search, origin, way, one, at_x) > search.tolerance:
            return _flip(search, origin, way, one, at_x)
        # Or-opt, of any length: the segment b..w goes beside a node q near w
        for j in range(search.neighbours.shape[2]):
            q = search.neighbours[side, w, j]
            lifted = opened + _cost(search, w, x, way)
            if lifted - _cost(search, w, q, way) <= search.tolerance:
                break
            at_q = _offset(search, origin, way, q) or size
            if at_q > at_x:  # p b..w q
                p = _at(search, origin, way, at_q - 1)
                gain = lifted + _cost(search, p, q, way) - _cost(search, p, b, way) - _cost(search, w, q, way)
                if gain > search.tolerance:
                    return _flip(search, origin, way, one, at_x - 1) + _move(search, origin, way, at_x, at_q - 1)
            if at_x <= at_q < size:  # q w..b r
                r = _at(search, origin, way, at_q + 1)
                gain = lifted + _cost(search, q, r, way) - _cost(search, q, w, way) - _cost(search, b, r, way)
                if gain > search.tolerance and gain - _reversal(search, origin, way, one, at_x - 1) > search.tolerance:
                    return _move(search, origin, way, at_x, at_q)
    return 0.0


@compiled
def _move(search: _Search, origin: int, way: int, first: int, last: int) -> float:
    """Puts the nodes from offset 1 up to `first` behind `last`, reversed."""
    return _flip(search, origin, way, first, last) + _flip(search, origin, way, np.int64(1), last)


@compiled
def _flip(search: _Search, origin: int, way: int, first: int, last: int) -> float:
    """Reverses the nodes from offset `first` to `last`, wakes those at the cuts, and returns the change in length."""
    before, head = _at(search, origin, way, first - 1), _at(search, origin, way, first)
    tail, after = _at(search, origin, way, last), _at(search, origin, way, last + 1)
    change = _cost(search, before, tail, way) - _cost(search, before, head, way)
    change += _cost(search, head, after, way) - _cost(search, tail, after, way)
    change += _reversal(search, origin, way, first, last)
    size = len(search.tour)
    for node in (before, head, tail, after):
        if not search.is_waiting[node]:
            search.is_waiting[node] = True
            search.waiting[search.waiting[size]] = node
            search.waiting[size] += 1
    while first < last:
        i, j = _wrapped(origin + way * first, size), _wrapped(origin + way * last, size)
        search.tour[i], search.tour[j] = search.tour[j], search.tour[i]
        search.place[search.tour[i]], search.place[search.tour[j]] = i, j
        first, last = first + 1, last - 1
    return change


@compiled
def _reversal(search: _Search, origin: int, way: int, first: int, last: int) -> float:
    """What it adds to travel from offset `first` to `last` in the other direction."""
    extra = 0.0
    for offset in range(first, last if search.directed else first):
        a, b = _at(search, origin, way, offset), _at(search, origin, way, offset + 1)
        extra += _cost(search, b, a, way) - _cost(search, a, b, way)
    return extra


@compiled
def _cost(search: _Search, a: int, b: int, way: int) -> float:
    return search.costs[a, b] if way > 0 else search.costs[b, a]


@compiled
def _at(search: _Search, origin: int, way: int, offset: int) -> int:
    return search.tour[_wrapped(origin + way * offset, len(search.tour))]


@compiled
def _offset(search: _Search, origin: int, way: int, node: int) -> int:
    return _wrapped((search.place[node] - origin) * way, len(search.tour))


@compiled
def _wrapped(index: int, size: int) -> int:
    return index + size if index < 0 else index - size if index >= size else index
