"""The network's plan for a day. It knows one depot and one kind of vehicle, so it gets the day in parts.

Each round gives every pending job to a kind of vehicle at its nearest depot. The network routes each kind's jobs, by
sectors if there are many. The fullest routes get the vehicles that there are, and the other jobs wait for the next.
"""

import collections
import time
import types
from typing import Any, NamedTuple

import numpy as np

from ptrjax.devices.memory import bucket
from ptrjax.formats.plane import in_plane
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.model import DayModel, Plan, Trip
from ptrjax.solver.planning.reasons import fits_alone
from ptrjax.solver.planning.repairing import trimmed
from ptrjax.solver.planning.shifts import ShiftStops, ShiftVRP
from ptrjax.solver.views import Model, propose_in_views, scene_from
from ptrjax.tasks import routing
from ptrjax.tasks.examples import padded

_MOST_JOBS = 103  # in a part
_MOST_ROUNDS = 5
_LOAD_TICKS = 2**29
_SLACK = 1 + 2e-6  # so that float32 does not refuse a stop whose limit is met exactly
_SHRINKING = 1.0


class _Part(NamedTuple):
    """Some jobs, by their indices, and the kind of vehicle that the network plans them for."""

    vehicle: int
    jobs: np.ndarray


def propose(network: Model, model: DayModel, deadline: float | None, seed: int, alone: bool) -> list[Plan]:
    """Its best plan, and then what one round gives in its other views.

    Their routes hold. They lack any jobs for which vehicles or time ran out, or that only a detour can reach.
    """
    facts, plan, others = model.facts, Plan(), list[Plan]()
    network = types.SimpleNamespace(net=network.net, params=network.params, task=ShiftVRP())
    points, fits = in_plane(facts.problem), fits_alone(facts)
    slots = bucket(min(len(facts.jobs), _MOST_JOBS) + 1)
    for _ in range(_MOST_ROUNDS):
        spare, served = _spare(model, plan), [row for trip in plan for row in trip.rows]
        if not (parts := _parts(facts, fits & ~np.isin(facts.firsts, served), list(spare), points)):
            break
        instances = [_instance(facts, part, points, slots) for part in parts]
        found = propose_in_views(network, instances, deadline, seed, alone, samples=alone)
        ranked = [_ranked(model, part, paths, spare.total()) for part, paths in zip(parts, found, strict=True) if paths]
        views = range(1 if plan or alone else max(map(len, ranked), default=1))
        longer, *rest = (_extended(model, plan, [x for each in ranked for x in each[k % len(each)]]) for k in views)
        is_stuck, plan, others = longer == plan, longer, others + rest
        if is_stuck or (deadline and not alone and time.monotonic() > deadline):
            break
        deadline = None if alone else deadline
    return [plan, *others]


def _spare(model: DayModel, plan: Plan) -> collections.Counter[int]:
    """The number of vehicles of each kind that the plan leaves unused."""
    counts = collections.Counter(dict(zip(model.kinds, model.counts, strict=True)))
    return counts - collections.Counter(trip.vehicle for trip in plan)


def _extended(model: DayModel, plan: Plan, trips: Plan) -> Plan:
    """The plan with as many of the routes as get a vehicle, the fullest first."""
    plan, spare = list(plan), _spare(model, plan)
    for trip in sorted(trips, key=lambda trip: (-model.facts.loads[list(trip.rows)].sum(), -len(trip.rows))):
        if assigned := _assigned(model, trip, spare):
            plan.append(assigned)
            spare[assigned.vehicle] -= 1
    return plan


def _parts(facts: Facts, fits: np.ndarray, kinds: list[int], points: np.ndarray) -> list[_Part]:
    if not kinds:
        return []
    fleet = facts.fleet
    kinds = sorted(kinds, key=lambda kind: (-fleet[kind].capacity, fleet[kind].fixed_cost))
    depots = np.array([fleet[kind].depot for kind in kinds])[:, None]
    trips = np.where(fits[kinds], facts.distances[depots, facts.firsts] + facts.distances[facts.lasts, depots], np.inf)
    chosen, parts = np.where(fits[kinds].any(0), np.take(kinds, trips.argmin(0)), -1), []
    for kind in sorted(set(chosen.tolist()) - {-1}):
        jobs = np.flatnonzero(chosen == kind)
        angles = np.arctan2(*(points[facts.firsts[jobs]] - points[fleet[kind].depot]).T)
        jobs, angles = jobs[angles.argsort(kind="stable")], np.sort(angles)
        jobs = np.roll(jobs, -np.diff(angles, prepend=angles[-1] - 2 * np.pi).argmax())  # from the widest gap
        parts += [_Part(kind, np.sort(sector)) for sector in np.array_split(jobs, -(-len(jobs) // _MOST_JOBS))]
    return parts


def _instance(facts: Facts, part: _Part, points: np.ndarray, slots: int) -> Any:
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
    scene = scene_from(points[first], costs, slots, _SHRINKING)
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


def _ranked(model: DayModel, part: _Part, paths: list[np.ndarray], num_vehicles: int) -> list[Plan]:
    """The network's paths as routes: first those with the fewest routes too many, and of those the cheapest."""
    jobs = [(), *(model.facts.jobs[job] for job in part.jobs)]
    plans = [
        [Trip(part.vehicle, tuple(row for item in route for row in jobs[item])) for route in routing.routes(path)]
        for path in paths
    ]

    def rank(plan: Plan) -> tuple[int, int]:
        return max(len(plan), num_vehicles), sum(model.cost(model.route(trip)) for trip in plan)

    return sorted(plans, key=rank)


def _assigned(model: DayModel, trip: Trip, spare: collections.Counter[int]) -> Trip | None:
    """The route with the cheapest vehicle that can drive it, and the smallest of those; or what its own can drive."""
    routes = {kind: model.route(trip._replace(vehicle=kind)) for kind in +spare}
    if able := [kind for kind, route in routes.items() if route.is_feasible()]:
        return trip._replace(vehicle=min(able, key=lambda x: (model.cost(routes[x]), model.facts.fleet[x].capacity)))
    return kept if spare[trip.vehicle] and (kept := trimmed(model, trip)).rows else None
