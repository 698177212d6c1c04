"""Joins a problem with its roads, its fleet and the options of a day."""

import dataclasses
import math

import numpy as np

from ptrjax.formats.clocks import to_time
from ptrjax.formats.day import ANY_DEPOT, Day, Vehicle, check_nodes
from ptrjax.formats.day_checks import check_timed
from ptrjax.formats.distances import DISTANCES
from ptrjax.formats.drafts import Draft
from ptrjax.formats.fleet_options import vehicles_of
from ptrjax.formats.fleets import read_fleet
from ptrjax.formats.matching import travel_times, with_roads
from ptrjax.formats.measures import KILOMETRES
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import Problem
from ptrjax.formats.roads import Roads
from ptrjax.formats.text import skipped
from ptrjax.formats.times import Times, bare_factor, may_not_be_minutes

OF_A_DAY = ("fleet", "speed", "vehicles", "max_duration", "max_distance")
_LIKELY_SPEEDS = (3, 150)  # km/h; the span is under 60, so that only one unit of time fits


def completed(draft: Draft, options: Options) -> Problem:
    """Returns the problem, with a `Day` if it needs one."""
    problem, durations = draft.problem, None
    if problem.prizes is not None and options.max_distance is not None:
        problem = dataclasses.replace(problem, budget=options.max_distance)
        options = dataclasses.replace(options, max_distance=None)
    if len(draft.depots) == 1:
        problem = dataclasses.replace(problem, start=draft.depots[0])
    has_more = draft.windows or draft.service or draft.pickups is not None or draft.pairs or len(draft.depots) > 1
    if is_day := has_more or problem.day or any(getattr(options, name) is not None for name in OF_A_DAY):
        check_nodes(len(problem))
    if options.matrix is not None:
        problem, durations = with_roads(problem, options)
    if is_day:
        problem = dataclasses.replace(problem, needs_capacity=options.fleet is None)
        return _simplest(problem, _day(draft._replace(problem=problem), durations, options), options)
    options.refuse("a problem without hours", "time_unit")
    if durations and not durations.is_cost:
        skipped(f"the travel times of {durations.place}, since there are no hours and no fleet")
    return problem


def _day(draft: Draft, durations: Roads | None, options: Options) -> Day:
    problem, own = draft.problem, draft.problem.day or Day()
    fleet = None if options.fleet is None else read_fleet(options.fleet, problem, options)
    travel, shift = durations and travel_times(durations), _shift(options.max_duration)
    given = (draft.windows, draft.service, fleet and fleet.hours, fleet and fleet.shifts, shift, travel)
    times = [each for each in given if each]
    # A speed in kilometres or miles is one an hour, whatever the other times are.
    is_minutes = any(each.has_unit for each in times) or bool(options.speed and problem.unit in KILOMETRES)
    is_minutes = is_minutes or options.time_unit is not None
    if is_minutes and own.has_hours:
        raise ValueError("the file's own times have no unit, so give other times, and any --speed, as bare numbers")
    factor = bare_factor(times, options.time_unit, is_minutes, lambda each: _is_doubtful(each, problem, durations))
    day = dataclasses.replace(
        own,
        fleet=vehicles_of(draft, fleet, factor, shift, options),
        windows=draft.windows.scaled(factor, blank=(0, np.inf)) if draft.windows else own.windows,
        service=draft.service.scaled(factor, blank=0) if draft.service else own.service,
        pickups=own.pickups if draft.pickups is None else draft.pickups,
        pairs=draft.pairs,
        durations=travel.scaled(factor) if travel else None,
        pace=_pace(problem, own, durations, options, is_minutes),
        clock=any(x.kind == "hours" and (x.is_clock or (options.time_unit == "h" and x.bare.size > 0)) for x in times),
        time_unit="min" if is_minutes else "",
    )
    if durations and durations.is_cost and any(vehicle.max_distance < math.inf for vehicle in day.fleet):
        raise ValueError("there is a longest route, but the matrix has only times. Add a --matrix of distances")
    check_timed(day, f"; or, to do without them, {draft.without_times}" if draft.without_times else "")
    return day


def _shift(given: float | str | None) -> Times | None:
    if given is None:
        return None
    try:
        time = to_time(str(given))
    except ValueError:
        time = None
    if time is None or time.date or not 0 < time.value < math.inf:
        raise ValueError(f"--max-duration must be a length of time such as 8:00, 8h or 480min, not {given!r}")
    return Times.of("shift", "--max-duration", [time])


def _is_doubtful(times: Times, problem: Problem, durations: Roads | None) -> bool:
    """Whether bare numbers, beside times that have a unit, may be other than minutes."""
    if times.kind == "hours" and durations and durations.measure.unit in ("s", "h"):
        return True
    distances = _kilometres(problem) if times.kind == "travel" else None
    if distances is not None and (moves := (times.values > 0) & (distances > 0)).any():
        slowest, fastest = _LIKELY_SPEEDS
        return not slowest <= 60 * np.median(distances[moves] / times.values[moves]) <= fastest
    return may_not_be_minutes(times)


def _kilometres(problem: Problem) -> np.ndarray | None:
    if problem.unit in KILOMETRES:
        return problem.costs() * KILOMETRES[problem.unit]
    points = problem.coordinates if problem.metric == "GREAT_CIRCLE" else None
    return None if points is None else DISTANCES["GREAT_CIRCLE"](points[:, None], points)


def _pace(problem: Problem, own: Day, durations: Roads | None, options: Options, is_minutes: bool) -> float | None:
    if durations:
        options.refuse(f"the travel times of {durations.place}", "speed")
        return None
    if options.speed is None:
        return own.pace
    if problem.unit == "m" and options.speed < 1000:
        raise Question(
            f"the distances are in metres, so a --speed of {options.speed:g} is that many metres an hour",
            f"For {options.speed:g} km/h, give --speed {1000 * options.speed:g}",
        )
    return (60 if is_minutes else 1) / options.speed


def _simplest(problem: Problem, day: Day, options: Options) -> Problem:
    """Leaves out a day that says no more than one capacity and the depot."""
    only = day.fleet[0] if len(day.fleet) == 1 else None
    is_plain = only and only == Vehicle(capacity=only.capacity, depot=only.depot) and only.capacity < math.inf
    has_more = day.is_timed or day.pickups is not None or day.pairs or options.capacity is not None
    if not only or not is_plain or has_more or problem.demands is None:
        return dataclasses.replace(problem, day=day)
    start = problem.start if only.depot == ANY_DEPOT else only.depot
    return dataclasses.replace(dataclasses.replace(problem, day=day), day=None, capacity=only.capacity, start=start)
