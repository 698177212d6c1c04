"""`Day`: what a real day of deliveries adds to a routing problem, in the user's own units."""

import dataclasses
import math

import numpy as np
from jaxtyping import Float

MAX_STOPS = 2000  # the polish holds dense matrices


@dataclasses.dataclass(frozen=True)
class Vehicle:
    """A kind of vehicle: one row of a fleet.

    Attributes:
        count: how many there are, or None for as many as are needed.
        capacity: what one can carry.
        depot: the row at which its route starts and ends.
        earliest: it leaves its depot no sooner than this.
        latest: its route ends no later than this.
        max_duration: the longest shift, from leaving the depot to the route's end, with waiting and service.
        max_distance: the longest route.
        fixed_cost: what using one adds to the cost, in units of distance.
        name: what the drivers' sheets call it.
    """

    count: int | None = None
    capacity: float = math.inf
    depot: int = 0
    earliest: float = 0.0
    latest: float = math.inf
    max_duration: float = math.inf
    max_distance: float = math.inf
    fixed_cost: float = 0.0
    name: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Day:
    """The constraints of a routing problem beyond one capacity. All times are in one unit.

    Attributes:
        fleet: the kinds of vehicle. The depots are the rows that they name, and every other row is a stop.
        windows: [N, 2], the earliest and latest start of service, with inf for no latest. A depot's are its hours.
        service: [N], how long each stop takes.
        pickups: [N], the loads to take back to the depot. A route makes all its deliveries before any of these.
        pairs: (pickup row, delivery row, load): one vehicle visits both, the pickup first, and carries the load between.
        durations: [N, N], the travel times from row to column.
        pace: the time that one unit of distance takes, where there are no `durations`.
        clock: whether times are minutes after midnight, and are shown as clock times.
    """

    fleet: tuple[Vehicle, ...] = ()
    windows: Float[np.ndarray, "N 2"] | None = None
    service: Float[np.ndarray, " N"] | None = None
    pickups: Float[np.ndarray, " N"] | None = None
    pairs: tuple[tuple[int, int, float], ...] = ()
    durations: Float[np.ndarray, "N N"] | None = None
    pace: float | None = None
    clock: bool = False

    @property
    def depots(self) -> list[int]:
        """The rows at which vehicles start, in rising order."""
        return sorted({vehicle.depot for vehicle in self.fleet})

    @property
    def is_timed(self) -> bool:
        """Whether travel times are known."""
        return self.durations is not None or self.pace is not None
