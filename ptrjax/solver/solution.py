"""An answer to a user's problem."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptrjax.formats import answers
from ptrjax.formats.plane import for_drawing
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import PathLike, check_new
from ptrjax.solver.validity import fault

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A tour or, where the nodes have demands, routes. One that is not valid cannot be made."""

    problem: Problem
    paths: list[np.ndarray]  # rows from 0: the tour alone, or each route without the depot

    def __post_init__(self) -> None:
        if reason := fault(self.problem, [path.tolist() for path in self.paths]):
            raise ValueError(f"The answer to {self.name} is not valid: {reason}")

    @property
    def name(self) -> str:
        return self.problem.name

    @property
    def order(self) -> np.ndarray:
        """The tour as rows from 0, so that `coordinates[order]` is its points."""
        if self.problem.demands is not None:
            raise AttributeError("A problem with demands has routes, not a tour")
        return self.paths[0]

    @property
    def tour(self) -> list[int]:
        """Each node once, numbered as the file numbers them, or by row from 1."""
        return self.problem.node_ids[self.order].tolist()

    @property
    def routes(self) -> list[list[int]]:
        """Each route's customers, numbered as in `tour`."""
        if self.problem.demands is None:
            raise AttributeError("A problem without demands has a tour, not routes")
        return [self.problem.node_ids[path].tolist() for path in self.paths]

    @property
    def trips(self) -> list[np.ndarray]:
        """The rows as they are travelled, with the depot and any way back."""
        trips = [
            path if self.problem.demands is None else np.append(self.problem.start or 0, path) for path in self.paths
        ]
        return trips if self.problem.open_path else [np.append(trip, trip[0]) for trip in trips]

    @property
    def cost(self) -> int | float:
        """In the problem's units, by its rounding rule."""
        total = sum(float(self.problem.between(trip[:-1], trip[1:]).sum()) for trip in self.trips)
        return int(total) if self.problem.has_whole_costs() else float(total)

    def to_dict(self) -> dict[str, Any]:
        """`name`, `cost`, `tour` or `routes`, and `names` of the same shape if the nodes have any."""
        is_tour, labels = self.problem.demands is None, self.problem.labels
        result = {"name": self.name, "cost": self.cost} | ({"tour": self.tour} if is_tour else {"routes": self.routes})
        names = [[labels[row] for row in path] for path in self.paths] if labels else None
        return result if names is None else result | {"names": names[0] if is_tour else names}

    def save(self, path: PathLike) -> None:
        """Writes a new file: CSV if its name ends in .csv, else a TSPLIB `.tour` or a CVRPLIB `.sol`."""
        check_destination(self.problem, path)
        if Path(path).suffix.lower() == ".csv":
            text = answers.format_stops(self.problem, self.trips)
        elif self.problem.demands is None:
            text = answers.format_tour(self.name, self.tour, self.cost, self.problem.open_path)
        else:
            text = answers.format_routes(self.paths, self.cost)
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)

    def plot(self) -> "Figure":
        from ptrjax import plots

        title = f"{self.name}: cost {self.cost:,.10g}"
        return plots.trips(for_drawing(self.problem), self.trips, title, self.problem.labels)

    def __repr__(self) -> str:
        routes = "" if self.problem.demands is None else f", {len(self.paths)} routes"
        return f"Solution({self.name!r}, {len(self.problem)} nodes{routes}, cost {self.cost})"


def usual_suffix(problem: Problem) -> str:
    return ".tour" if problem.demands is None else ".sol"


def check_destination(problem: Problem, path: PathLike) -> None:
    check_new(path)
    if Path(path).suffix.lower() in {".tour", ".sol"} - {usual_suffix(problem)}:
        raise ValueError(f"The answer to {problem.name} goes in a {usual_suffix(problem)} or .csv file, not {path}")
