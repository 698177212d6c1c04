"""Making a plan hold: by insertion, and failing that by search. What is then left out is the user's to know."""

import functools

import numpy as np
import pyvrp
from pyvrp import search

from ptrjax.solver.local_search.annealing import Cooling, Effort, Map
from ptrjax.solver.planning.facts import Job
from ptrjax.solver.planning.lanes import Lane, evaluator, first_prices, highest_prices, local_search, mean_leg
from ptrjax.solver.planning.model import DayModel, Plan, Trip
from ptrjax.solver.planning.reasons import NoPlan

_PLACES = 60  # a stop is inserted beside one of this many neighbours, or on a new route
_SHARES = 0.35, 0.65  # of the effort: with every stop in the plan; with stops that may be left out


def trimmed(model: DayModel, trip: Trip) -> Trip:
    """The route without the jobs that break a limit, where earlier ones come first. It may be empty."""
    if model.route(trip).is_feasible():
        return trip
    kept: set[int] = set()
    for job in filter(None, map(model.facts.job_at.get, trip.rows)):
        rows = tuple(row for row in trip.rows if row in kept or row in job)
        if model.route(Trip(trip.vehicle, rows)).is_feasible():
            kept.update(job)
    return Trip(trip.vehicle, tuple(row for row in trip.rows if row in kept))


def completed(model: DayModel, plan: Plan) -> pyvrp.Solution:
    """The plan with each missing job where it costs least. Where none has room, the result breaks a limit."""
    if (solution := model.solution(plan)).is_complete():
        return solution
    neighbours = search.compute_neighbours(model.data, search.NeighbourhoodParams(num_neighbours=_PLACES))
    insert = local_search(model.data, neighbours, seed=0, operators=[])
    return insert(solution, evaluator(highest_prices(model.data)), exhaustive=True)


def rescued(model: DayModel, start: pyvrp.Solution, effort: Effort, count: int, run: Map) -> Plan:
    """A plan that holds, and that serves as many stops as `count` lanes can manage. They stop once it serves all."""
    neighbours, leg = model.neighbours, mean_leg(model, start)
    prize = 4 * model.longest_road + 2 * max(kind.fixed_cost for kind in model.data.vehicle_types())
    plan = holding_part(model, start)

    def attempt(data: pyvrp.ProblemData, first: pyvrp.Solution, worth: float, part: Effort) -> Lane:
        lane = Lane(data, neighbours, first_prices(data, start, worth), part.seed)
        lane.run(first, part, Cooling(2 * leg, leg / 4), lambda *_: bool(lane.best and not lane.best.unplanned()))
        return lane

    for index, stage in enumerate(effort.stages(_SHARES)):
        data = model.with_prizes(np.full(len(model.distances), prize)) if index else model.data
        first, worth = (model.solution(plan, data), 10 * prize) if index else (start, 3 * leg)
        lanes = run(functools.partial(attempt, data, first, worth), stage.lanes(count))
        if found := [lane.best for lane in sorted(lanes, key=lambda lane: lane.best_cost) if lane.best]:
            return model.plan(min(found, key=lambda best: len(best.unplanned())))
    return plan


def holding_part(model: DayModel, solution: pyvrp.Solution) -> Plan:
    """What is left of a plan once each route is trimmed."""
    return [kept for trip in model.plan(solution) if (kept := trimmed(model, trip)).rows]


def left_out(model: DayModel, plan: Plan, verdict: str, remedy: str) -> NoPlan:
    """The error that names each job that the plan lacks, with the limit that it breaks where it fits best."""
    served, reasons = {row for trip in plan for row in trip.rows}, dict[Job, str]()
    for route in completed(model, plan).routes():
        rows = np.array(model.trip(route).rows)
        is_barred = route.distance() >= model.forbidden and route.has_excess_distance()
        is_missing = is_barred and model.facts.problem.no_road is not None
        broken = {
            "no room": route.has_excess_load(),
            "no time": route.has_time_warp(),
            "no road": is_missing,
            "no place before the pickups": is_barred and not is_missing and model.facts.pickups.any(),
            "no range": route.has_excess_distance() and not is_barred,
        }
        reason = " and ".join(name for name, is_broken in broken.items() if is_broken) or "no place"
        jobs = (model.facts.job_at.get(row) for row in rows.tolist() if row not in served)
        reasons |= {job: f"the nearest routes have {reason} left" for job in jobs if job}
    return NoPlan.of(model.facts.problem, dict(sorted(reasons.items())), verdict, remedy)
