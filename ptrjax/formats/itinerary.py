"""One vehicle's route with its loads and times, unrounded and in the problem's own units."""

from typing import NamedTuple

from ptrjax.formats.day import Vehicle


class Visit(NamedTuple):
    """A call at a stop or a depot. Its times are None if the problem has no travel times.

    Attributes:
        row: the node's row, from 0.
        node: the node's number.
        distance: of the leg that leads here.
        load: what is on board on leaving.
        arrival: when the vehicle gets here.
        wait: how long it then waits for the window to open.
        start: when service starts.
        leave: when service ends.
    """

    row: int
    node: int
    distance: float
    load: float
    arrival: float | None = None
    wait: float | None = None
    start: float | None = None
    leave: float | None = None


class Itinerary(NamedTuple):
    """A route as it is driven. Its times are None if the problem has no travel times.

    Attributes:
        vehicle: the kind of vehicle that drives it.
        kind: that kind's index in the fleet.
        depot: the number of the node where it starts.
        visits: the depot, each stop, and the depot again unless the route is open.
        stops: those visits that are not at the depot. A tour has no depot, so its first node is one of them.
        load: the most that is on board at once.
        distance: its length.
        departure: when it leaves the depot.
        end: when it is back or, if it is open, when its last service ends.
        duration: from `departure` to `end`.
    """

    vehicle: Vehicle
    kind: int
    depot: int
    visits: list[Visit]
    stops: list[Visit]
    load: float
    distance: float
    departure: float | None = None
    end: float | None = None
    duration: float | None = None
