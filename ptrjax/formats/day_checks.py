"""Checks that a `Day` is well formed, and fits its problem."""

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING

from ptrjax.formats.day import ANY_DEPOT, MAX_DEPOTS, Day, Vehicle, check_stops
from ptrjax.formats.numerals import LARGEST
from ptrjax.formats.options import Question

if TYPE_CHECKING:
    from ptrjax.formats.problem import Problem

MAX_KINDS = 1000


def check_timed(day: Day, otherwise: str = "") -> None:
    if day.has_hours and not day.is_timed:
        raise Question(
            "there are hours or service times, but no travel times",
            f"Give a --speed, or the times with --matrix minutes=FILE{otherwise}",
        )


def check_day(problem: "Problem", day: Day) -> None:
    """Raises a ValueError that names the first fault."""
    if not isinstance(day, Day) or not all(isinstance(vehicle, Vehicle) for vehicle in day.fleet):
        raise ValueError("a problem's day must be a Day, and its fleet a list of Vehicle")
    if len(day.fleet) > MAX_KINDS:
        raise ValueError(f"a fleet may have at most {MAX_KINDS:,} kinds of vehicle")
    for number, vehicle in enumerate(day.fleet, start=1):
        if fault := vehicle_fault(vehicle, len(problem)):
            raise ValueError(f"vehicle {repr(vehicle.name) if vehicle.name else number} of the fleet: {fault}")
    if len(day.depots) > MAX_DEPOTS:
        raise ValueError(f"a day may have at most {MAX_DEPOTS} depots, and this one has {len(day.depots):,}")
    check_stops(len(problem) - (len(day.depots) or 1))
    if day.service is not None:
        problem.check_amounts(day.service, "service", "service time")
    if day.pickups is not None:
        problem.check_amounts(day.pickups, "pickups", "pickup")
        if problem.demands is not None and (both := (day.pickups > 0) & (problem.demands > 0)).any():
            raise ValueError(
                f"{problem.describe(int(both.argmax()))} has both a delivery and a pickup, but a route makes all its "
                "deliveries first. Give each a row of its own"
            )
    _check_times(problem, day)
    _check_pairs(problem, day)


def vehicle_fault(vehicle: Vehicle, size: int) -> str | None:
    """Says what is wrong with a kind of vehicle, in a problem of `size` nodes."""
    if vehicle.count is not None and not (isinstance(vehicle.count, Integral) and vehicle.count > 0):
        return f"its count must be a positive whole number, not {vehicle.count!r}"
    if not isinstance(vehicle.depot, Integral) or not ANY_DEPOT <= vehicle.depot < size:
        return f"its depot must be a row from 0 to {size - 1}, not {vehicle.depot!r}"
    for name in "capacity", "max_duration", "max_distance", "latest":
        if not (isinstance(value := getattr(vehicle, name), Real) and float(value) > 0):
            return f"its {name} must be a positive number, not {value!r}"
    for name in "earliest", "fixed_cost":
        if not (isinstance(value := getattr(vehicle, name), Real) and 0 <= float(value) <= LARGEST):
            return f"its {name} must be a number from 0 to 1e11, not {value!r}"
    if not isinstance(vehicle.name, str):
        return f"its name must be text, not {vehicle.name!r}"
    return "its hours end before they begin" if vehicle.latest < vehicle.earliest else None


def _check_times(problem: "Problem", day: Day) -> None:
    size = len(problem)
    for name, array, shape in ("windows", day.windows, (size, 2)), ("durations", day.durations, (size, size)):
        if array is not None and array.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}, got {array.shape}")
    if day.windows is not None:
        opens, closes = day.windows.T
        if (odd := ~((opens >= 0) & (opens <= LARGEST) & (opens <= closes))).any():
            node = problem.describe(int(odd.argmax()))
            raise ValueError(f"{node}: its window must open at 0 or later, and not close before it opens")
    if day.durations is not None:
        if (odd := ~((day.durations >= 0) & (day.durations <= LARGEST)).all(1)).any():
            raise ValueError(f"{problem.describe(int(odd.argmax()))}: its travel times must be from 0 to 1e11")
        if day.durations.diagonal().any():
            raise ValueError("the travel time from each node to itself must be 0")
    if day.pace is not None and not (day.durations is None and isinstance(day.pace, Real) and 0 < day.pace < math.inf):
        raise ValueError("the pace must be a positive number, and does not go together with durations")


def _check_pairs(problem: "Problem", day: Day) -> None:
    paired: set[int] = set()
    for pair in day.pairs:
        if len(pair) != 3 or not all(isinstance(row, Integral) and 0 <= row < len(problem) for row in pair[:2]):
            raise ValueError(f"a pair must be two rows from 0 to {len(problem) - 1} and a load, not {pair!r}")
        if not (isinstance(pair[2], Real) and 0 <= pair[2] < math.inf):
            raise ValueError(f"{problem.describe(pair[0])}: the load of its pair must be finite and not negative")
        for row in pair[:2]:
            if row in paired or any(loads is not None and loads[row] for loads in (problem.demands, day.pickups)):
                raise ValueError(
                    f"{problem.describe(row)} is in a pair, and has another load too. Give each a row of its own"
                )
            paired.add(row)
