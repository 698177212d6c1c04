"""Joining the better parts of two tours: partition crossover, after Whitley, Hains and Howe (2009)."""

import numpy as np

from ptrjax.solver.local_search.costs import Costs
from ptrjax.solver.local_search.loops import entry, inner

_MOST_TRIED = 1000  # each takes a walk round the tour


def merge_tours(costs: Costs, tour: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A tour that is at most as long as either, and has every edge that they share.

    The edges that they do not share fall into connected parts. Each part can be taken from either tour, provided that
    one round trip remains.
    """
    if len(tour) < 6:
        return min(tour, other, key=costs.length)
    grafts = _grafted(costs, tour, other), _grafted(costs, other, tour)
    return min(tour, other, *grafts, key=costs.length)


def _grafted(costs: Costs, tour: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Inside, a node is its place in `tour`, so that a walk reads memory in order."""
    places = np.arange(len(tour))
    own, given = _links(places), _links(tour.argsort()[donor])
    parts = places.copy()
    _join_parts(own, given, costs.directed, parts)
    own_legs, given_legs = (
        costs.between(tour[links[:, 0]], tour) + costs.between(tour, tour[links[:, 1]]) for links in (own, given)
    )
    gains = np.bincount(parts, own_legs - given_legs)
    tried = np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains > 0), _MOST_TRIED)]
    _graft(np.stack([own, given], 1), parts, tried, np.zeros(len(tour), np.int64), places)
    return tour[places]


def _links(tour: np.ndarray) -> np.ndarray:
    """[N, 2]: the nodes before and after each."""
    return np.column_stack([np.roll(tour, 1), np.roll(tour, -1)])[tour.argsort()]


@entry
def _join_parts(own: np.ndarray, given: np.ndarray, directed: bool, parts: np.ndarray) -> None:
    for node in range(len(parts)):
        for links, others in (own, given), (given, own):
            after = links[node, 1]
            if after != others[node, 1] and (directed or after != others[node, 0]):
                parts[_root(parts, node)] = _root(parts, after)
    for node in range(len(parts)):
        parts[node] = _root(parts, node)


@inner
def _root(parts: np.ndarray, node: int) -> int:
    while parts[node] != node:
        parts[node] = parts[parts[node]]
        node = parts[node]
    return node


@entry
def _graft(links: np.ndarray, parts: np.ndarray, tried: np.ndarray, source: np.ndarray, order: np.ndarray) -> None:
    for part in tried:
        source[part] = 1
        source[part] = _walk(links, parts, source, order)
    _walk(links, parts, source, order)


@inner
def _walk(links: np.ndarray, parts: np.ndarray, source: np.ndarray, order: np.ndarray) -> bool:
    """Lists the round trip through node 0, and says whether it has every node."""
    before, node = links[0, source[parts[0]], 0], 0
    for count in range(len(order)):
        order[count], side = node, source[parts[node]]
        before, node = node, links[node, side, 0] + links[node, side, 1] - before
        if node == 0:
            return count == len(order) - 1
    return False
