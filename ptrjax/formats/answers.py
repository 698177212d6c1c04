"""Answers as text: TSPLIB's `.tour`, the `.sol` of CVRPLIB and of OPLib, and CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ptrjax.formats.day import Day
from ptrjax.formats.digits import Scale, exact
from ptrjax.formats.numerals import is_number
from ptrjax.formats.problem import Column, Problem
from ptrjax.formats.sheets import Sheets

_TOTALS = {"vehicle": "", "load": "route_", "distance": "route_", "duration": "route_"}  # with their headings' prefixes


def format_tour(name: str, tour: Sequence[int], length: float, open_path: bool = False) -> str:
    comment = f"Length {length}" + (", without the way back" if open_path else "")
    header = [f"NAME : {name}", f"COMMENT : {comment}", "TYPE : TOUR", f"DIMENSION : {len(tour)}", "TOUR_SECTION"]
    return "\n".join([*header, *map(str, tour), "-1", "EOF", ""])


def format_routes(routes: Sequence[np.ndarray], cost: float, depot: int = 0) -> str:
    """Writes CVRPLIB's `.sol` format. It assumes that the depot is 0, so any other gets a `Depot` line."""
    lines = [f"Route #{number}: {' '.join(map(str, route))}" for number, route in enumerate(routes, start=1)]
    return "\n".join([*lines, *([f"Depot {depot}"] if depot else []), f"Cost {cost}", ""])


def sol_numbers(problem: Problem) -> np.ndarray:
    """Returns the nodes' numbers in a `.sol` file: one less than their own, unless those already start at 0."""
    return problem.node_ids - (problem.node_ids.min() > 0)


def format_prizes(problem: Problem, tour: Sequence[int], prize: float, length: float) -> str:
    """Writes OPLib's `.sol` format."""
    values = _numbers(np.array([len(problem), problem.budget, len(tour), prize, length]))
    keys = "DIMENSION", "COST_LIMIT", "ROUTE_NODES", "ROUTE_SCORE", "ROUTE_COST"
    header = [f"NAME : {problem.name}", "TYPE : OP", *map("{} : {}".format, keys, values)]
    return "\n".join(map(str, [*header, "NODE_SEQUENCE_SECTION", *tour, -1, "DEPOT_SECTION", tour[0], -1, "EOF", ""]))


def given_columns(problem: Problem) -> list[Column]:
    """The columns of the input as they were written, after the nodes' numbers unless those are one of them."""
    columns = list(problem.columns or _own_columns(problem))
    numbers = Column("node", tuple(map(str, problem.node_ids)))
    return columns if numbers in columns else [numbers._replace(heading=free_heading("node", columns)), *columns]


def free_heading(heading: str, columns: Sequence[Column]) -> str:
    """A heading for an added column, which none of the user's `columns` has."""
    return free_heading(f"planned_{heading}", columns) if heading in (x.heading for x in columns) else heading


def format_stops(problem: Problem, trips: Sequence[np.ndarray]) -> str:
    """Writes CSV with a row for each stop: its trip, its position, the input's columns, and the leg's cost."""
    legs = ([0, *_numbers(problem.between(trip[:-1], trip[1:]))] for trip in trips)
    return _csv(problem, trips, ["cost"], ([[leg] for leg in each] for each in legs))


def format_day(sheets: Sheets) -> str:
    """Writes CSV as `format_stops` does, with each visit's times and load, and its route's vehicle and totals."""
    trips = [[visit.row for visit in route.visits] for route in sheets.routes]
    headings: list[str] = []
    added = []
    for route in sheets.routes:
        totals = {key: cell for key, cell in sheets.summary(route).items() if key in _TOTALS}
        rows = [row for _, row in sheets.visits(route)]
        headings = [*map(sheets.key, rows[0]), *(_TOTALS[key] + sheets.key(key) for key in totals)]
        added.append([[_inert(str(x or "")) for x in (*row.values(), *totals.values())] for row in rows])
    return _csv(sheets.problem, trips, headings, added)


def _csv(problem: Problem, trips: Sequence[Any], headings: Sequence[str], added: Iterable[Sequence[Any]]) -> str:
    """`added` has the cells under `headings`, for each visit of each trip."""
    columns, text = given_columns(problem), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    route, position, *last = (free_heading(heading, columns) for heading in ("route", "position", *headings))
    writer.writerow([route, position, *(_inert(column.heading) for column in columns), *last])
    for number, (trip, rows) in enumerate(zip(trips, added, strict=True), start=1):
        for place, (row, cells) in enumerate(zip(trip, rows, strict=True), start=1):
            writer.writerow([number, place, *(_inert(column.cells[row]) for column in columns), *cells])
    return text.getvalue()


def _own_columns(problem: Problem) -> Iterator[Column]:
    if problem.labels:
        yield Column("name", problem.labels)
    if problem.coordinates is not None:
        headings = ("latitude", "longitude") if problem.metric == "GREAT_CIRCLE" else ("x", "y")
        yield from map(Column, headings, map(_numbers, problem.coordinates.T))
    day = problem.day or Day()
    for heading, values in ("demand", problem.demands), ("pickup", day.pickups), ("prize", problem.prizes):
        if values is not None:
            yield Column(heading, _numbers(values))
    if day.windows is not None:
        yield from (Column(x, _times(day, at)) for x, at in zip(("earliest", "latest"), day.windows.T, strict=True))
    if day.service is not None:
        yield Column("service", _numbers(day.service))


def _times(day: Day, values: np.ndarray) -> tuple[str, ...]:
    def shown(value: float) -> str:
        return Scale(int(value % 1 > 0), True).text(value) if day.clock else str(exact(value))

    return tuple(shown(value) if value < np.inf else "" for value in values.tolist())


def _numbers(values: np.ndarray) -> tuple[str, ...]:
    return tuple(str(int(value) if value.is_integer() else value) for value in values.astype(float).tolist())


def _inert(cell: str) -> str:
    """Escapes a cell that a spreadsheet would run as a formula, and replaces carriage returns, which end a row."""
    cell, start = cell.replace("\r\n", "\n").replace("\r", "\n"), cell.strip()
    return f"'{cell}" if start.startswith(("=", "+", "-", "@")) and not is_number(start) else cell
