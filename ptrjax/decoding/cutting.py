"""Cutting pieces out of an answer, for the network to learn from or to decode again."""

from typing import NamedTuple

import numpy as np

from ptrjax.decoding.trail import Edge, Trail
from ptrjax.tasks.constraints import DEPOT
from ptrjax.tasks.pieces import Piece

INDEXED_ABOVE = 2048  # nodes; a smaller graph's near nodes are found sooner than SciPy is imported
_CONSIDERED = 512  # near nodes, where there is an index


class Cut(NamedTuple):
    """A piece, and how it lies in the answer."""

    piece: Piece
    entries: np.ndarray  # the node where each real item is entered
    exits: np.ndarray
    edges: list[Edge]  # those that were cut


class Cutter:
    """Cuts a trail around a node. The trail may change, as long as it keeps its nodes."""

    def __init__(self, trail: Trail) -> None:
        self.trail, self.index = trail, None
        self.nodes = np.sort(trail.path[trail.path != DEPOT] if trail.has_depot else trail.path)
        if trail.graph.points is not None and len(self.nodes) > INDEXED_ABOVE:
            from scipy.spatial import KDTree

            self.index = KDTree(trail.graph.points[self.nodes])

    def cut(self, centre: int, count: int, slots: int, random: np.random.Generator) -> Cut:
        """Makes about `count` cuts, or as many as leave at most `slots` items."""
        trail, ranked = self.trail, self._edges_around(centre, random)
        wanted = min(count, len(ranked))
        while True:
            firsts, lasts = trail.runs(cuts := trail.with_depot_edges(ranked[:wanted]))
            is_reversible = (firsts != lasts) & (not trail.graph.directed)
            excess = max(1 + len(firsts) + is_reversible.sum() - slots, len(firsts) - count)
            if excess <= 0 or wanted == 1:
                break
            wanted = max(1, wanted - 1 - excess // 3)
        # In a random order and direction, so that nothing tells the network how they were joined.
        order = random.permutation(len(firsts))
        firsts, lasts, is_reversible = firsts[order], lasts[order], is_reversible[order]
        entries, exits = trail.at(firsts), trail.at(lasts)
        if not trail.graph.directed and random.random() < 0.5:
            entries, exits = exits, entries
        if trail.has_depot:
            entries, exits, is_reversible = (
                np.append(np.zeros(1, x.dtype), x) for x in (entries, exits, is_reversible)
            )
        is_reversible[0] = False
        doubled, twins = np.flatnonzero(is_reversible), np.arange(slots, dtype=np.int32)
        copies = len(entries) + np.arange(len(doubled))
        twins[doubled], twins[copies] = copies, doubled
        entries, exits = np.append(entries, exits[doubled]), np.append(exits, entries[doubled])
        size, costs = len(entries), np.zeros((slots, slots), np.float32)
        costs[:size, :size] = trail.graph.between(exits[:, None], entries)
        piece = Piece(costs, np.arange(slots) < size, twins)
        if trail.has_depot:
            demands = np.zeros(slots, np.int32)
            demands[1 : 1 + len(firsts)] = trail.demands(firsts, lasts)
            demands[copies] = demands[doubled]
            piece = piece._replace(demands=demands, capacity=np.int32(trail.graph.capacity))
        return Cut(piece, entries, exits, trail.edges(cuts))

    def _edges_around(self, centre: int, random: np.random.Generator) -> np.ndarray:
        """Edge numbers, the nearest first. Some pieces favour long edges, and so reach further."""
        trail, graph, nodes = self.trail, self.trail.graph, self.nodes
        if self.index is not None and graph.points is not None:
            nodes = nodes[self.index.query(graph.points[centre], _CONSIDERED)[1]]
        away = graph.between(np.array(centre), nodes)
        if graph.directed:
            away = np.minimum(away, graph.between(nodes, np.array(centre)))
        numbers = (trail.place[nodes] - np.arange(2)[:, None]).ravel() % len(trail.path)
        lengths = graph.between(trail.at(numbers), trail.at(numbers + 1))
        usual = lengths.mean() or 1.0
        if trail.has_depot:  # these are long whatever the answer
            lengths[(trail.at(numbers) == DEPOT) | (trail.at(numbers + 1) == DEPOT)] = usual = np.median(lengths) or 1.0
        reach, spread = random.random(2) ** 2
        keys = (np.tile(away, 2) + 0.1 * usual) / (lengths + 0.1 * usual) ** (1.5 * reach)
        keys *= np.exp(0.5 * spread * np.tile(random.standard_normal(len(nodes)), 2))
        ranked = numbers[keys.argsort(kind="stable")]
        return ranked[np.sort(np.unique(ranked, return_index=True)[1])]


def with_answer(cut: Cut, directed: bool) -> Piece:
    """The piece, with how the trail joined its items."""
    sources, targets = np.array(cut.edges + ([] if directed else [x[::-1] for x in cut.edges])).T
    joined, size = np.zeros(cut.piece.costs.shape, bool), len(cut.entries)
    joined[:size, :size] = (cut.exits[:, None] == sources).astype(np.float32) @ (targets[:, None] == cut.entries)
    return cut.piece._replace(joined=joined)
