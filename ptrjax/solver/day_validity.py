"""The check of a day's plan, in the user's own units. It shares no code with the polish, the rules or the timetable."""

import collections
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.problem import Problem

ROUNDING = 1 + 1e-11  # of a sum of floats, in which 0.1 + 0.2 is above 0.3


def day_fault(problem: Problem, day: Day, routes: Sequence[Sequence[int]], vehicles: Sequence[int]) -> str | None:
    """What is wrong with routes that visit each stop once."""
    if len(vehicles) != len(routes) or not set(vehicles) <= set(range(len(day.fleet))):
        return "each route needs the index of a vehicle in the fleet"
    for kind, used in collections.Counter(vehicles).items():
        if used > (day.fleet[kind].count or used):
            return f"it uses {used} vehicles of a kind of which there are {day.fleet[kind].count}"
    places = {row: (number, place) for number, route in enumerate(routes) for place, row in enumerate(route)}
    for pickup, delivery, _ in day.pairs:
        if places[pickup][0] != places[delivery][0] or places[pickup] > places[delivery]:
            return f"{problem.describe(delivery)} does not follow its pickup on one route"
    for number, (route, kind) in enumerate(zip(routes, vehicles, strict=True), start=1):
        vehicle = day.fleet[kind]
        trip = np.array([vehicle.depot, *route] + [vehicle.depot] * (not problem.open_path))
        if math.fsum(problem.between(trip[:-1], trip[1:])) > vehicle.max_distance * ROUNDING:
            return f"route {number} is too long"
        if reason := _load_fault(problem, day, route, vehicle) or _time_fault(problem, day, trip, vehicle):
            return f"route {number} {reason}"
    return None


def _load_fault(problem: Problem, day: Day, route: Sequence[int], vehicle: Vehicle) -> str | None:
    drops, takes = (
        [Fraction(0 if loads is None else str(loads[row])) for row in route] for loads in (problem.demands, day.pickups)
    )
    if any(drop and taken for drop, taken in zip(drops[1:], itertools.accumulate(takes), strict=False)):
        return "makes a delivery after a pickup"
    paired = {row: sign * load for *rows, load in day.pairs for row, sign in zip(rows, (1, -1), strict=True)}
    changes = (take - drop + Fraction(str(paired.get(row, 0))) for row, take, drop in zip(route, takes, drops))  # noqa: B905
    peak = max(itertools.accumulate(changes, initial=sum(drops)))
    return "is over the capacity" if vehicle.capacity < math.inf and peak > Fraction(str(vehicle.capacity)) else None


def _time_fault(problem: Problem, day: Day, trip: np.ndarray, vehicle: Vehicle) -> str | None:
    windows = [(0, math.inf)] * len(trip) if day.windows is None else day.windows[trip].tolist()
    service = [0] * len(trip) if day.service is None else day.service[trip].tolist()
    legs = [0, *problem.travel_times(trip[:-1], trip[1:]).tolist()]
    clock, busy, latest_leaving = vehicle.earliest, 0.0, math.inf
    for row, leg, (opens, closes), takes in zip(trip.tolist(), legs, windows, service, strict=True):
        if (clock := max(clock + leg, opens)) > closes * ROUNDING:
            return f"comes too late to {problem.describe(row)}"
        latest_leaving = min(latest_leaving, closes - busy - leg)
        clock, busy = clock + takes, busy + leg + takes
    if clock > vehicle.latest * ROUNDING:
        return "ends after its vehicle's hours"
    # Leaving at t, it ends at the later of t + busy and `clock`.
    shift = max(busy, clock - latest_leaving)
    return "takes longer than a shift" if shift > vehicle.max_duration + (ROUNDING - 1) * clock else None
