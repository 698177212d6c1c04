"""A day as PyVRP's data, and plans to and from its solutions."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyvrp
from pyvrp import search

from ptrjax.solver.loads import whole_amounts
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.units import UNLIMITED, Ruler, binding, shortest_ways

# With 2,000 stops, these keep every sum far below the 2**63 of PyVRP's integers.
_LENGTH_TICKS, _TIME_TICKS = 1e8, 1e11
_TIME_FACTOR = 36  # so that seconds are exact, where times are minutes or hours
_NEIGHBOURS = 20
_DWARFING = 100  # a road this many times as long as the way to the farthest stop is as good as missing
_DEAREST_VEHICLE = 1e5  # times the longest road, before lengths are measured more coarsely


class Trip(NamedTuple):
    """A route: its vehicle's index in the fleet, and its stops' rows."""

    vehicle: int
    rows: tuple[int, ...]


Plan = list[Trip]


class DayModel:
    """PyVRP's locations are the problem's rows, its clients the single stops, and its shipments the pairs.

    Attributes:
        kinds: the index in the fleet of each of PyVRP's vehicle types.
        counts: how many there are of each, but no more than there are jobs.
        distances: [N, N], as PyVRP has them.
        forbidden: the length of an arc that no route may take. It is above every vehicle's range.
        data: the problem in which every stop must be served.
    """

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.kinds = [index for index, vehicle in enumerate(facts.fleet) if facts.can_leave(vehicle)]
        most = max(len(facts.jobs), 1)
        self.counts = [min(facts.fleet[kind].count or most, most) for kind in self.kinds]
        self._lengths, self._times = _length_ruler(facts), _time_ruler(facts)
        self._loads, self._capacities = whole_amounts(facts.loads, [vehicle.capacity for vehicle in facts.fleet])
        self._ranges = self._lengths.down([vehicle.max_distance for vehicle in facts.fleet])
        self.distances, barred = self._lengths.up(facts.distances), _barred(facts)
        longest = int(self.distances.max(1, initial=0, where=~barred).sum())
        self.forbidden = 2 * min(longest, int(self._ranges.max())) + 1
        if barred.any():
            self.distances[barred], self._ranges = self.forbidden, np.minimum(self._ranges, longest)
        self.data = pyvrp.ProblemData(
            locations=[pyvrp.Location(0, 0)] * len(self.distances),
            depots=[pyvrp.Depot(row) for row in facts.depots],
            vehicle_types=list(map(self._vehicle_type, self.kinds, self.counts)),
            distance_matrices=[self.distances],
            duration_matrices=[self._times.up(facts.durations) if self._times else np.zeros_like(self.distances)],
            **self._jobs(None),
        )
        kinds = pyvrp.ActivityType
        self._activities = {row: pyvrp.Activity(kinds.CLIENT, index) for index, row in enumerate(facts.singles)}
        for index, pair in enumerate(facts.pairs):
            ends = pyvrp.Activity(kinds.PICKUP, index), pyvrp.Activity(kinds.DELIVERY, index)
            self._activities.update(zip(pair, ends, strict=True))
        self._rows = {activity: row for row, activity in self._activities.items()}

    def with_prizes(self, prizes: np.ndarray) -> pyvrp.ProblemData:
        """The problem in which a stop may be left out, at the cost of its prize. A pair has its pickup's."""
        return self.data.replace(**self._jobs(prizes.astype(np.int64).tolist()))

    @functools.cached_property
    def longest_road(self) -> int:
        return int(self.distances.max(initial=1, where=self.distances != self.forbidden))

    @functools.cached_property
    def neighbours(self) -> dict[pyvrp.Activity, list[pyvrp.Activity]]:
        return search.compute_neighbours(self.data, search.NeighbourhoodParams(num_neighbours=_NEIGHBOURS))

    @staticmethod
    def cost(driven: pyvrp.Route | pyvrp.Solution) -> int:
        return driven.distance() + driven.fixed_vehicle_cost()

    def plan_cost(self, plan: Plan) -> int:
        return sum(self.cost(self.route(trip)) for trip in plan)

    def route(self, trip: Trip) -> pyvrp.Route:
        activities = [self._activities[row] for row in trip.rows]
        return pyvrp.Route(self.data, activities, self.kinds.index(trip.vehicle))

    def solution(self, plan: Plan, data: pyvrp.ProblemData | None = None) -> pyvrp.Solution:
        data = data or self.data
        return pyvrp.Solution(
            data,
            [pyvrp.Route(data, [self._activities[x] for x in rows], self.kinds.index(kind)) for kind, rows in plan],
        )

    def trip(self, route: pyvrp.Route) -> Trip:
        stops = route.schedule()[1:-1]
        return Trip(self.kinds[route.vehicle_type()], tuple(self._rows[stop] for stop in stops))

    def plan(self, solution: pyvrp.Solution) -> Plan:
        return sorted(map(self.trip, solution.routes()))

    def _jobs(self, prizes: Sequence[int] | None) -> dict[str, Any]:
        facts, size = self.facts, len(self.distances)
        hours = [(0, 0, UNLIMITED)] * size
        if self._times:
            opens, closes = self._times.up(facts.opens), self._times.down(facts.closes)
            # A window of one instant may lie between two ticks. Service then starts a tick early, and lasts one more.
            service = self._times.up(facts.service) + (opens > closes)
            hours = np.column_stack([service, np.minimum(opens, closes), closes]).tolist()

        def load(row: int, amounts: np.ndarray) -> list[int]:
            return [self._loads[row] if amounts[row] else 0] if self._capacities else []

        def worth(row: int) -> tuple[int, bool]:
            return (0, True) if prizes is None else (prizes[row], False)

        clients = [
            pyvrp.Client(row, load(row, facts.deliveries), load(row, facts.pickups), *hours[row], 0, *worth(row))
            for row in facts.singles
        ]

        def shipment(first: int, last: int) -> pyvrp.Shipment:
            ends = [hours[row][part] for row in (first, last) for part in (1, 2, 0)]  # opens, closes, service
            arguments: list[Any] = [first, last, *ends, load(first, facts.carried), *worth(first)]
            return pyvrp.Shipment(*arguments)

        return {"clients": clients, "shipments": [shipment(*pair) for pair in facts.pairs]}

    def _vehicle_type(self, kind: int, count: int) -> pyvrp.VehicleType:
        facts, vehicle = self.facts, self.facts.fleet[kind]
        depot, hours = facts.depots.index(vehicle.depot), {}
        if self._times:
            limits = vehicle.latest, min(vehicle.latest, facts.closes[vehicle.depot]), vehicle.max_duration
            end, last_start, shift = self._times.down(limits).tolist()
            start = min(int(self._times.up(vehicle.earliest)), last_start)
            hours = {"tw_early": start, "tw_late": end, "start_late": last_start, "shift_duration": shift}
        return pyvrp.VehicleType(
            count,
            self._capacities[kind : kind + 1],
            start_depot=depot,
            end_depot=depot,
            fixed_cost=round(vehicle.fixed_cost * self._lengths.scale),
            max_distance=int(self._ranges[kind]),
            **hours,
        )


