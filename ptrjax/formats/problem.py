"""`Problem`: a routing problem as the user gave it, in its own units."""

import dataclasses
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Num

from ptrjax.formats import names, stating
from ptrjax.formats.chains import fixed_chains
from ptrjax.formats.day import Day
from ptrjax.formats.day_checks import check_day
from ptrjax.formats.distances import DISTANCES, UNROUNDED
from ptrjax.formats.numerals import LARGEST, as_written
from ptrjax.formats.options import Layout, Question
from ptrjax.formats.text import printable

MAX_NODES, MAX_MATRIX_NODES = 100_000, 4096
HALF_FILLED = "half of the cost matrix is 0 or blank. Fill in the costs of both directions"


def check_size(count: int, is_matrix: bool = False) -> None:
    if is_matrix and count > MAX_MATRIX_NODES:
        raise ValueError(f"a matrix of costs may have at most {MAX_MATRIX_NODES:,} nodes, and this one has {count:,}")
    if not 1 <= count <= MAX_NODES:
        raise ValueError(f"a problem must have from 1 to {MAX_NODES:,} nodes, and this one has {count:,}")


def is_frame(source: Any) -> bool:
    """Returns whether `source` is a pandas or Polars DataFrame."""
    return hasattr(source, "columns") and (hasattr(source, "to_csv") or hasattr(source, "write_csv"))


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
        unit: the unit of the costs, where the input shows it: "km", "m", "mi", "h", "min" or "s". Otherwise "".
        is_workbook: whether it was read from an Excel workbook.
        needs_capacity: whether its day was read without a fleet, so that loads need a capacity.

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
    unit: str = ""
    is_workbook: bool = False
    needs_capacity: bool = False

    def __post_init__(self) -> None:
        check_size(len(self), self.matrix is not None)
        if self.metric == "GREAT_CIRCLE" and self.matrix is None:
            object.__setattr__(self, "unit", "km")
        for name in "capacity", "budget":
            if getattr(self, name) is not None:
                object.__setattr__(self, name, limit := float(as_written(getattr(self, name))))
                if not 0 < limit < np.inf:
                    raise ValueError(f"the {name} must be positive and finite, not {limit}")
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
        for name, each in ("demands", "demand"), ("prizes", "prize"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, as_written(getattr(self, name)))
                self.check_amounts(getattr(self, name), name, each)
        if self.day is not None:
            check_day(self, self.day)

    @property
    def kind(self) -> Literal["tour", "routes", "day", "orienteering"]:
        """What an answer is: one tour, routes under one capacity, a day's plan, or a trip that collects prizes."""
        if self.prizes is not None:
            return "orienteering"
        return "day" if self.day is not None else "tour" if self.demands is None else "routes"

    def check_amounts(self, amounts: Num[np.ndarray, " N"], name: str, each: str) -> None:
        """Raises unless there is one finite amount for each node, and none is negative.

        Args:
            amounts: such as the demands.
            name: what messages call the array.
            each: what they call one of its numbers.
        """
        if amounts.shape != (len(self),):
            raise ValueError(f"{name} must have one number for each of {len(self)} nodes, got {amounts.shape}")
        self._require((amounts >= 0) & (amounts < np.inf), f"its {each} must be finite and not negative")

    def _require(self, holds: np.ndarray, message: str) -> None:
        if not holds.all():
            raise ValueError(f"{self.describe(int(np.argwhere(~holds)[0, 0]))}: {message}")

    def __len__(self) -> int:
        return len(self.node_ids)

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, {len(self)} nodes, {self.metric if self.matrix is None else 'matrix'})"

    @classmethod
    def from_array(
        cls,
        array: Any,
        *,
        demands: Any = None,
        latlon: bool = False,
        name: str = "array",
        layout: Layout | None = None,
        day: Day | None = None,
        prizes: Any = None,
        budget: float | None = None,
    ) -> Self:
        """Makes a problem from an array.

        Args:
            array: coordinates [N, 2], or costs [N, N] from row to column.
            demands: [N], for a vehicle routing problem.
            latlon: whether the coordinates are degrees of latitude and longitude, in that order.
            name: the problem's name.
            layout: "points" or "matrix", to say which the array is. Without it, a 2 x 2 array is two points.
            day: hours, a fleet and other constraints.
            prizes: [N], for an orienteering problem.
            budget: the greatest length of the trip that collects them.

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
            problem = cls(name, node_ids, values, "GREAT_CIRCLE" if latlon else "EXACT_2D")
        else:
            np.fill_diagonal(values, 0)
            problem = cls(name, node_ids, matrix=values)
        return dataclasses.replace(problem, demands=demands, day=day, prizes=prizes, budget=budget)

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
        return stating.stated(self, capacity, None if start is None else self.row_of(start), open_path)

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
