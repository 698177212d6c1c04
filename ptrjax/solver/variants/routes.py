"""Finishing vehicle routes. Inside, the depot is row 0."""

from collections.abc import Sequence

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.solver.loads import whole_loads
from ptrjax.solver.local_search.annealing import Effort, Map, is_dwarfed
from ptrjax.solver.local_search.breeding import breed
from ptrjax.solver.local_search.costs import as_costs
from ptrjax.solver.local_search.regions import improve_by_regions
from ptrjax.solver.local_search.routes import legs_of, new_fleet, usual_rounds
from ptrjax.solver.local_search.tours import polish_tour
from ptrjax.solver.variants.plain import Plain
from ptrjax.solver.variants.tours import Tours
from ptrjax.solver.views import Scene
from ptrjax.tasks import Graph, cvrp
from ptrjax.tasks.examples import padded

_SHARED_FROM = 300  # nodes. Below, lanes do better to breed than to share the routes out.
_LONG_ROUTE = 30  # customers. The order of fewer is found by moving strings.


class Routes(Plain[list[np.ndarray]]):
    """Open routes are those with a free way back."""

    task, passes = "cvrp", (30, 110)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.rows, self.is_open = problem.rows_from_start(), problem.open_path
        self.costs = as_costs(problem).among(self.rows)
        demands, self.capacity = whole_loads(problem)
        self.demands = demands[self.rows]

    @classmethod
    def instance(cls, problem: Problem, rows: np.ndarray, scene: Scene) -> cvrp.Deliveries:
        demands, capacity = whole_loads(problem)
        loads = padded(demands[rows], len(scene.mask)), np.int32(capacity)
        return cvrp.Deliveries(scene.points, scene.mask, *loads, scene.costs)  # type: ignore[arg-type]

    @classmethod
    def graph(cls, problem: Problem, rows: np.ndarray) -> Graph:
        demands, capacity = whole_loads(problem)
        return super().graph(problem, rows)._replace(demands=demands[rows], capacity=capacity)

    @classmethod
    def load_polish(cls) -> None:
        problem = Problem.from_array(np.arange(16.0).reshape(8, 2), demands=np.arange(8)).stated(capacity=30)
        cls(problem).polish([[np.arange(1, 8)]], Effort(deadline=0))
        Tours.load_polish()

    def candidates(self, paths: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """Proposed paths as routes, each in its cheaper direction."""
        inside = self.rows.argsort()
        return [self._turned([np.array(route) for route in cvrp.routes(inside[path])]) for path in paths]

    def cost(self, routes: Sequence[np.ndarray]) -> float:
        return float(legs_of(self.costs, routes, self.is_open).sum())

    def polish(self, starts: Sequence[list[np.ndarray]], effort: Effort, run: Map = map) -> list[np.ndarray]:
        """Each start, the best first, gives a lane. Lanes run side by side if `run` is a pool's."""
        if not starts[0]:
            return []
        lanes, effort = len(starts), effort._replace(rounds=usual_rounds(self.costs))
        is_shared = len(self.rows) >= _SHARED_FROM and len(starts[0]) >= 5 * lanes
        starts = [list(run(self._reordered, routes)) for routes in (starts[:1] if is_shared else starts)]
        fleet = new_fleet(self.costs, self.demands, self.capacity, max(starts, key=self.cost), self.is_open)
        routes = (
            improve_by_regions(fleet, starts[0], effort, lanes, run) if is_shared else breed(fleet, starts, effort, run)
        )
        return list(run(self._reordered, routes))

    def paths(self, routes: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self.rows[route] for route in routes]

    def _turned(self, routes: list[np.ndarray]) -> list[np.ndarray]:
        if not routes or not (self.is_open or self.costs.directed):
            return routes
        turned, firsts = [route[::-1] for route in routes], np.cumsum([0, *(len(route) + 1 for route in routes[:-1])])
        forwards, backwards = (np.add.reduceat(legs_of(self.costs, x, self.is_open), firsts) for x in (routes, turned))
        return [(turned if is_cheaper else routes)[index] for index, is_cheaper in enumerate(backwards < forwards)]

    def _reordered(self, route: np.ndarray) -> np.ndarray:
        """A long route, or one with a missing road, polished as a tour."""
        stops = np.append(cvrp.DEPOT, route)
        if len(route) < _LONG_ROUTE and (len(self.costs.points) or not is_dwarfed(self.costs.around(stops))):
            return route
        gap = len(stops)  # the free row that closes an open path
        tour, fixed = np.arange(gap + self.is_open), [(gap, 0)] if self.is_open else []
        tour = polish_tour(self.costs.among(stops), tour, Effort(rounds=len(route)), fixed)
        tour = np.roll(tour, -tour.argmin())[1:]
        tour = tour[::-1] if tour[0] == gap else tour
        return stops[tour[tour != gap]]
