"""Finishing a tour: fixed edges, a start and an open end all become one round trip through a cost matrix."""

import itertools
from collections.abc import Sequence

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.solver.local_search.annealing import Effort, is_dwarfed
from ptrjax.solver.local_search.tours import polish_tour

_KICKS_PER_NODE = 30


class Tours:
    """An open path is a round trip through one more row, which is free to reach."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.directed = problem, problem.is_directed()
        self.costs = np.pad(problem.costs(), (0, int(problem.open_path)))
        self.chains = problem.chains()

    def candidates(self, paths: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Proposed round trips, made to obey the constraints."""
        paths = [*paths, *(path[::-1] for path in paths)] if self.directed or self.chains else paths
        return [self._with_chains(self._opened(path) if self.problem.open_path else path) for path in paths]

    def cost(self, tour: np.ndarray) -> float:
        return float(self.costs[tour, np.roll(tour, -1)].sum())

    def polish(self, tour: np.ndarray, effort: Effort) -> np.ndarray:
        if is_dwarfed(self.costs[tour, np.roll(tour, -1)]):
            tour = polish_tour(self._searched_costs(tour), tour, Effort(rounds=0))
        return polish_tour(self._searched_costs(tour), tour, effort._replace(rounds=_KICKS_PER_NODE * len(tour)))

    def paths(self, tour: np.ndarray) -> list[np.ndarray]:
        """The one path of the answer, from its start."""
        problem = self.problem
        tour = np.roll(tour, -int(np.argmax(tour == (len(problem) if problem.open_path else problem.start or 0))))
        if not problem.open_path:
            return [tour]
        return [tour[:0:-1] if tour[-1] == problem.start else tour[1:]]

    def _searched_costs(self, tour: np.ndarray) -> np.ndarray:
        """Huge costs are capped, lest their rounding hide small gains, and each fixed edge gets a reward.

        The cap and the reward are both above the whole of `tour`, so no better tour has the one or forgoes the other.
        """
        ceiling = 2 * self.cost(tour) or 1
        costs = np.minimum(self.costs, ceiling)
        for source, target in (edge for chain in self.chains for edge in itertools.pairwise(chain)):
            costs[source, target] -= ceiling
            if not self.directed:
                costs[target, source] -= ceiling
        return costs

    def _opened(self, tour: np.ndarray) -> np.ndarray:
        start = self.problem.start
        before = self.costs[np.roll(tour, 1), tour] if start is None else tour == start
        return np.insert(tour, before.argmax(), len(tour))

    def _with_chains(self, tour: np.ndarray) -> np.ndarray:
        """A whole chain of fixed edges stands where the tour first meets one of its ends."""
        ends = {chain[0]: chain for chain in self.chains}
        if not self.directed:
            ends |= {chain[-1]: chain[::-1] for chain in self.chains}
        chained, stops = {node for chain in self.chains for node in chain}, []
        for node in tour.tolist():
            if node not in chained:
                stops.append(node)
            elif chain := ends.pop(node, None):
                stops += chain
                ends.pop(chain[-1], None)
        return np.array(stops)
