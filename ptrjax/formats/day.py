"""`Day`: what a real day of deliveries adds to a routing problem, in the user's own units."""

import dataclasses
import math

import numpy as np
from jaxtyping import Float

from ptrjax.formats.numerals import as_written

MAX_STOPS = 2000  # the polish holds dense matrices
MAX_DEPOTS = 50
ANY_DEPOT = -1


def check_stops(count: int) -> None:
    if count > MAX_STOPS:
        raise ValueError(f"with hours, a fleet, pickups or prizes the limit is {MAX_STOPS:,} stops, not {count:,}")


def check_nodes(count: int) -> None:
    """Refuses what is too large for a day, before it is known how many of its nodes are depots."""
    if count > MAX_STOPS + MAX_DEPOTS:
        check_stops(count - 1)


@dataclasses.dataclass(frozen=True)
class Vehicle:
    """A kind of vehicle: one row of a fleet.

    Attributes:
        count: how many there are, or None for as many as are needed.
        capacity: what one can carry.
        depot: the row at which its route starts and ends. By default it is the problem's depot.
        earliest: it leaves its depot no sooner than this.
        latest: its route ends no later than this.
        max_duration: the longest shift, from leaving the depot to the route's end, with waiting and service.
        max_distance: the longest route.
        fixed_cost: what using one adds to the cost, in units of distance.
        name: what the drivers' sheets call it.
    """

    count: int | None = None
    capacity: float = math.inf
    depot: int = ANY_DEPOT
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
        pairs: (pickup row, delivery row, load): one vehicle visits both, the pickup first, and carries the load.
        durations: [N, N], the travel times from row to column.
        pace: the time that one unit of distance takes, where there are no `durations`.
        clock: whether times are minutes after midnight, and are shown as clock times.
        time_unit: "min" if times are known to be minutes, as they are with `clock`. Otherwise "".
    """

    fleet: tuple[Vehicle, ...] = ()
    windows: Float[np.ndarray, "N 2"] | None = None
    service: Float[np.ndarray, " N"] | None = None
    pickups: Float[np.ndarray, " N"] | None = None
    pairs: tuple[tuple[int, int, float], ...] = ()
    durations: Float[np.ndarray, "N N"] | None = None
    pace: float | None = None
    clock: bool = False
    time_unit: str = ""

    def __post_init__(self) -> None:
        for name in "windows", "service", "pickups", "durations":
            if getattr(self, name) is not None:
                object.__setattr__(self, name, as_written(getattr(self, name)))
        object.__setattr__(self, "fleet", tuple(self.fleet))
        object.__setattr__(self, "pairs", tuple(map(tuple, self.pairs)))
        if self.clock:
            object.__setattr__(self, "time_unit", "min")

    @property
    def depots(self) -> list[int]:
        """The rows at which vehicles start, in rising order."""
        return sorted({vehicle.depot for vehicle in self.fleet} - {ANY_DEPOT})

    @property
    def has_hours(self) -> bool:
        """Whether it has windows, service times or shifts, which mean nothing without travel times."""
        is_limited = any(x.earliest or min(x.latest, x.max_duration) < math.inf for x in self.fleet)
        return is_limited or self.windows is not None or self.service is not None

    @property
    def is_timed(self) -> bool:
        """Whether travel times are known."""
        return self.durations is not None or self.pace is not None
