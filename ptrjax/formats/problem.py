"""`Problem`: a routing problem as the user gave it, in its own units."""

import dataclasses
import re
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Num

from ptrjax.formats import names
from ptrjax.formats.chains import fixed_chains
from ptrjax.formats.day import Day
from ptrjax.formats.distances import DISTANCES, UNROUNDED
from ptrjax.formats.options import Layout, Question
from ptrjax.formats.text import printable

MAX_NODES, MAX_MATRIX_NODES = 100_000, 4096
LARGEST = 1e11  # the limit of coordinates and costs; beyond it, a sum of rounded distances would not be exact
HALF_FILLED = "half of the cost matrix is 0 or blank. Fill in the costs of both directions"


def check_size(count: int, is_matrix: bool = False) -> None:
    if is_matrix and count > MAX_MATRIX_NODES:
        raise ValueError(f"a matrix of costs may have at most {MAX_MATRIX_NODES:,} nodes, and this one has {count:,}")
    if not 1 <= count <= MAX_NODES:
        raise ValueError(f"a problem must have from 1 to {MAX_NODES:,} nodes, and this one has {count:,}")


def is_frame(source: Any) -> bool:
    """Returns whether `source` is a pandas or Polars DataFrame."""
    return hasattr(source, "columns") and (hasattr(source, "to_csv") or hasattr(source, "write_csv"))


def as_written(numbers: Any) -> np.ndarray:
    """Converts numbers to float64, taking a narrower float as the decimal that it prints as.

    A plain cast would turn a float32's 0.1 into 0.10000000149, and ten such demands would exceed a capacity of 1.
    """
    if isinstance(numbers, list | tuple):
        return np.array(list(map(as_written, numbers)), np.float64)
    array = np.asarray(numbers)
    return (array.astype(str) if array.dtype in (np.float16, np.float32) else array).astype(np.float64)


