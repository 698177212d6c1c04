"""Drivers' sheets: the rounded tables and captions that the terminal, CSV, Excel and GeoJSON all show."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ptrjax.formats.day import Day
from ptrjax.formats.digits import Amount, Scale, coarsest, exact, tidy, usual_digits
from ptrjax.formats.itinerary import Itinerary, Visit
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import printable

Cell = str | Amount | None
Row = dict[str, Cell]
_TIMES = ("arrival", "wait", "start", "leave", "departure", "end", "duration")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Sheets:
    """An answer in sensible digits. A column that would say nothing, such as times without a speed, is left out."""

    def __init__(self, problem: Problem, routes: Sequence[Itinerary]) -> None:
        self.problem, self.routes, self.day = problem, routes, problem.day or Day()
        self.names = problem.shown_names()
        self.has_routes = problem.kind in ("routes", "day")
        self.depots = self.day.depots or ([problem.start or 0] if self.has_routes else [])
        self.has_loads = any(route.load for route in routes)
        self.fixed_cost = tidy(sum(route.vehicle.fixed_cost for route in routes))
        legs = [visit.distance for route in routes for visit in route.visits[1:]]
        self.lengths = coarsest(Scale(usual_digits(legs)), self._keeps_lengths)
        self.times = Scale()
        if self.day.is_timed:
            moments = [
                [0, *(at or 0 for x in route.visits for at in (x.arrival, x.start, x.leave))] for route in routes
            ]
            steps = [b - a for each in moments for a, b in itertools.pairwise(each) if b > a]
            self.times = coarsest(
                Scale(0 if self.day.clock else usual_digits(steps), self.day.clock), self._keeps_hours
            )

    def _keeps_lengths(self, scale: Scale) -> bool:
        budget = self.problem.budget or math.inf
        return all(scale.rounded(x.distance) <= min(x.vehicle.max_distance, budget) for x in self.routes)

    def _keeps_hours(self, scale: Scale) -> bool:
        for route in self.routes:
            starts = [scale.rounded_down(route.visits[0].start or 0)]
            starts += [scale.rounded(visit.start or 0) for visit in route.visits[1:]]
            end, vehicle, rows = scale.rounded(route.end or 0), route.vehicle, [visit.row for visit in route.visits]
            orders: list[tuple[float, ...]] = [
                (vehicle.earliest, starts[0], end, vehicle.latest),
                (end - starts[0], vehicle.max_duration),
            ]
            if (windows := self.day.windows) is not None:
                orders += zip(windows[rows, 0], starts, windows[rows, 1], strict=True)
            if any(list(map(tidy, order)) != sorted(map(tidy, order)) for order in orders):
                return False
        return True

    def length(self, value: float) -> Amount:
        return Amount(value, self.lengths)

    def time(self, value: float | None, since: float | None = 0) -> Amount:
        """A span is the difference of its ends as they are shown, so that the sheet adds up."""
        return Amount(tidy(self.times.rounded(value or 0) - self.times.rounded(since or 0)), self.times)

    def _departure(self, route: Itinerary) -> float:
        """Rounded down, since a driver who left any later could miss a window."""
        return self.times.rounded_down(route.departure or 0)

    def key(self, heading: str, pattern: str = "{}_{}") -> str:
        """A heading of `summary` or `visits`, with its unit where that is known."""
        unit = self.problem.unit if heading == "distance" else ""
        if heading in _TIMES and not self.day.clock:
            unit = self.day.time_unit
        return pattern.format(heading, unit) if unit else heading

    def vehicle(self, route: Itinerary) -> str:
        return route.vehicle.name or (f"kind {route.kind + 1}" if len(self.day.fleet) > 1 else "")

    def summary(self, route: Itinerary) -> Row:
        """A route's totals."""
        row: Row = {}
        if len(self.day.fleet) > 1 or route.vehicle.name:
            row["vehicle"] = self.vehicle(route)
        labels, depot = self.problem.labels, route.visits[0].row
        row["depot" if self.has_routes else "from"] = (labels and labels[depot]) or exact(route.depot)
        row["stops"] = exact(len(route.stops))
        if self.has_loads:
            capacity = route.vehicle.capacity
            row |= {"load": exact(route.load), "capacity": exact(capacity) if capacity < math.inf else None}
        if self.problem.prizes is not None:
            row["prize"] = exact(math.fsum(self.problem.prizes[x.row] for x in [route.visits[0], *route.stops]))
        row["distance"] = self.length(route.distance)
        if self.day.is_timed:
            row |= {"departure": self.time(self._departure(route)), "end": self.time(route.end)}
            row["duration"] = self.time(route.end, self._departure(route))
        if self.fixed_cost:
            row["fixed_cost"] = exact(route.vehicle.fixed_cost)
        return row

    def visits(self, route: Itinerary) -> Iterator[tuple[Visit, Row]]:
        """What the plan says of each visit. A vehicle only leaves its depot, and only arrives on coming back."""
        for index, visit in enumerate(route.visits):
            row: Row = {}
            is_stop = 0 < index <= len(route.stops)
            if self.day.is_timed:
                row["arrival"] = self.time(visit.arrival) if index else None
                if self.day.windows is not None:
                    row["wait"] = self.time(visit.start, visit.arrival) if is_stop else None
                    row["start"] = self.time(visit.start) if is_stop else None
                leave = visit.leave if index else self._departure(route)
                row["leave"] = self.time(leave) if is_stop or not index else None
            if self.has_loads:
                row["on_board"] = exact(visit.load)
            yield visit, row | {"distance": self.length(visit.distance)}

    def distance(self, value: float) -> str:
        """A distance with its unit."""
        return f"{self.length(value)} {self.problem.unit}".rstrip()

    def _driven(self, route: Itinerary) -> str:
        return ("" if self.problem.unit else "distance ") + self.distance(route.distance)

    def cost(self) -> str:
        """The cost of the whole answer, and what it is made of."""
        distance = math.fsum(route.distance for route in self.routes)
        if not self.fixed_cost:
            return self.distance(distance)
        total = exact(self.lengths.rounded(distance) + self.fixed_cost)
        return f"{total} (distance {self.distance(distance)} + vehicles {exact(self.fixed_cost)})"

    def caption(self, route: Itinerary) -> str:
        """A route's totals in one line that is safe to print."""
        row = self.summary(route)
        parts = [counted(len(route.stops), "stop")]
        if self.has_loads:
            parts.append(f"load {row['load']}" + (f" of {row['capacity']}" if row["capacity"] else ""))
        if "prize" in row:
            parts.append(f"prize {row['prize']}")
        parts.append(self._driven(route))
        if self.day.is_timed:
            duration = f"{row['duration']} {'h' if self.day.clock else self.day.time_unit}".rstrip()
            parts.append(f"{row['departure']} to {row['end']} ({duration})")
        origin = f"{printable(self.vehicle(route))} from {self.name(route.visits[0].row)}".lstrip()
        return f"{origin}: {', '.join(parts)}"

    def legend(self, route: Itinerary) -> str:
        """A route in a few words, for a map."""
        parts = printable(self.vehicle(route))[:20], counted(len(route.stops), "stop"), self._driven(route)
        return ", ".join(filter(None, parts))

    def name(self, row: int) -> str:
        """A node's name, or "node 7" if it has none."""
        return self.names[row] if self.problem.labels else f"node {self.names[row]}"