def _barred(facts: Facts) -> np.ndarray:
    """Missing roads, and arcs from a pickup to a stop that a delivery may follow: PyVRP has no order for backhauls."""
    is_early = (facts.pickups == 0) & (facts.opens <= facts.closes.max(initial=-1, where=facts.deliveries > 0))
    is_early[facts.depots] = False
    return (facts.distances == np.inf) | np.outer(facts.pickups > 0, is_early)


def _length_ruler(facts: Facts) -> Ruler:
    costs, fleet = facts.distances, facts.fleet
    farthest = costs.max(1, initial=0, where=costs < np.inf)
    # A huge cost that stands for a missing road must not decide the scale.
    reach = shortest_ways(costs, facts.depots)
    top = min(farthest.max(), _DWARFING * reach.max(initial=0, where=reach < np.inf) or math.inf)
    limit = binding([vehicle.max_distance for vehicle in fleet], farthest.sum())
    road = max(top, min(limit, farthest.max()), max(vehicle.fixed_cost for vehicle in fleet) / _DEAREST_VEHICLE)
    return Ruler.up_to(road, _LENGTH_TICKS)._replace(top=max(road, limit) or 1.0)


def _time_ruler(facts: Facts) -> Ruler | None:
    """None if no limit on time can be reached."""
    limits = np.append(facts.closes, [(vehicle.latest, vehicle.max_duration) for vehicle in facts.fleet])
    if limits.min() == np.inf:
        return None
    times, latest_start = facts.durations, max(facts.opens.max(), *(vehicle.earliest for vehicle in facts.fleet))
    most = latest_start + facts.service.sum() + times.max(1, initial=0, where=times < np.inf).sum()
    return Ruler.up_to(max(latest_start, binding(limits, most)), _TIME_TICKS, _TIME_FACTOR)
