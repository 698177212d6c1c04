"""The best plan that can be put together from the routes of many: a set partitioning problem, solved by HiGHS."""

import math
import time
from typing import Any

import numpy as np
import pyvrp
from scipy import optimize, sparse

from ptrjax.solver.planning.model import DayModel, Plan, Trip

_MOST_ROUTES = 3000  # in the linear relaxation
_MOST_NODES = 10  # of the branch and bound
_SCALE = 1000  # the cost of the best plan, as HiGHS sees it


class Pool:
    """Routes that hold, each with its cost and that of the cheapest plan that it was seen in."""

    def __init__(self, model: DayModel, margin: float) -> None:
        self.model, self._margin, self._least = model, margin, math.inf
        self.routes: dict[Any, tuple[float, int, Trip]] = {}

    def begin_run(self) -> None:
        self._least = math.inf

    def add(self, plan: pyvrp.Solution, cost: float) -> None:
        """Takes the routes of a plan whose cost is within the margin of the least in this run."""
        self._least = min(self._least, cost)
        if cost > self._least + self._margin:
            return
        if len(self.routes) > 6 * _MOST_ROUTES:  # a long search keeps only those that could still take part
            self.routes = dict(sorted(self.routes.items(), key=lambda item: item[1])[: 2 * _MOST_ROUTES])
        for route in plan.routes():
            # Reading a route's stops takes far longer than these, which all but always tell it from any other.
            key = route.distance(), route.duration(), route.vehicle_type(), route[1].idx
            if known := self.routes.get(key):
                if cost < known[0]:
                    self.routes[key] = cost, *known[1:]
            elif route.is_feasible():
                self.routes[key] = cost, self.model.cost(route), self.model.trip(route)


def recombine(
    model: DayModel, pools: list[Pool], best: pyvrp.Solution, width: int, deadline: float | None
) -> Plan | None:
    """A plan that is no dearer than `best`, if one is found among the `width` most promising routes.

    Without a deadline, only counts limit the work, so the answer repeats.
    """
    own = [(0.0, model.cost(x), model.trip(x)) for x in best.routes()]
    cheapest: dict[Any, tuple[int, Trip]] = {}
    for _, cost, trip in own + sorted(entry for pool in pools for entry in pool.routes.values()):
        key = trip.vehicle, frozenset(trip.rows)
        cheapest[key] = min(cheapest.get(key, (cost, trip)), (cost, trip))
        if len(cheapest) >= _MOST_ROUTES + len(own):
            break
    whole_costs, trips = zip(*cheapest.values(), strict=True)
    bound = sum(cost for _, cost, _ in own)
    costs = np.array(whole_costs) * (_SCALE / max(bound, 1))
    visits = _incidence([trip.rows for trip in trips], len(model.distances))[[job[0] for job in model.facts.jobs]]
    uses = _incidence([(model.kinds.index(trip.vehicle),) for trip in trips], len(model.kinds))
    counts = model.counts

    def limits() -> dict[str, Any]:
        return {} if deadline is None else {"time_limit": max(deadline - time.monotonic(), 1e-3)}

    relaxed = optimize.linprog(
        costs, uses, counts, visits, np.ones(visits.shape[0]), options=limits() | {"presolve": False}
    )
    if not relaxed.success or relaxed.fun > _SCALE - 1e-6:
        return None
    # A route whose reduced cost is above the gap is in no better plan.
    reduced = np.where(np.arange(len(trips)) < len(own), -1, relaxed.lower.marginals)
    kept = reduced.argsort(kind="stable")[: min(width + len(own), (reduced <= _SCALE - relaxed.fun).sum())]
    found = optimize.milp(
        costs[kept],
        integrality=1,
        bounds=(0, 1),
        constraints=[(visits[:, kept], 1, 1), (uses[:, kept], 0, counts)],
        options=limits() | {"node_limit": _MOST_NODES, "mip_rel_gap": 1e-5, "presolve": False},
    )
    return None if found.x is None else [trips[index] for index in kept[found.x > 0.5]]


def _incidence(columns: list[tuple[int, ...]], height: int) -> sparse.csc_array:
    rows, starts = np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    return sparse.csc_array((np.ones(len(rows)), rows, starts), shape=(height, len(columns)))