class Column(NamedTuple):
    """A column of the input, as it was written."""

    heading: str
    cells: tuple[str, ...]
    is_unused: bool = False


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A routing problem in its own units: N nodes, the costs between them, and the constraints on an answer.

    Make one with `formats.read_problem` or `Problem.from_array`. A node's "row" is its index from 0 in these arrays,
    and its "number" is its entry in `node_ids`, which is what files and solutions show.

    Attributes:
        name: the problem's name, from its file.
        node_ids: [N], the nodes' numbers.
        coordinates: [N, 2]. If there is also a `matrix`, they are used only for drawing.
        metric: how costs follow from coordinates: "EXACT_2D" (Euclidean), "GREAT_CIRCLE" (kilometres between latitudes
            and longitudes), "EXACT_MAN_2D", "EXACT_MAX_2D", or one of TSPLIB's rounded rules, such as "EUC_2D".
        matrix: [N, N], the costs from row to column, with a diagonal of 0; or None to compute them from coordinates.
        labels: the nodes' names, if they have any.
        demands: [N]. With demands this is a vehicle routing problem, and without them a travelling salesman problem.
        capacity: what one vehicle can carry.
        start: the row of the depot, or of the tour's first node.
        open_path: whether the answer ends at its last stop, without returning to the start.
        fixed_edges: pairs of rows that must be adjacent in the tour; in that order, if costs are directed.
        no_road: the large cost in `matrix` that stands for a missing road, if there is one.
        aliases: further columns of names, by which `row_of` also finds a node.
        columns: the columns of the table that it was read from, which are copied into a CSV answer.
        blank_demands: the rows whose demand is 0 because their cell was blank.
        day: hours, a fleet and the other constraints of a real day, if it has any.
        prizes: [N]. With prizes this is an orienteering problem: a round trip from `start` that collects the most.
        budget: the greatest length of that trip.

    Examples:
        >>> import ptrjax
        >>> problem = ptrjax.Problem.from_array([[0, 0], [3, 0], [3, 4]])
        >>> problem.node_ids.tolist(), problem.costs()[0].tolist()
        ([1, 2, 3], [0.0, 3.0, 5.0])
    """

    name: str
    node_ids: Int[np.ndarray, " N"]
    coordinates: Float[np.ndarray, "N 2"] | None = None
    metric: str = "EXACT_2D"
    matrix: Float[np.ndarray, "N N"] | None = None
    labels: tuple[str, ...] | None = None
    demands: Num[np.ndarray, " N"] | None = None
    capacity: float | None = None
    start: int | None = None
    open_path: bool = False
    fixed_edges: tuple[tuple[int, int], ...] = ()
    no_road: float | None = None
    aliases: tuple[tuple[str, ...], ...] = ()
    columns: tuple[Column, ...] = ()
    blank_demands: tuple[int, ...] = ()
    day: Day | None = None
    prizes: Num[np.ndarray, " N"] | None = None
    budget: float | None = None

    def __post_init__(self) -> None:
        check_size(len(self), self.matrix is not None)
        if self.demands is not None:
            object.__setattr__(self, "demands", as_written(self.demands))
        if self.capacity is not None:
            object.__setattr__(self, "capacity", float(as_written(self.capacity)))
        if self.coordinates is not None:
            self._require(np.abs(self.coordinates) <= LARGEST, "its coordinates must be finite and within 1e11 of 0")
            if self.metric == "GREAT_CIRCLE":
                self._require(np.abs(self.coordinates[:, 0]) <= 90, "its latitude must be from -90 to 90")
                self._require(np.abs(self.coordinates[:, 1]) <= 360, "its longitude must be from -360 to 360")
        if self.matrix is not None:
            usable = (self.matrix >= 0) & (self.matrix <= LARGEST)
            self._require(usable, "its costs must be from 0 to 1e11; give a missing road a large cost")
            if len(self) > 2 and np.triu(self.matrix).any() != np.tril(self.matrix).any():
                raise ValueError(HALF_FILLED)
        if self.demands is not None:
            if (shape := self.demands.shape) != (len(self),):
                raise ValueError(f"demands must have one number for each of {len(self)} nodes, got {shape}")
            self._require((self.demands >= 0) & (self.demands < np.inf), "its demand must be finite and not negative")
        if self.capacity is not None and not 0 < self.capacity < np.inf:
            raise ValueError(f"the capacity must be positive and finite, not {self.capacity}")

    def _require(self, holds: np.ndarray, message: str) -> None:
        if not holds.all():
            raise ValueError(f"{self.describe(int(np.argwhere(~holds)[0, 0]))}: {message}")

    def __len__(self) -> int:
        return len(self.node_ids)

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, {len(self)} nodes, {self.metric if self.matrix is None else 'matrix'})"

    @classmethod
    def from_array(
        cls, array: Any, *, demands: Any = None, latlon: bool = False, name: str = "array", layout: Layout | None = None
    ) -> Self:
        """Makes a problem from an array.

        Args:
            array: coordinates [N, 2], or costs [N, N] from row to column.
            demands: [N], for a vehicle routing problem.
            latlon: whether the coordinates are degrees of latitude and longitude, in that order.
            name: the problem's name.
            layout: "points" or "matrix", to say which the array is. Without it, a 2 x 2 array is two points.

        Returns:
            The problem, with its nodes numbered from 1.
        """
        if is_frame(array):
            raise ValueError("a DataFrame's labels would be lost; give it to solve or read_problem, or give its values")
        if np.iscomplexobj(array) or np.ma.is_masked(array):
            raise ValueError("an array must hold real numbers, none of them masked")
        shape = np.shape(array)
        is_points = latlon or (layout == "points" if layout else shape[1:] == (2,))
        if len(shape) != 2 or shape[1] != (2 if is_points else shape[0]) or (latlon and layout == "matrix"):
            raise ValueError(f"an array must be coordinates [nodes, 2] or costs [nodes, nodes], got {shape}")
        check_size(shape[0], not is_points)
        values, node_ids = np.array(array, np.float64), np.arange(1, shape[0] + 1)
        if is_points:
            return cls(name, node_ids, values, "GREAT_CIRCLE" if latlon else "EXACT_2D", demands=demands)
        np.fill_diagonal(values, 0)
        return cls(name, node_ids, matrix=values, demands=demands)

    def describe(self, row: int) -> str:
        """Returns a phrase for the node at `row`, for use in messages, such as "node 3 (Paris)"."""
        name = printable(self.labels[row]) if self.labels else ""
        return f"node {self.node_ids[row]}" + (f" ({name})" if name else "")

    def shown_names(self) -> list[str]:
        """Returns a distinct label for each node: its name, its number, or both if the name is shared."""
        numbers = self.node_ids.tolist()
        return names.told_apart(self.labels, numbers) if self.labels else list(map(str, numbers))

    def row_of(self, node: int | str) -> int:
        """Finds a node.

        Args:
            node: an int is a node's number. A str is its name or its number; write "name=3" or "number=3" to say which.

        Returns:
            The node's row.
        """
        text, known = str(node), (self.labels or (), *self.aliases)
        digits, numbers = text.removeprefix("number="), self.node_ids.tolist()
        numbered = [numbers.index(int(digits))] if digits.isdecimal() and int(digits) in numbers else []
        if numbered and not isinstance(node, str):
            return numbered[0]
        named = names.rows_named(text, known) or names.rows_named(text.removeprefix("name="), known)
        if numbered and named and numbered[0] not in named:
            raise Question(
                f"{text!r} is the number of {self.describe(numbered[0])} and the name of {self.describe(named[0])}",
                f"Give --start number={text} or --start name={text}",
            )
        if len(found := numbered or named) > 1:
            raise ValueError(f"several nodes are named {node!r}; give the number of one, such as {numbers[found[0]]}")
        if not found:
            raise ValueError(f"there is no node {node!r}; they are numbered {min(numbers)} to {max(numbers)}")
        return found[0]

    def stated(self, *, capacity: float | None = None, start: int | str | None = None, open_path: bool = False) -> Self:
        """Applies the user's options, and finds the depot if the problem needs one.

        Args:
            capacity: replaces the problem's own.
            start: the first node or the depot, as `row_of` takes it. It replaces the problem's own.
            open_path: if true, the answer does not return to the start.

        Returns:
            A copy that is ready to solve.

        Raises:
            ValueError: if no answer can exist, or it is not clear which node is the depot.
        """
        problem = dataclasses.replace(
            self,
            capacity=self.capacity if capacity is None else capacity,
            start=self.start if start is None else self.row_of(start),
            open_path=self.open_path or open_path,
        )
        if problem.demands is None:
            if problem.capacity is not None:
                hint = ". Name their column with --column demand=HEADING"
                raise ValueError("there is a capacity, but the nodes have no demands" + (hint if self.columns else ""))
            problem.chains()
            return problem
        if problem.capacity is None:
            raise ValueError("the nodes have demands, so give a capacity with --capacity")
        if problem.fixed_edges:
            raise ValueError("fixed edges are not supported together with demands")
        depot = problem._depot() if problem.start is None else problem.start
        if problem.demands[depot]:
            raise ValueError(
                f"the depot, {self.describe(depot)}, has a demand; make it 0, or name another with --start"
            )
        problem._require(problem.demands <= problem.capacity, f"its demand is above the capacity, {problem.capacity:g}")
        return dataclasses.replace(problem, start=depot)

    def called_depot(self) -> list[int]:
        """Returns the rows that the table calls a depot, by a cell such as "Depot" or "Depot Berlin"."""
        texts = [cells for cells in (self.labels, *(column.cells for column in self.columns)) if cells]
        rows = {row for cells in texts for row, cell in enumerate(cells) if names.BASE.fullmatch(names.folded(cell))}
        return sorted(rows.union(self._named(names.BASE_AT)))

    def _named(self, pattern: re.Pattern[str]) -> list[int]:
        return [row for row, name in enumerate(self.labels or ()) if pattern.fullmatch(names.folded(name))]

    def _depot(self) -> int:
        """Finds the depot: the node that is called one, or else the only one without a demand.

        If several have no demand and the nodes have no names, it is the first. Any other doubt raises a `Question`.
        """
        assert self.demands is not None
        free, called = np.flatnonzero(self.demands == 0).tolist(), self.called_depot()
        if not free:
            return (called or [0])[0]
        bases = [row for row in called if not self.demands[row]]
        # If the first row has no demand, several "warehouses" with demands are its customers, not rival depots.
        rivals = called + self._named(names.MAYBE_BASE) if free[0] else called if len(called) == 1 else []
        if not bases and (loaded := [row for row in rivals if self.demands[row]]):
            raise Question(
                f"{self.describe(loaded[0])} is called a depot but has a demand, and {self.describe(free[0])} has none",
                "Name the depot with --start, and make its demand 0",
            )
        choices = bases or free
        if len(choices) > 1 and (self.labels or bases or self.node_ids.argmin() or 0 not in choices):
            raise Question(
                f"{' and '.join(map(self.describe, choices[:2]))} have no demand, so either may be the depot",
                "Name it with --start",
            )
        if not bases and choices[0] and choices[0] in self.blank_demands:
            raise Question(
                f"the demand of {self.describe(choices[0])} is blank, so it may be the depot or have been left out",
                "If it is the depot, name it with --start; if not, fill in its demand and add a row for the depot",
            )
        return choices[0]

    def chains(self) -> list[list[int]]:
        """Returns the runs of rows that a tour must contain, because of `fixed_edges` or an open path's fixed start.

        An open path is solved as a tour through one extra node, row N, which then comes just before the start.
        """
        gap = [(len(self), self.start)] if self.open_path and self.start is not None else []
        edges = [*self.fixed_edges, *gap]
        return fixed_chains(edges, self.is_directed(), self.describe) if edges else []

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the cost from each row in `sources` to the matching row in `targets`. The two broadcast."""
        if self.matrix is not None:
            return self.matrix[sources, targets]
        assert self.coordinates is not None
        costs = DISTANCES[self.metric](self.coordinates[sources], self.coordinates[targets])
        return np.where(sources == targets, 0.0, costs)

    def costs(self, rows: Int[np.ndarray, " M"] | None = None) -> Float[np.ndarray, "M M"]:
        """Returns a new float64 matrix of the costs from row to column, among the given `rows` or among all."""
        rows = np.arange(len(self)) if rows is None else rows
        return self.between(rows[:, None], rows)

    def travel_times(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the time from each row in `sources` to the matching row in `targets`; 0 if no times are known."""
        day = self.day or Day()
        if day.durations is not None:
            return day.durations[sources, targets]
        return self.between(sources, targets) * (day.pace or 0.0)

    def has_whole_costs(self) -> bool:
        """Returns whether every cost is a whole number."""
        return self.metric not in UNROUNDED if self.matrix is None else not (self.matrix % 1).any()

    def is_directed(self) -> bool:
        """Returns whether any cost differs from that of the way back."""
        return self.matrix is not None and not np.array_equal(self.matrix, self.matrix.T)

    def rows_from_start(self) -> np.ndarray:
        """Returns all rows, rotated so that `start` comes first."""
        return np.roll(np.arange(len(self)), -(self.start or 0))
