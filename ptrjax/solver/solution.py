"""An answer to a user's problem."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from ptrjax.formats import answers
from ptrjax.formats.day import Vehicle
from ptrjax.formats.files import write_atomically
from ptrjax.formats.plane import for_drawing, is_on_globe
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import PathLike, check_new, plain_name
from ptrjax.solver.validity import fault

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The answer to a routing problem: a tour or, if the nodes have demands, vehicle routes.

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
        vehicles = () if self.vehicles is None else (self.vehicles,)
        if reason := fault(self.problem, [path.tolist() for path in self.paths], *vehicles):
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
        if self.problem.prizes is None:
            raise AttributeError("Only an orienteering problem has a prize")
        return self.problem.prizes[self.order].sum().item()

    def _fleet(self) -> list[Vehicle]:
        """Each route's vehicle."""
        if self.problem.day is None:
            return [Vehicle(depot=self.problem.start or 0)] * len(self.paths)
        kinds = [0] * len(self.paths) if self.vehicles is None else self.vehicles
        return [self.problem.day.fleet[kind] for kind in kinds]

    def _trips(self, paths: list[np.ndarray]) -> list[np.ndarray]:
        if self.problem.kind == "day":
            paths = [np.append(vehicle.depot, path) for vehicle, path in zip(self._fleet(), paths, strict=True)]
        elif self.problem.kind == "routes":
            paths = [np.append(self.problem.start or 0, path) for path in paths]
        return paths if self.problem.open_path else [np.append(trip, trip[0]) for trip in paths]

    def _cost(self, paths: list[np.ndarray]) -> int | float:
        total = sum(float(self.problem.between(trip[:-1], trip[1:]).sum()) for trip in self._trips(paths))
        if self.problem.kind == "day":
            return self._tidy(total + sum(vehicle.fixed_cost for vehicle in self._fleet()))
        return int(total) if self.problem.has_whole_costs() else float(total)

    def _tidy(self, cost: float) -> int | float:
        cost = float(f"{cost:.14g}")  # so that arcs of one decimal add up to 827.3, and not 827.3000000000001
        return int(cost) if cost.is_integer() and self.problem.has_whole_costs() else cost

    def readable(self) -> dict[str, str]:
        """Returns what the command prints: a line of text under each heading."""
        problem = self.problem
        separator, nodes = " > " if problem.labels else " ", problem.shown_names()
        paths = {
            f"route {number}" if _has_routes(problem) else "tour": separator.join(nodes[row] for row in path)
            for number, path in enumerate(self.paths, start=1)
        }
        unit = f" {problem.unit}".rstrip()
        depot = {"depot": nodes[problem.start or 0]} if _has_routes(problem) else {}
        return {"name": self.name, "cost": f"{self.cost:.15g}{unit}", **depot, **paths}

    def to_dict(self) -> dict[str, Any]:
        """Returns `name`, `cost`, `network_cost`, and `tour` or `depot` and `routes`.

        Named nodes add `names` and `depot_name`.
        """
        labels, result = self.problem.labels, {"name": self.name, "cost": self.cost, "network_cost": self.network_cost}
        names = [[labels[row] for row in path] for path in self.paths] if labels else []
        if not _has_routes(self.problem):
            return result | {"tour": self.tour} | ({"names": names[0]} if labels else {})
        named = {"names": names, "depot_name": labels[self.problem.start or 0]} if labels else {}
        return result | {"depot": self.depot, "routes": self.routes} | named

    def save(self, path: PathLike) -> None:
        """Writes the answer to a new file, atomically.

        Args:
            path: a `.csv` file; or a TSPLIB `.tour` for a tour, or a CVRPLIB `.sol` for routes. It must not exist yet.
        """
        check_destination(self.problem, path)
        if Path(path).suffix.lower() == ".csv":
            text = answers.format_stops(self.problem, self.trips)
        elif not _has_routes(self.problem):
            text = answers.format_tour(self.name, self.tour, self.cost, self.problem.open_path)
        else:
            numbers = answers.sol_numbers(self.problem)
            text = answers.format_routes(
                [numbers[path] for path in self.paths], self.cost, numbers[self.problem.start or 0]
            )
        write_atomically(path, text, replace=False)

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the tour or routes."""
        from ptrjax import plots

        problem = self.problem
        title = f"{self.name}: cost {self.cost:,.10g}"
        if _has_routes(problem):
            title += f"\ndepot: {problem.describe(problem.start or 0)[:60]}"
        labels = problem.shown_names() if problem.labels else None
        space: Any = "globe" if is_on_globe(problem) else "none" if problem.coordinates is None else "plane"
        return plots.trips(for_drawing(problem), self.trips, title, labels, space)

    def __repr__(self) -> str:
        routes = f", {len(self.paths)} routes" if _has_routes(self.problem) else ""
        return f"Solution({self.name!r}, {len(self.problem)} nodes{routes}, cost {self.cost})"


def _has_routes(problem: Problem) -> bool:
    return problem.kind in ("routes", "day")


def _own_suffix(problem: Problem) -> str:
    return ".tour" if problem.kind == "tour" else ".sol"


def usual_suffix(problem: Problem, source: PathLike = "") -> str:
    """The suffix of an answer that goes in a folder: tables give tables. `source` is the file that was read."""
    if problem.is_workbook:
        return ".xlsx"
    return ".csv" if problem.columns or plain_name(source).suffix.lower() in (".csv", ".tsv") else _own_suffix(problem)


def check_destination(problem: Problem, path: PathLike) -> None:
    check_new(path)
    if Path(path).suffix.lower() not in (_own_suffix(problem), ".csv", ".txt", ""):
        raise ValueError(f"The answer to {problem.name} goes in a {_own_suffix(problem)} or .csv file, not {path}")
