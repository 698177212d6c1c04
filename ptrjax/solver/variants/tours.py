"""Finishing a tour: fixed edges, a start and an open end all become one round trip."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.nets import Policy
from ptrjax.solver.local_search.annealing import Effort, Map
from ptrjax.solver.local_search.costs import as_costs
from ptrjax.solver.local_search.merging import merge_tours
from ptrjax.solver.local_search.tours import polish_tour, usual_rounds
from ptrjax.solver.variants.plain import Plain
from ptrjax.solver.views import Scene
from ptrjax.tasks import ATSP, Task
from ptrjax.tasks.tsp import Cities


class Tours(Plain[np.ndarray]):
    """An open path is a round trip through one more row, which is free to reach."""

    task, passes = "tsp", (5, 22)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.costs, self.chains = as_costs(problem), problem.chains()
        self.directed = self.costs.directed

    @classmethod
    def check_model(cls, problem: Problem, net: Policy, task: Task) -> None:
        # The window decoder sees only costs, so either kind of tour will do.
        if not (isinstance(task, ATSP) and net.reencodes):
            super().check_model(problem, net, task)

    @classmethod
    def instance(cls, problem: Problem, rows: np.ndarray, scene: Scene) -> Cities:
        return Cities(scene.points, scene.mask, scene.costs)

    @classmethod
    def load_polish(cls) -> None:
        cls(Problem.from_array(np.arange(16.0).reshape(8, 2))).polish([np.arange(8)] * 2, Effort(deadline=0))

    def candidates(self, paths: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Proposed round trips, made to obey the constraints."""
        paths = [*paths, *(path[::-1] for path in paths)] if self.directed or self.chains else paths
        return [self._with_chains(self._opened(path) if self.problem.open_path else path) for path in paths]

    def cost(self, tour: np.ndarray) -> float:
        return self.costs.length(tour)

    def polish(self, starts: Sequence[np.ndarray], effort: Effort, run: Map = map) -> np.ndarray:
        """Polishes each start, side by side if `run` is a pool's, and joins the best parts of the results."""
        fixed = [edge for chain in self.chains for edge in itertools.pairwise(chain)]
        lanes = effort._replace(rounds=usual_rounds(self.costs)).lanes(len(starts))
        tours = run(lambda tour, lane: polish_tour(self.costs, tour, lane, fixed), starts, lanes)
        return functools.reduce(functools.partial(merge_tours, self.costs), tours)

    def paths(self, tour: np.ndarray) -> list[np.ndarray]:
        """The one path of the answer, from its start."""
        problem = self.problem
        tour = np.roll(tour, -int(np.argmax(tour == (len(problem) if problem.open_path else problem.start or 0))))
        if not problem.open_path:
            return [tour]
        return [tour[:0:-1] if tour[-1] == problem.start else tour[1:]]

    def _opened(self, tour: np.ndarray) -> np.ndarray:
        start = self.problem.start
        before = self.costs.between(np.roll(tour, 1), tour) if start is None else tour == start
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
