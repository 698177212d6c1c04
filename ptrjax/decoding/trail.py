"""An answer to a routing problem, whose edges can be cut and joined up in another way."""

import collections
from collections.abc import Iterable, Sequence

import numpy as np

from ptrjax.tasks.constraints import DEPOT
from ptrjax.tasks.graph import Graph

Edge = tuple[int, int]


class Trail:
    """A closed path of nodes. With vehicles, the depot stands before each route.

    Edge number p leads from the node at place p to the next.
    """

    def __init__(self, graph: Graph, path: np.ndarray) -> None:
        self.graph, self.has_depot = graph, graph.demands is not None
        self.place = np.zeros(graph.nodes[-1] + 1, np.int32)
        self._follow(np.asarray(path, np.int32))

    def _follow(self, path: np.ndarray) -> None:
        self.path = path
        self.place[path] = np.arange(len(path), dtype=np.int32)
        if self.graph.demands is not None:
            self.depots = np.append(np.flatnonzero(path == DEPOT), len(path))
            self.loads = np.cumsum(self.graph.demands[path], dtype=np.int64)

    def cost(self) -> float:
        return float(self.graph.between(self.path, np.roll(self.path, -1)).sum())

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.path.take(places, mode="wrap")

    def edges(self, numbers: np.ndarray) -> list[Edge]:
        return list(zip(self.at(numbers).tolist(), self.at(numbers + 1).tolist(), strict=True))

    def with_depot_edges(self, cuts: np.ndarray) -> np.ndarray:
        """The edge numbers in order, with the first and last edge of each route that they cut."""
        if self.has_depot:
            routes = self.depots.searchsorted(cuts, "right")
            cuts = np.concatenate([cuts, self.depots[routes - 1], self.depots[routes] - 1])
        return np.unique(cuts)

    def runs(self, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last place of each run of nodes between cuts from `with_depot_edges`, but for the depot's."""
        firsts, lasts = cuts + 1, np.append(cuts[1:], cuts[0] + len(self.path))
        kept = self.at(firsts) != DEPOT if self.has_depot else slice(None)
        return firsts[kept], lasts[kept]

    def demands(self, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        return self.loads[lasts] - self.loads[firsts - 1]

    def numbers_of(self, edges: Iterable[Edge]) -> list[int] | None:
        """Where these edges are, or None if any is not there."""
        found: list[int] = []
        path, size = self.path, len(self.path)
        for edge in edges:
            for a, b in (edge,) if self.graph.directed else (edge, edge[::-1]):
                number = int(self.place[b] - 1 if self.has_depot and a == DEPOT else self.place[a])
                if path[number] == a and path[(number + 1) % size] == b and number not in found:
                    found.append(number)
                    break
            else:
                return None
        return found

    def exchange(self, numbers: Sequence[int], added: Sequence[Edge]) -> bool:
        """Replaces the numbered edges, unless that would leave a loop apart or overload a vehicle."""
        cuts = self.with_depot_edges(np.array(numbers))
        onward = collections.defaultdict(list)
        for a, b in [*added, *self.edges(np.array([x for x in cuts.tolist() if x not in numbers], int))]:
            onward[a].append(b)
            if not self.graph.directed:
                onward[b].append(a)
        firsts, lasts = self.runs(cuts)
        order = self._order(onward, firsts, lasts)
        if order is None:
            return False
        twice, parts = np.concatenate([self.path, self.path]), []
        for run, way in order:
            parts.append(self.path[:1] if run is None else twice[firsts[run] : lasts[run] + 1][::way])
        if self.has_depot:
            is_cut = np.zeros(len(self.depots) - 1, bool)
            is_cut[self.depots.searchsorted(cuts, "right") - 1] = True
            parts.append(self.path[np.repeat(~is_cut, np.diff(self.depots))])
        self._follow(np.concatenate(parts))
        return True

    def _order(
        self, onward: dict[int, list[int]], firsts: np.ndarray, lasts: np.ndarray
    ) -> list[tuple[int | None, int]] | None:
        """The runs as the new edges join them, each with its direction. None stands for the depot."""
        heads, tails = self.at(firsts).tolist(), self.at(lasts).tolist()
        entries = {node: (run, -1) for run, node in enumerate(tails)} | {x: (run, 1) for run, x in enumerate(heads)}
        demands = self.demands(firsts, lasts).tolist() if self.has_depot else [0] * len(heads)
        order: list[tuple[int | None, int]] = [] if self.has_depot else [(0, 1)]
        start, end = (DEPOT, DEPOT) if self.has_depot else (tails[0], heads[0])
        node, room, left = start, 0, len(heads) - len(order)
        while onward[node]:
            if self.has_depot and node == DEPOT:
                order.append((None, 1))
                room = self.graph.capacity
            entry = onward[node].pop()
            if not self.graph.directed:
                onward[entry].remove(node)
            if entry == end:
                node = start
                continue
            run, way = entries[entry]
            order.append((run, way))
            node, room, left = tails[run] if way > 0 else heads[run], room - demands[run], left - 1
            if room < 0:
                return None
        return None if left else order
