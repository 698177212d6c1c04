"""The keywords by which CVRPLIB's and LKH's files state a day: windows, service, a fleet, depots and backhauls."""

import dataclasses
import math

import numpy as np

from ptrjax.formats.day import ANY_DEPOT, Day, Vehicle, check_nodes
from ptrjax.formats.keywords import File
from ptrjax.formats.problem import Problem

_OF_A_DAY = ("VEHICLES", "DISTANCE", "SERVICE_TIME", "SERVICE_TIME_SECTION", "TIME_WINDOW_SECTION", "BACKHAUL_SECTION")


def with_day(problem: Problem, file: File, depots: list[int]) -> Problem:
    """Adds the day that the file states, if it states one. A unit of distance then takes a unit of time."""
    given = {keyword for keyword in _OF_A_DAY if keyword in file.header}
    count, is_tour = file.number("VEHICLES"), problem.demands is None
    if is_tour and count not in (None, 1):  # in the multiple salesmen's problem, every vehicle must be used
        raise ValueError("VEHICLES is not supported without demands, unless it is 1")
    if len(depots) <= 1 and given <= ({"VEHICLES"} if is_tour else set()):
        return problem
    check_nodes(len(problem))
    if count is not None and len(depots) > 1:
        raise ValueError("VEHICLES does not say how many start at each depot. Remove it, and give a --fleet")
    nodes, count = problem.node_ids.tolist(), 1.0 if is_tour and len(depots) <= 1 else count
    windows = file.values("TIME_WINDOW", nodes, 2, "an earliest and a latest time")
    service, limit = _service(problem, file), file.number("DISTANCE")
    if limit is not None and windows is not None and service is not None:
        raise ValueError("DISTANCE may or may not include waiting and service. Give --max-distance or --max-duration")
    limit = math.inf if limit is None else limit
    vehicle = Vehicle(
        int(count) if count is not None and count.is_integer() else count,  # type: ignore[arg-type]
        # As in the files of Christofides, Mingozzi and Toth, the limit includes the service times.
        max_duration=math.inf if service is None else limit,
        max_distance=limit if service is None else math.inf,
    )
    if service is not None and "SERVICE_TIME" in given:
        problem = dataclasses.replace(problem, start=(depots or [0])[0])
        service[depots or 0] = 0
    demands, pickups = _backhauls(problem, file)
    fleet = tuple(dataclasses.replace(vehicle, depot=row) for row in (depots if depots[1:] else [ANY_DEPOT]))
    pace = None if windows is None and service is None else 1.0
    return dataclasses.replace(problem, demands=demands, day=Day(fleet, windows, service, pickups, pace=pace))


def _service(problem: Problem, file: File) -> np.ndarray | None:
    each = file.values("SERVICE_TIME", problem.node_ids.tolist(), 1, "a service time")
    if (common := file.number("SERVICE_TIME")) and each is not None:
        raise ValueError("it has both SERVICE_TIME and a SERVICE_TIME_SECTION")
    return np.full(len(problem), common) if common else each


def _backhauls(problem: Problem, file: File) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The demands and the pickups. CVRPLIB gives each node's pickup; LKH lists those whose demand is one, up to -1."""
    lines = file.sections.get("BACKHAUL_SECTION")
    if not lines or lines[-1][1].split()[-1] != "-1" or problem.demands is None:
        return problem.demands, file.values("BACKHAUL", problem.node_ids.tolist(), 1, "a load")
    is_pickup = np.isin(np.arange(len(problem)), list(map(problem.row_of, file.node_list("BACKHAUL"))))
    return problem.demands * ~is_pickup, problem.demands * is_pickup
