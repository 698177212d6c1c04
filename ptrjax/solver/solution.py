"""An answer to a user's problem."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from ptrjax.formats import answers
from ptrjax.formats.digits import tidy
from ptrjax.formats.files import write_atomically
from ptrjax.formats.geojson import format_geojson
from ptrjax.formats.itinerary import Itinerary
from ptrjax.formats.plane import for_drawing, is_on_globe
from ptrjax.formats.printout import describe_day, print_day
from ptrjax.formats.problem import Problem
from ptrjax.formats.sheets import Sheets
from ptrjax.formats.text import PathLike, check_new, plain_name
from ptrjax.solver.timetable import itineraries
from ptrjax.solver.validity import fault

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_IN_A_WORKBOOK = 10_000  # nodes. Each may get a sheet of its own, and Excel is slow with thousands.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The answer to a routing problem: a tour, vehicle routes, or a trip that collects prizes.

    It is checked when it is made, so every `Solution` is valid.

    Attributes:
        problem: the problem that it answers.
        paths: the answer as row indices from 0: a list with the one tour, or with each route without its depot.
        proposed: the network's own best answer, in the form of `paths`; None if no network had a part in this one.
        vehicles: for a day, each route's kind of vehicle, as its index in `problem.day.fleet`.
        proposed_cost: for a day, the cost of the network's own plan, if that was valid.
    """

    problem: Problem
    paths: list[np.ndarray]
    proposed: list[np.ndarray] | None = None
    vehicles: Sequence[int] | None = None
    proposed_cost: float | None = None

    def __post_init__(self) -> None:
        if reason := fault(self.problem, [path.tolist() for path in self.paths], self.vehicles):
            raise ValueError(f"The answer to {self.name} is not valid: {reason}")

    @property
    def name(self) -> str:
        """The problem's name."""
        return self.problem.name

    @property
    def order(self) -> Int[np.ndarray, " N"]:
        """The tour as row indices from 0, so that `coordinates[order]` is its points in order."""
        if _has_routes(self.problem):
            raise AttributeError("A problem with demands has routes, not a tour")
        return self.paths[0]

    @property
    def tour(self) -> list[int]:
        """The tour, with each node once. Nodes have their numbers from the file, or for an array count from 1."""
        return self.problem.node_ids[self.order].tolist()

    @property
    def routes(self) -> list[list[int]]:
        """Each route's customers, numbered as in `tour`."""
        if not _has_routes(self.problem):
            raise AttributeError("A problem without demands has a tour, not routes")
        return [self.problem.node_ids[path].tolist() for path in self.paths]

    @property
    def depot(self) -> int:
        """The node where each route starts, numbered as in `tour`. Of several depots, it is the first."""
        if not _has_routes(self.problem):
            raise AttributeError("A problem without demands has a tour, and no depot")
        return int(self.problem.node_ids[self.problem.start or 0])

    @property
    def trips(self) -> list[np.ndarray]:
        """Each path's row indices as they are travelled, including the depot and any way back."""
        return self._trips(self.paths)

    @property
    def cost(self) -> int | float:
        """The distance, in the problem's units and rounded as its metric says, plus any vehicles' fixed costs."""
        return self._cost(self.paths)

    @property
    def network_cost(self) -> int | float | None:
        """The cost of the network's own best answer, before any polish; None if it had no valid one."""
        if self.problem.kind == "day":
            return None if self.proposed_cost is None else self._tidy(self.proposed_cost)
        return None if self.proposed is None else self._cost(self.proposed)

    @property
    def prize(self) -> int | float:
        """In orienteering, the sum of the prizes on the tour, with that of its start."""
        return self._prize(self.order)

    @functools.cached_property
    def timetable(self) -> list[Itinerary]:
        """Each route with its vehicle, load, distance and hours, and each of its stops with its times and load."""
        return itineraries(self.problem, self.trips, self._kinds())

    def _sheets(self) -> Sheets:
        return Sheets(self.problem, self.timetable)

    def _prize(self, tour: np.ndarray) -> int | float:
        if self.problem.prizes is None:
            raise AttributeError("Only an orienteering problem has a prize")
        total = tidy(self.problem.prizes[tour].sum())
        return int(total) if total.is_integer() else total

    def _kinds(self) -> Sequence[int]:
        return [0] * len(self.paths) if self.vehicles is None else self.vehicles

    def _trips(self, paths: list[np.ndarray]) -> list[np.ndarray]:
        if day := self.problem.day:
            paths = [np.append(day.fleet[kind].depot, path) for kind, path in zip(self._kinds(), paths, strict=True)]
        elif self.problem.kind == "routes":
            paths = [np.append(self.problem.start or 0, path) for path in paths]
        return paths if self.problem.open_path else [np.append(trip, trip[0]) for trip in paths]

    def _cost(self, paths: list[np.ndarray]) -> int | float:
        total = sum(float(self.problem.between(trip[:-1], trip[1:]).sum()) for trip in self._trips(paths))
        if day := self.problem.day:
            return self._tidy(total + sum(day.fleet[kind].fixed_cost for kind in self._kinds()))
        return int(total) if self.problem.has_whole_costs() else float(total)

    def _tidy(self, cost: float) -> int | float:
        cost = tidy(cost)
        return int(cost) if cost.is_integer() and self.problem.has_whole_costs() else cost

    def readable(self) -> dict[str, str]:
        """Returns what the command prints: the text under each heading."""
        problem = self.problem
        if problem.kind == "day":
            return print_day(self._sheets())
        separator, nodes = " > " if problem.labels else " ", problem.shown_names()
        paths = {
            f"route {number}" if _has_routes(problem) else "tour": separator.join(nodes[row] for row in path)
            for number, path in enumerate(self.paths, start=1)
        }
        totals = {"name": self.name, "cost": f"{self.cost:.15g} {problem.unit}".rstrip()}
        if problem.kind == "routes":
            totals["depot"] = nodes[problem.start or 0]
        elif problem.kind == "orienteering":
            totals |= {"cost": self._sheets().cost(), "budget": f"{problem.budget:.15g} {problem.unit}".rstrip()}
            totals |= {"prize": f"{self.prize:.15g}", "visited": f"{len(self.order)} of {len(problem)} nodes"}
        return totals | paths

    def to_dict(self) -> dict[str, Any]:
        """Returns `name`, `cost`, `network_cost`, and `tour` or `depot` and `routes`.

        Named nodes add `names` and `depot_name`. Orienteering adds `prize` and `network_prize`. A day adds `distance`,
        `fixed_cost`, `distance_unit`, `time_unit`, `clock` and `timetable`.
        """
        problem, labels = self.problem, self.problem.labels
        result: dict[str, Any] = {"name": self.name, "cost": self.cost, "network_cost": self.network_cost}
        result |= {"depot": self.depot, "routes": self.routes} if _has_routes(problem) else {"tour": self.tour}
        if labels:
            names = [[labels[row] for row in path] for path in self.paths]
            depot = labels[problem.start or 0]
            result |= {"names": names, "depot_name": depot} if _has_routes(problem) else {"names": names[0]}
        if problem.kind == "orienteering":
            result |= {"prize": self.prize, "network_prize": self._prize(self.proposed[0]) if self.proposed else None}
        return result | (describe_day(self._sheets()) if problem.kind == "day" else {})

    def save(self, path: PathLike) -> None:
        """Writes the answer to a new file, atomically.

        Args:
            path: a `.csv`, `.xlsx` or `.geojson` file; or a TSPLIB `.tour` for a tour, or a `.sol` for any other
                answer, in the layout of CVRPLIB or OPLib. It must not exist yet.
        """
        check_destination(self.problem, path)
        write_atomically(path, self._formatted(Path(path).suffix.lower()), replace=False)

    def _formatted(self, suffix: str) -> str | bytes:
        problem = self.problem
        if suffix == ".xlsx":
            from ptrjax.formats.spreadsheet import format_workbook

            return format_workbook(self._sheets())
        if suffix == ".geojson":
            return format_geojson(self._sheets())
        if suffix == ".csv":
            is_day = problem.kind == "day"
            return answers.format_day(self._sheets()) if is_day else answers.format_stops(problem, self.trips)
        if problem.kind == "tour":
            return answers.format_tour(self.name, self.tour, self.cost, problem.open_path)
        if problem.kind == "orienteering":
            return answers.format_prizes(problem, self.tour, self.prize, self.cost)
        numbers = answers.sol_numbers(problem)
        return answers.format_routes([numbers[path] for path in self.paths], self.cost, numbers[problem.start or 0])

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the tour or routes."""
        from ptrjax import plots

        problem, sheets = self.problem, self._sheets()
        title, depots = f"{self.name}: cost {sheets.cost()}", sheets.depots
        if problem.kind == "orienteering":
            title += f", prize {self.prize:.15g}"
        elif len(depots) == 1:
            title += f"\ndepot: {problem.describe(depots[0])[:60]}"
        return plots.trips(
            for_drawing(problem),
            self.trips,
            title,
            list(map(sheets.name, range(len(problem)))) if problem.labels or len(depots) > 1 else None,
            "none" if problem.coordinates is None else "globe" if is_on_globe(problem) else "plane",
            legend=list(map(sheets.legend, sheets.routes)),
            depots=depots,
        )

    def __repr__(self) -> str:
        routes = f", {len(self.paths)} routes" if _has_routes(self.problem) else ""
        return f"Solution({self.name!r}, {len(self.problem)} nodes{routes}, cost {self.cost})"


def _has_routes(problem: Problem) -> bool:
    return problem.kind in ("routes", "day")


def _own_suffix(problem: Problem) -> str:
    """The published format for this kind of answer. None of them can say which vehicle drives a route."""
    return ".tour" if problem.kind == "tour" else "" if problem.day and len(problem.day.fleet) > 1 else ".sol"


def usual_suffix(problem: Problem, source: PathLike = "") -> str:
    """The suffix of an answer that goes in a folder: tables give tables. `source` is the file that was read."""
    if problem.is_workbook and len(problem) <= _MOST_IN_A_WORKBOOK:
        return ".xlsx"
    is_table = problem.columns or problem.is_workbook or plain_name(source).suffix.lower() in (".csv", ".tsv")
    return ".csv" if is_table else _own_suffix(problem) or ".csv"


def check_destination(problem: Problem, path: PathLike) -> None:
    """Raises unless the answer can be saved there, so that nothing is solved in vain."""
    check_new(path)
    suffix, own = Path(path).suffix.lower(), _own_suffix(problem)
    if suffix == ".geojson" and (problem.coordinates is None or not is_on_globe(problem)):
        raise ValueError(f"{path}: GeoJSON needs latitudes and longitudes, and {problem.name} has none")
    if suffix == ".xlsx" and len(problem) > _MOST_IN_A_WORKBOOK:
        raise ValueError(f"{path}: a workbook takes at most {_MOST_IN_A_WORKBOOK:,} nodes; give a .csv file")
    if suffix in (".csv", ".xlsx", ".geojson") or (own and suffix in (own, ".txt", "")):
        return
    if not own:
        raise ValueError(f"{problem.name} has several kinds of vehicle, so give a .csv, .xlsx or .geojson, not {path}")
    raise ValueError(f"The answer to {problem.name} goes in a {own} or .csv file, or a .xlsx or .geojson; not {path}")
