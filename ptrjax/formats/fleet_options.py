"""Combines a fleet with the options that limit vehicles, and with the depots that the stops mark."""

import dataclasses
import math
from typing import Any

from ptrjax.formats.day import ANY_DEPOT, Day, Vehicle
from ptrjax.formats.depots import called_depot
from ptrjax.formats.drafts import Draft
from ptrjax.formats.fleets import Fleet
from ptrjax.formats.options import Options, flag
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import assumed
from ptrjax.formats.times import Times


def vehicles_of(
    draft: Draft, fleet: Fleet | None, factor: float, shift: Times | None, options: Options
) -> tuple[Vehicle, ...]:
    """The fleet under the options. They replace the limits of the problem's own file, and fill the gaps of a fleet."""
    problem = draft.problem
    own = problem.day.fleet if problem.day else tuple(Vehicle(depot=row) for row in draft.depots if draft.depots[1:])
    said = {"count": options.vehicles, "max_distance": options.max_distance}
    said["max_duration"] = None if shift is None else float(shift.scaled(factor)[0])
    limits: dict[str, Any] = {name: value for name, value in said.items() if value is not None}
    if fleet is None:
        if "count" in limits and len(own) > 1:
            raise ValueError("there are several depots, so give a --fleet with each one's count, and not --vehicles")
        return tuple(dataclasses.replace(x, **limits) for x in own or [Vehicle()] * bool(limits))
    if fleet.load_unit and draft.load_unit and fleet.load_unit != draft.load_unit:
        raise ValueError(f"the loads are in {draft.load_unit}, but the capacities in {fleet.load_unit}. Convert one")
    has_loads = problem.demands is not None or draft.pickups is not None
    if has_loads and not (problem.capacity or options.capacity) and any(x.capacity == math.inf for x in fleet.vehicles):
        assumed("no limit on the load, where the fleet gives no capacity")
    if options.vehicles is None and fleet.is_table and any(vehicle.count is None for vehicle in fleet.vehicles):
        assumed("as many vehicles as are needed, where the fleet gives no count")
    vehicles = _at_depots(fleet.timed(factor), draft.depots or tuple(Day(own).depots), problem)
    if "count" in limits and len(vehicles) > 1:
        raise ValueError("--vehicles does not apply to several kinds of vehicle. Give each one's count in the fleet")
    for name in limits:
        if all(getattr(vehicle, name) != getattr(Vehicle(), name) for vehicle in vehicles):
            raise ValueError(f"{flag(name.replace('count', 'vehicles'))} does not apply, since the fleet gives its own")
    limits = {name: getattr(x, name) for x in own[:1] for name in ("max_distance", "max_duration")} | limits
    return tuple(
        dataclasses.replace(
            x, **{name: limits[name] for name in limits if getattr(x, name) == getattr(Vehicle(), name)}
        )
        for x in vehicles
    )


def _at_depots(vehicles: tuple[Vehicle, ...], marked: tuple[int, ...], problem: Problem) -> tuple[Vehicle, ...]:
    """Checks the fleet's depots against those that the stops mark. A kind with no count and no depot is at each."""
    if len(marked) > 1:
        vehicles = tuple(
            dataclasses.replace(x, depot=row)
            for x in vehicles
            for row in (marked if x.depot == ANY_DEPOT and x.count is None else [x.depot])
        )
        if any(vehicle.depot == ANY_DEPOT for vehicle in vehicles):
            raise ValueError("there are several depots, so the fleet needs a column headed depot, filled in each row")
    if not (used := Day(vehicles).depots) or not all(0 <= row < len(problem) for row in used):
        return vehicles
    if marked and (unmarked := [row for row in used if row not in marked]):
        raise ValueError(f"the fleet starts at {problem.describe(unmarked[0])}, which the stops do not mark as a depot")
    idle = [] if problem.demands is None else [row for row in called_depot(problem) if not problem.demands[row]]
    if idle := [row for row in marked or idle if row not in used]:
        raise ValueError(
            f"no vehicle starts at {problem.describe(idle[0])}. Remove its row, or give it a vehicle; or, if it is a "
            "stop, mark the real depots in a column headed depot"
        )
    return vehicles
