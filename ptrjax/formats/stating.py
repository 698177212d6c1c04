"""Makes a problem ready to solve: applies the capacity and the start, and settles its depots and its fleet."""

import dataclasses
import math
from typing import TYPE_CHECKING

import numpy as np

from ptrjax.formats.day import ANY_DEPOT, Day, Vehicle, check_stops
from ptrjax.formats.day_checks import check_timed
from ptrjax.formats.depots import find_depot
from ptrjax.formats.numerals import is_number
from ptrjax.formats.options import Question
from ptrjax.formats.text import skipped

if TYPE_CHECKING:
    from ptrjax.formats.problem import Problem


def stated[P: Problem](given: P, capacity: float | None, start: int | None, open_path: bool) -> P:
    """Does the work of `Problem.stated`, with `start` as a row."""
    problem = dataclasses.replace(
        given,
        capacity=given.capacity if capacity is None else capacity,
        start=given.start if start is None else start,
        open_path=given.open_path or open_path,
    )
    if problem.fixed_edges and problem.kind != "tour":
        raise ValueError("fixed edges are not supported together with demands, prizes, hours or a fleet")
    if problem.prizes is not None:
        return _orienteering(problem, problem.prizes)
    if problem.budget is not None:
        raise ValueError("there is a budget, but the nodes have no prizes")
    if problem.day is not None:
        fleet = _with_capacity(problem.day.fleet, given.capacity, problem.capacity)
        return _day(problem, problem.day, fleet if start is None else _moved(given, fleet, start))
    if problem.demands is not None:
        return _routes(problem, problem.demands)
    _refuse_capacity(problem)
    problem.chains()
    return problem


def _refuse_capacity(problem: "Problem") -> None:
    if problem.capacity is not None:
        numeric = _unused_numbers(problem)
        hint = f". Name their column with --column demand={repr(numeric[0]) if len(numeric) == 1 else 'HEADING'}"
        raise ValueError("there is a capacity, but the nodes have no demands" + (hint if problem.columns else ""))


def _ask_capacity(problem: "Problem") -> float:
    if problem.capacity is None:
        raise ValueError("the nodes have demands, so give a capacity with --capacity")
    return problem.capacity


def _check_unloaded(problem: "Problem", depot: int, loads: np.ndarray) -> None:
    if loads[depot]:
        raise ValueError(f"the depot, {problem.describe(depot)}, has a demand; make it 0, or name another with --start")


def _routes[P: Problem](problem: P, demands: np.ndarray) -> P:
    capacity = _ask_capacity(problem)
    depot = find_depot(problem, demands) if problem.start is None else problem.start
    _check_unloaded(problem, depot, demands)
    if (heavy := demands > capacity).any():
        raise ValueError(f"{problem.describe(int(heavy.argmax()))}: its demand is above the capacity, {capacity:g}")
    return dataclasses.replace(problem, start=depot)


def _orienteering[P: Problem](problem: P, prizes: np.ndarray) -> P:
    check_stops(len(problem) - 1)
    if problem.demands is not None or problem.day is not None or problem.capacity is not None:
        raise ValueError(
            "prizes are collected on one trip, without loads, hours or a fleet. Leave out one or the other, "
            "as with --column ignore=HEADING"
        )
    if problem.budget is None:
        raise ValueError("the nodes have prizes, so give the longest trip with --max-distance")
    start = find_depot(problem, prizes, "prize") if problem.start is None else problem.start
    return dataclasses.replace(problem, start=start)


def _with_capacity(fleet: tuple[Vehicle, ...], old: float | None, new: float | None) -> tuple[Vehicle, ...]:
    """Gives the problem's capacity to each kind of vehicle that has none of its own."""
    if new is None or not fleet:
        return fleet
    if not any(vehicle.capacity in (old, new, math.inf) for vehicle in fleet):
        raise ValueError("--capacity does not apply, since the fleet gives each vehicle's own")
    return tuple(dataclasses.replace(x, capacity=new) if x.capacity in (old, math.inf) else x for x in fleet)


def _moved(problem: "Problem", fleet: tuple[Vehicle, ...], start: int) -> tuple[Vehicle, ...]:
    """Applies --start. It replaces the problem's own depot, but not one that only the fleet names."""
    depots = Day(fleet).depots
    if len(depots) > 1:
        raise ValueError("--start does not apply, since there are several depots")
    if depots and depots[0] not in (start, problem.start):
        raise ValueError(f"--start is {problem.describe(start)}, but the fleet starts at {problem.describe(depots[0])}")
    return tuple(dataclasses.replace(vehicle, depot=start) for vehicle in fleet)


def _day[P: Problem](problem: P, day: Day, fleet: tuple[Vehicle, ...]) -> P:
    check_timed(day)
    demands = np.zeros(len(problem)) if problem.demands is None else problem.demands
    loads = demands + (0 if day.pickups is None else day.pickups)
    is_loaded = loads.any() or any(load for *_, load in day.pairs)
    if problem.demands is None and not is_loaded:
        _refuse_capacity(problem)
    if is_loaded and (problem.needs_capacity or not fleet):
        _ask_capacity(problem)
    if not fleet:
        # Where only a speed or service times are given, the answer stays one tour.
        fleet = (Vehicle(None if is_loaded or day.windows is not None else 1, problem.capacity or math.inf),)
    if problem.demands is None and not is_loaded and any(vehicle.capacity < math.inf for vehicle in fleet):
        _check_without_loads(problem)
    loads[[row for *rows, _ in day.pairs for row in rows]] += 1
    depots = Day(fleet).depots or [find_depot(problem, loads) if problem.start is None else problem.start]
    if len(depots) > 1 and any(vehicle.depot == ANY_DEPOT for vehicle in fleet):
        raise ValueError("there are several depots, so give each kind of vehicle its own")
    if len(depots) == 1:
        fleet = tuple(dataclasses.replace(vehicle, depot=depots[0]) for vehicle in fleet)
    check_stops(len(problem) - len(depots))
    for depot in depots:
        _check_unloaded(problem, depot, loads)
        if day.service is not None and day.service[depot]:
            raise ValueError(
                f"the depot, {problem.describe(depot)}, has a service time; make it 0, and open it that much later"
            )
    return dataclasses.replace(problem, demands=demands, start=depots[0], day=dataclasses.replace(day, fleet=fleet))


def _check_without_loads(problem: "Problem") -> None:
    """Where vehicles have capacities but the stops no loads, asks about a column that may hold them."""
    if numeric := _unused_numbers(problem):
        raise Question(
            f"the vehicles have capacities, but the stops have no demands, unless in {numeric[0]!r}",
            f"Give --column demand={numeric[0]!r} or --column ignore={numeric[0]!r}",
        )
    skipped("the vehicles' capacities, since no stop has a load")


def _unused_numbers(problem: "Problem") -> list[str]:
    """The headings of the columns of numbers that have no role."""
    unused = [column for column in problem.columns if column.is_unused]
    return [x.heading for x in unused if all(is_number(cell.strip()) for cell in x.cells if cell.strip())]
