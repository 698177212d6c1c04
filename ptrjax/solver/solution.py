"""An answer to a user's problem."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from ptrjax.formats import answers
from ptrjax.formats.files import write_atomically
from ptrjax.formats.plane import for_drawing, is_on_globe
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import PathLike, check_new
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
    """

    problem: Problem
    paths: list[np.ndarray]
    proposed: list[np.ndarray] | None = None

    def __post_init__(self) -> None:
        if reason := fault(self.problem, [path.tolist() for path in self.paths]):
            raise ValueError(f"The answer to {self.name} is not valid: {reason}")

    @property
    def name(self) -> str:
        """The problem's name."""
        return self.problem.name

    @property
    def order(self) -> Int[np.ndarray, " N"]:
        """The tour as row indices from 0, so that `coordinates[order]` is its points in order."""
        if self.problem.demands is not None:
            raise AttributeError("A problem with demands has routes, not a tour")
        return self.paths[0]

    @property
    def tour(self) -> list[int]:
        """The tour, with each node once. Nodes have their numbers from the file, or for an array count from 1."""
        return self.problem.node_ids[self.order].tolist()

    @property
    def routes(self) -> list[list[int]]:
        """Each route's customers, numbered as in `tour`."""
        if self.problem.demands is None:
            raise AttributeError("A problem without demands has a tour, not routes")
        return [self.problem.node_ids[path].tolist() for path in self.paths]

    @property
    def depot(self) -> int:
        """The node where each route starts, numbered as in `tour`."""
        if self.problem.demands is None:
            raise AttributeError("A problem without demands has a tour, and no depot")
        return int(self.problem.node_ids[self.problem.start or 0])

    @property
    def trips(self) -> list[np.ndarray]:
        """Each path's row indices as they are travelled, including the depot and any way back."""
        return self._trips(self.paths)

    @property
    def cost(self) -> int | float:
        """The total cost, in the problem's units and rounded as its metric says."""
        return self._cost(self.paths)

    @property
    def network_cost(self) -> int | float | None:
        """The cost of the network's own best answer, before any polish; None if no network had a part in this one."""
        return None if self.proposed is None else self._cost(self.proposed)

    def _trips(self, paths: list[np.ndarray]) -> list[np.ndarray]:
        trips = [path if self.problem.demands is None else np.append(self.problem.start or 0, path) for path in paths]
        return trips if self.problem.open_path else [np.append(trip, trip[0]) for trip in trips]

    def _cost(self, paths: list[np.ndarray]) -> int | float:
        total = sum(float(self.problem.between(trip[:-1], trip[1:]).sum()) for trip in self._trips(paths))
        return int(total) if self.problem.has_whole_costs() else float(total)

    def to_dict(self) -> dict[str, Any]:
        """Returns `name`, `cost`, `network_cost`, and `tour` or `depot` and `routes`.

        Named nodes add `names` and `depot_name`.
        """
        labels, result = self.problem.labels, {"name": self.name, "cost": self.cost, "network_cost": self.network_cost}
        names = [[labels[row] for row in path] for path in self.paths] if labels else []
        if self.problem.demands is None:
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
        elif self.problem.demands is None:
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
        if problem.demands is not None:
            title += f"\ndepot: {problem.describe(problem.start or 0)[:60]}"
        labels = problem.shown_names() if problem.labels else None
        space: Any = "globe" if is_on_globe(problem) else "none" if problem.coordinates is None else "plane"
        return plots.trips(for_drawing(problem), self.trips, title, labels, space)

    def __repr__(self) -> str:
        routes = "" if self.problem.demands is None else f", {len(self.paths)} routes"
        return f"Solution({self.name!r}, {len(self.problem)} nodes{routes}, cost {self.cost})"


def usual_suffix(problem: Problem) -> str:
    return ".tour" if problem.demands is None else ".sol"


def check_destination(problem: Problem, path: PathLike) -> None:
    check_new(path)
    if Path(path).suffix.lower() not in (usual_suffix(problem), ".csv", ".txt", ""):
        raise ValueError(f"The answer to {problem.name} goes in a {usual_suffix(problem)} or .csv file, not {path}")
