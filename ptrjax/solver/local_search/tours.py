"""Polishing a round trip: chains of exchanges to a local optimum, then kicks, each followed by more of the same.

Directed costs become symmetric ones between two nodes for each row, one to enter and one to leave, whose edge is fixed
(Jonker and Volgenant, 1983).
"""

from collections.abc import Sequence

import numpy as np

from ptrjax.solver.local_search.annealing import Cooling, Effort, is_dwarfed, tolerance
from ptrjax.solver.local_search.costs import Costs, as_costs
from ptrjax.solver.local_search.exchanges import anneal, new_search
from ptrjax.solver.local_search.loops import generator
from ptrjax.solver.local_search.neighbours import nearest

Edges = Sequence[tuple[int, int]]

_NEAR_POINTS, _PER_QUADRANT, _NEAR_IN_MATRIX = 5, 2, 12
_HOTTEST, _COLDEST = 2.0, 0.1  # in median legs
_ROUNDS_TO_COOL = 30  # for each node. With fewer, a search starts cooler.
_ROUNDS_PER_SECOND = 80_000


def usual_rounds(costs: Costs) -> int:
    """The default effort. A distance on the globe takes several times as long to work out as one in the plane."""
    most = 800_000 + 25 * costs.size
    rounds = min(costs.size * min(costs.size * (3 if costs.directed else 1), 150), most)
    return min(rounds, most // 3) if costs.on_globe else rounds


def polish_tour(costs: Costs | np.ndarray, tour: np.ndarray, effort: Effort, fixed: Edges = ()) -> np.ndarray:
    """A round trip that is at most as long as `tour`, and keeps its `fixed` edges.

    `tour` has every row of `costs`, and for an open path one more, which is free to reach.
    """
    costs, tour = as_costs(costs), np.array(tour, np.int64)
    if len(tour) < 4:
        return min(tour, tour[::-1], key=costs.length) if costs.directed and not fixed else tour
    if len(costs.points) and (found := _by_places(costs, tour, effort, fixed)) is not None:
        return min(tour, found, key=costs.length)
    if is_dwarfed(costs.around(tour)):
        tour = _search(costs, tour, Effort(), fixed)
    if not costs.directed or not effort.expected_rounds(_ROUNDS_PER_SECOND):
        return _search(costs, tour, effort, fixed)
    for stage, share in zip((_search_both_ways, _search), effort.stages([0.25, 0.75]), strict=False):
        tour = stage(costs, tour, share, fixed)
    return tour


def _by_places(costs: Costs, tour: np.ndarray, effort: Effort, fixed: Edges) -> np.ndarray | None:
    """Tours one of the points at each place, since they would fill each other's lists. None if all are apart."""
    alone = np.zeros(costs.size)  # tells the ends of fixed edges from all other rows
    ends = [row for edge in fixed for row in edge if row < costs.size]
    alone[ends] = np.add(ends, 1)
    _, rows, places = np.unique(np.column_stack([costs.points, alone]), True, True, axis=0)
    if len(rows) == costs.size:
        return None
    places = np.append(places, len(rows))  # for the free row
    visits = places[tour]
    start = visits[np.sort(np.unique(visits, return_index=True)[1])]
    order = polish_tour(costs.among(rows), start, effort, [(places[a], places[b]) for a, b in fixed])
    return order.argsort()[places[: len(tour)]].argsort(kind="stable")


def _search_both_ways(costs: Costs, tour: np.ndarray, effort: Effort, fixed: Edges) -> np.ndarray:
    """Roads cost nearly the same both ways, but a directed search cannot turn a stretch round. This one can."""
    found = _search(as_costs(costs.matrix + costs.matrix.T), tour, effort, fixed)
    ways = [way for way in (found, found[::-1]) if set(fixed) <= set(zip(way, np.roll(way, -1), strict=True))]
    return min([tour, *ways], key=costs.length)


def _search(costs: Costs, tour: np.ndarray, effort: Effort, fixed: Edges) -> np.ndarray:
    legs, twins = costs.around(tour), len(tour) if costs.directed else 0
    searched, nodes = costs.for_search(legs.sum()), tour
    near, near_costs = _candidates(searched, len(tour))
    if twins:
        incoming, incoming_costs = _candidates(searched._replace(matrix=searched.matrix.T), twins)
        near = np.vstack([np.where(near < 0, -1, near + twins), incoming])
        near_costs = np.vstack([near_costs, incoming_costs])
        fixed = [*((a, b + twins) for a, b in fixed), *((row, row + twins) for row in range(twins))]
        nodes = np.column_stack([tour + twins, tour]).ravel()
    partners = np.full((len(nodes), 2), -1)
    for a, b in fixed:
        partners[a], partners[b] = (b, partners[a, 0]), (a, partners[b, 0])
    random = generator(effort.seed)
    search = new_search(searched, twins, near, near_costs, partners, tolerance(legs.sum()), nodes, random)
    warmth = min(1, effort.expected_rounds(_ROUNDS_PER_SECOND) / (_ROUNDS_TO_COOL * len(tour)))
    cooling, excess = Cooling(max(_HOTTEST * warmth, _COLDEST), _COLDEST), anneal(search, 0.0, 0, 0.0)
    usual_leg = float(np.median(costs.around(_rows(search.tour, twins))))
    for spent, rounds in effort.slices():
        excess = anneal(search, excess, rounds, usual_leg * cooling.at(spent))
    return min(tour, _rows(search.tour if excess < 0 else search.best, twins), key=costs.length)


def _rows(nodes: np.ndarray, twins: int) -> np.ndarray:
    if not twins:
        return nodes
    is_forwards = nodes[nodes.argmin() - 1] == twins
    return nodes[nodes < twins][:: 1 if is_forwards else -1]


def _candidates(costs: Costs, size: int) -> tuple[np.ndarray, np.ndarray]:
    near = nearest(costs, _NEAR_POINTS if len(costs.points) else _NEAR_IN_MATRIX, _PER_QUADRANT)
    if size > costs.size:  # any node may be an end of an open path
        near = np.pad(np.pad(near, ((0, 0), (1, 0)), constant_values=costs.size), ((0, 1), (0, 0)), constant_values=-1)
    near = np.ascontiguousarray(near)
    return near, np.where(near < 0, np.inf, costs.between(np.arange(size)[:, None], near))
