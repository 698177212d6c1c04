"""Finishing vehicle routes. Inside, the depot is row 0."""

from collections.abc import Sequence

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.solver.loads import whole_loads
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.local_search.routes import polish_routes
from ptrjax.solver.local_search.tours import polish_tour
from ptrjax.tasks import cvrp

_ROUNDS_PER_NODE = 1200
_MOST_ROUNDS = 400_000


class Routes:
    """Open routes are those with a free way back."""

    def __init__(self, problem: Problem) -> None:
        self.rows = problem.rows_from_start()
        self.costs = problem.costs(self.rows)
        if problem.open_path:
            self.costs[:, cvrp.DEPOT] = 0
        demands, self.capacity = whole_loads(problem)
        self.demands = demands[self.rows]

    def candidates(self, paths: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """Proposed paths as routes, each in its cheaper direction."""
        inside = self.rows.argsort()
        return [
            [np.array(min(route, route[::-1], key=self._length)) for route in cvrp.routes(inside[path])]
            for path in paths
        ]

    def cost(self, routes: Sequence[np.ndarray]) -> float:
        return sum(map(self._length, routes))

    def polish(self, routes: list[np.ndarray], effort: Effort) -> list[np.ndarray]:
        if not routes:
            return routes
        effort = effort._replace(rounds=min(_ROUNDS_PER_NODE * len(self.rows), _MOST_ROUNDS))
        routes = list(map(self._reordered, routes))
        costs = np.minimum(self.costs, 2 * self.cost(routes) or 1)  # the rounding of huge costs would hide small gains
        return list(map(self._reordered, polish_routes(costs, self.demands, self.capacity, routes, effort)))

    def paths(self, routes: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self.rows[route] for route in routes]

    def _length(self, route: Sequence[int] | np.ndarray) -> float:
        return float(self.costs[[cvrp.DEPOT, *route], [*route, cvrp.DEPOT]].sum())

    def _reordered(self, route: np.ndarray) -> np.ndarray:
        stops = np.append(cvrp.DEPOT, route)
        costs = np.minimum(self.costs[np.ix_(stops, stops)], 2 * self._length(route) or 1)
        order = polish_tour(costs, np.arange(len(stops)), Effort(rounds=0))
        return stops[np.roll(order, -order.argmin())[1:]]
