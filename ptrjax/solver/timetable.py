"""Works out a route's loads and times from the order of its stops."""

import itertools
import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.digits import tidy
from ptrjax.formats.itinerary import Itinerary, Visit
from ptrjax.formats.problem import Problem

_Times = tuple[float, float, float, float]  # arrival, wait, start, leave


def itineraries(problem: Problem, trips: Sequence[np.ndarray], kinds: Sequence[int]) -> list[Itinerary]:
    """Each trip is valid, and lists its rows from its depot to its end. `kinds` index the day's fleet."""
    day = problem.day or Day()
    deliveries = np.zeros(len(problem)) if problem.demands is None else problem.demands
    changes = (0 if day.pickups is None else day.pickups) - deliveries
    for pickup, delivery, load in day.pairs:
        changes[pickup], changes[delivery] = load, -load
    found = []
    for trip, kind in zip(trips, kinds, strict=True):
        vehicle = day.fleet[kind] if day.fleet else Vehicle(capacity=problem.capacity or math.inf, depot=int(trip[0]))
        legs = [0.0, *problem.between(trip[:-1], trip[1:]).tolist()]
        loads = _loads(deliveries[trip], changes[trip])
        visits = list(map(Visit, trip.tolist(), problem.node_ids[trip].tolist(), legs, loads))
        shift: tuple[float, ...] = ()
        if day.is_timed:
            times = _times(problem, day, trip, vehicle)
            visits = [Visit(*visit[:4], *when) for visit, when in zip(visits, times, strict=True)]
            shift = times[0][-1], times[-1][-1], tidy(times[-1][-1] - times[0][-1])
        stops = visits[int(problem.kind != "tour") : None if problem.open_path else -1]
        distance = tidy(math.fsum(legs))
        found.append(Itinerary(vehicle, int(kind), visits[0].node, visits, stops, max(loads), distance, *shift))
    return found


def _loads(deliveries: np.ndarray, changes: np.ndarray) -> list[float]:
    """Adds the numbers as they were written, so that an empty vehicle has 0 on board and not 1e-17."""
    loaded = sum((Decimal(str(x)) for x in deliveries.tolist()), Decimal())
    return [float(loaded + change) for change in itertools.accumulate(Decimal(str(x)) for x in changes.tolist())]


def _times(problem: Problem, day: Day, trip: np.ndarray, vehicle: Vehicle) -> list[_Times]:
    """Leaves as late as cuts waiting without missing a window, which gives the shortest shift."""
    windows = [[0.0, math.inf]] * len(trip) if day.windows is None else day.windows[trip].tolist()
    service = [0.0] * len(trip) if day.service is None else day.service[trip].tolist()
    legs = [0.0, *problem.travel_times(trip[:-1], trip[1:]).tolist()]

    def drive(clock: float) -> list[_Times]:
        times = []
        for leg, (opens, _), takes in zip(legs, windows, service, strict=True):
            start = max(arrival := clock + leg, opens)
            times.append((arrival, start - arrival, start, clock := start + takes))
        return times

    soonest = max(vehicle.earliest, windows[0][0])
    # A delay reaches a stop only once it has used up all the waiting up to there (Savelsbergh's forward time slack).
    waited, slack = 0.0, math.inf
    for (_, wait, start, _), (_, closes) in zip(drive(soonest), windows, strict=True):
        waited += wait
        slack = min(slack, waited + closes - start)
    return list(map(_settled, drive(soonest + max(0.0, min(waited, slack))), windows))


def _settled(times: _Times, window: Sequence[float]) -> _Times:
    """Removes the error of floating-point sums, which could put a start just outside its window."""
    arrival, _, start, leave = map(tidy, times)
    start = min(max(start, window[0]), window[1])
    wait = round(max(0.0, start - arrival), 9)
    return arrival if wait else start, wait, start, max(start, leave)
