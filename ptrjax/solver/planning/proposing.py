"""The network's plan for a whole day.

Each round gives every pending job to a kind of vehicle at its nearest depot. The network routes each kind's jobs, by
sectors if there are many. The fullest routes get the vehicles that there are, and the other jobs wait for the next.
Where no polish follows, the network then routes the jobs of neighbouring routes again, and keeps what is cheaper.
"""

import contextlib
import itertools
import time
from collections.abc import Iterator

import numpy as np

from ptrjax.devices.memory import bucket
from ptrjax.progress import Progress
from ptrjax.solver.planning.assigning import extended, spare_vehicles
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.model import Plan
from ptrjax.solver.planning.parts import Part, Router
from ptrjax.solver.planning.reasons import fits_alone

_MOST_JOBS, _PIECE_JOBS = 103, 55  # in a part of the first plan, and in one that is routed again
_MOST_ROUNDS = 5
_MOST_PASSES, _MOST_JOBS_AGAIN = 50, 30_000
_STRETCHES = 0.8, 1.8


def first_plans(router: Router, deadline: float | None) -> list[Plan]:
    """The best plan, and then what one round gives in the other views.

    Their routes hold. They lack any jobs for which vehicles or time ran out, or that only a detour can reach.
    """
    model, facts, plan, others = router.model, router.model.facts, Plan(), list[Plan]()
    fits, slots = fits_alone(facts), bucket(min(len(facts.jobs), _MOST_JOBS) + 1)
    for _ in range(_MOST_ROUNDS):
        spare, served = spare_vehicles(model, plan), [row for trip in plan for row in trip.rows]
        if not (parts := _parts(facts, fits & ~np.isin(facts.firsts, served), list(spare), router.points)):
            break
        ranked = list(filter(None, router.plans(parts, slots, deadline, spare.total())))
        views = range(1 if plan else max(map(len, ranked), default=1))
        longer, *rest = (extended(model, plan, [x for each in ranked for x in each[k % len(each)]]) for k in views)
        is_stuck, plan, others = longer == plan, longer, others + rest
        if is_stuck or (deadline and time.monotonic() > deadline):
            break
    return [plan, *others]


def routed_again(router: Router, plan: Plan, deadline: float | None, seed: int) -> Plan:
    """A plan of the same jobs that is no dearer. It makes a fixed number of passes, or goes on until the deadline."""
    model, facts, random = router.model, router.model.facts, np.random.default_rng(seed)
    fits, slots = fits_alone(facts), bucket(min(len(facts.jobs), _PIECE_JOBS) + 1)
    passes = min(len(facts.jobs), _MOST_PASSES, _MOST_JOBS_AGAIN // max(len(facts.jobs), 1))
    with contextlib.closing(Progress("Decoding", passes)) as progress:
        for _ in itertools.count() if deadline else range(passes):
            if not plan or (deadline and time.monotonic() > deadline):
                break
            pieces = list(_pieces(router, plan, fits, random))
            found = router.plans([part for part, _ in pieces], slots, deadline, sum(model.counts)) if pieces else []
            for (_, old), views in zip(pieces, found, strict=True):
                rest = [trip for trip in plan if trip not in old]
                new = extended(model, rest, views[0] if views else [])[len(rest) :]
                if _size(new) == _size(old) and model.plan_cost(new) < model.plan_cost(old):
                    plan = rest + new
            progress.advance(0 if deadline else 1)
    return plan


def _size(plan: Plan) -> int:
    return sum(len(trip.rows) for trip in plan)


def _pieces(router: Router, plan: Plan, fits: np.ndarray, random: np.random.Generator) -> Iterator[tuple[Part, Plan]]:
    """Random groups of neighbouring routes, each as a part for the vehicle of its first."""
    jobs = [np.flatnonzero(np.isin(router.model.facts.firsts, trip.rows)) for trip in plan]
    # A route is near another by one of its stops, chosen afresh each time, so that the groups vary.
    places = router.points[[random.choice(trip.rows) for trip in plan]]
    pending = random.permutation(len(plan)).tolist()
    while pending:
        first, group, room = pending[0], list[int](), _PIECE_JOBS
        distances = np.linalg.norm(places[pending] - places[first], axis=1)
        for index in np.take(pending, distances.argsort(kind="stable")).tolist():
            if len(jobs[index]) <= room and fits[plan[first].vehicle, jobs[index]].all():
                group, room = [*group, index], room - len(jobs[index])
            elif group:
                break
        pending = [index for index in pending[1:] if index not in group]
        if group:
            part = Part(plan[first].vehicle, np.concatenate([jobs[x] for x in group]), random.uniform(*_STRETCHES))
            yield part, [plan[index] for index in group]


def _parts(facts: Facts, fits: np.ndarray, kinds: list[int], points: np.ndarray) -> list[Part]:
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
        parts += [Part(kind, np.sort(sector)) for sector in np.array_split(jobs, -(-len(jobs) // _MOST_JOBS))]
    return parts
