"""The network's routes for parts of a day. It knows one depot and one kind of vehicle."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ptrjax.base import Params
from ptrjax.formats.plane import in_plane
from ptrjax.nets import Policy
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.model import DayModel, Plan, Trip
from ptrjax.solver.planning.shifts import ShiftStops, ShiftVRP
from ptrjax.solver.views import propose_in_views, scene_from
from ptrjax.tasks import Task, routing
from ptrjax.tasks.examples import padded

_LOAD_TICKS = 2**29
_SLACK = 1 + 2e-6  # so that float32 does not refuse a stop whose limit is met exactly


class Part(NamedTuple):
    """Some jobs, by their indices, and a kind of vehicle that could serve each of them alone.

    The network sees its costs `stretch` times as long as its points suggest.
    """

    vehicle: int
    jobs: np.ndarray
    stretch: float = 1.0


@dataclasses.dataclass
class Router:
    """A `vrp` network at work on one day."""

    net: Policy
    params: Params
    model: DayModel
    task: Task = dataclasses.field(default_factory=ShiftVRP)

    def __post_init__(self) -> None:
        self.points = in_plane(self.model.facts.problem)

    def plans(self, parts: list[Part], slots: int, deadline: float | None, num_vehicles: int) -> list[list[Plan]]:
        """For each part, its routes in each view: first those with the fewest routes too many, and then the cheapest.

        Past the deadline, a part may get none.
        """
        model = self.model
        instances = [_instance(model.facts, part, self.points, slots) for part in parts]
        found = propose_in_views(self, instances, deadline, seed=0, alone=False, samples=False)

        def as_plan(part: Part, path: np.ndarray) -> Plan:
            jobs = [(), *(model.facts.jobs[job] for job in part.jobs)]
            return [
                Trip(part.vehicle, tuple(x for item in route for x in jobs[item])) for route in routing.routes(path)
            ]

        def rank(plan: Plan) -> tuple[int, int]:
            return max(len(plan), num_vehicles), model.plan_cost(plan)

        return [sorted((as_plan(part, x) for x in paths), key=rank) for part, paths in zip(parts, found, strict=True)]


def _instance(facts: Facts, part: Part, points: np.ndarray, slots: int) -> Any:
    """A pair is one stop, which is entered at its pickup and left at its delivery."""
    vehicle = facts.fleet[part.vehicle]
    first, last = (np.append(vehicle.depot, rows[part.jobs]) for rows in (facts.firsts, facts.lasts))
    inner = (facts.service[first] + facts.durations[first, last]) * (first != last)
    closes = np.minimum(facts.closes[first], facts.closes[last] - inner)
    opens = np.minimum(np.maximum(facts.opens[first], facts.opens[last] - inner), closes)
    service = np.maximum(inner, facts.opens[last] - closes) + facts.service[last]
    closes[0] = vehicle.latest
    windows = np.maximum(np.column_stack([opens, closes]) - vehicle.earliest, 0)
    windows[0, 0], shift = 0, vehicle.max_duration
    if not windows[:, 0].any():  # with no reason to leave late, a shift is a closing hour, which the network can see
        windows[0, 1] = min(windows[0, 1], shift)
    windows[:, 1] = np.minimum(windows[:, 1], windows[0, 1])

    # It has one matrix for both lengths and times. If they differ, it keeps the times exactly and the range roughly.
    lengths, times = (x[last[:, None], first] for x in (facts.distances, facts.durations))
    is_timed = min(windows[:, 1].min(), shift) < np.inf
    costs = np.where(np.eye(len(first)), 0, times if is_timed else lengths)
    if facts.is_open:
        costs[:, 0] = costs[0]
    scene = scene_from(points[first], costs, slots, part.stretch)
    ways_there = costs[0] + costs[:, 0] * (not facts.is_open)
    pace = ways_there.sum() / ((lengths[0] + lengths[:, 0]).sum() or 1) or 1
    limit = max(vehicle.max_distance * pace, ways_there.max())
    unit, slack = scene.scale * is_timed, _SLACK * scene.scale
    windows = np.column_stack([windows[:, 0] * unit, windows[:, 1] * slack])

    capacity = min(vehicle.capacity, 2 * facts.loads.sum()) or 1
    demands, pickups = (
        padded(np.floor(x[first] / capacity * _LOAD_TICKS).astype(np.int32), slots)
        for x in (facts.deliveries, facts.pickups)
    )
    return ShiftStops(  # type: ignore[call-arg]
        points=scene.points,
        mask=scene.mask,
        demands=demands,
        pickups=pickups,
        capacity=np.int32(_LOAD_TICKS),
        windows=padded(windows, slots),
        service=padded(service * unit, slots),
        limit=np.float32(limit * slack),
        is_open=np.bool_(facts.is_open),
        costs=scene.costs,
        unit=None,
        shift=np.float32(shift * slack + 1e-6 * windows[:, 0].max()),
    )
