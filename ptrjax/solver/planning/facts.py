"""A day as plain arrays, in the user's units, with nothing left to default."""

import dataclasses
import functools
import math

import numpy as np

from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.problem import Problem

Job = tuple[int, ...]  # the row of a stop; or those of a pair's pickup and delivery


class Facts:
    """What the proofs, the network and the polish all start from.

    Attributes:
        jobs: the single stops, and then the pairs.
        job_at: each job, by its first row.
        firsts: [J], each job's first row.
        lasts: [J], its last.
        carried: [N], each pair's load at its pickup's row.
        loads: [N], what each job has a vehicle carry, at its first row.
        fleet: the kinds of vehicle, each with its hours cut to those of its depot.
    """

    def __init__(self, problem: Problem) -> None:
        day, size = problem.day or Day(), len(problem)
        self.problem, self.depots, self.is_open = problem, day.depots, problem.open_path
        self.opens, self.closes = (np.tile([0, np.inf], (size, 1)) if day.windows is None else day.windows).T
        self.deliveries, self.pickups, self.service = (
            np.zeros(size) if x is None else x for x in (problem.demands, day.pickups, day.service)
        )
        self.carried = np.zeros(size)
        self.carried[[pair[0] for pair in day.pairs]] = [pair[2] for pair in day.pairs]
        self.pairs: list[Job] = [(int(pickup), int(delivery)) for pickup, delivery, _ in day.pairs]
        self.singles = sorted(set(range(size)).difference(self.depots, *self.pairs))
        self.jobs: list[Job] = [(row,) for row in self.singles] + self.pairs
        self.job_at = {job[0]: job for job in self.jobs}
        self.firsts, self.lasts = (np.array([job[end] for job in self.jobs], int) for end in (0, -1))
        self.loads = self.deliveries + self.pickups + self.carried
        self.fleet = list(map(self._within_hours, day.fleet))

    def _within_hours(self, vehicle: Vehicle) -> Vehicle:
        opens, closes = float(self.opens[vehicle.depot]), float(self.closes[vehicle.depot])
        latest = min(vehicle.latest, math.inf if self.is_open else closes)
        return dataclasses.replace(vehicle, earliest=max(vehicle.earliest, opens), latest=latest)

    def can_leave(self, vehicle: Vehicle) -> bool:
        """Whether its hours and its depot's overlap."""
        return bool(vehicle.earliest <= min(vehicle.latest, self.closes[vehicle.depot]))

    @functools.cached_property
    def distances(self) -> np.ndarray:
        """[N, N], with inf for a missing road, and 0 for the way back from an open route."""
        costs = self.problem.costs()
        if self.problem.no_road is not None:
            costs[costs == self.problem.no_road] = np.inf
        costs[:, self.depots if self.is_open else []] = 0
        return costs

    @functools.cached_property
    def durations(self) -> np.ndarray:
        """The same for travel times."""
        rows = np.arange(len(self.problem))
        times = np.where(self.distances < np.inf, self.problem.travel_times(rows[:, None], rows), np.inf)
        times[:, self.depots if self.is_open else []] = 0
        return times

    def without_depots(self, costs: np.ndarray, own: int) -> np.ndarray:
        """A copy of a matrix in which no way leads through another depot than this."""
        costs = costs.copy()
        costs[[depot for depot in self.depots if depot != own]] = np.inf
        return costs
