"""Answers as text: TSPLIB's `.tour`, CVRPLIB's `.sol`, and CSV."""

import csv
import io
from collections.abc import Iterator, Sequence

import numpy as np

from ptrjax.formats.numerals import is_number
from ptrjax.formats.problem import Column, Problem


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


def format_stops(problem: Problem, trips: Sequence[np.ndarray]) -> str:
    """Writes CSV with a row for each stop: its trip, its position, the input's columns, and the leg's cost."""
    columns = list(problem.columns or _own_columns(problem))
    numbers = Column("node", tuple(map(str, problem.node_ids)))
    taken = {column.heading for column in columns}

    def free(heading: str) -> str:
        return free(f"planned_{heading}") if heading in taken else heading

    if numbers not in columns:
        columns.insert(0, numbers._replace(heading=free("node")))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([free("route"), free("position"), *(_inert(column.heading) for column in columns), free("cost")])
    for route, trip in enumerate(trips, start=1):
        legs = [0, *_numbers(problem.between(trip[:-1], trip[1:]))]
        for position, (row, leg) in enumerate(zip(trip, legs, strict=True), start=1):
            writer.writerow([route, position, *(_inert(column.cells[row]) for column in columns), leg])
    return text.getvalue()


def _own_columns(problem: Problem) -> Iterator[Column]:
    if problem.labels:
        yield Column("name", problem.labels)
    if problem.coordinates is not None:
        headings = ("latitude", "longitude") if problem.metric == "GREAT_CIRCLE" else ("x", "y")
        yield from map(Column, headings, map(_numbers, problem.coordinates.T))
    if problem.demands is not None:
        yield Column("demand", _numbers(problem.demands))


def _numbers(values: np.ndarray) -> tuple[str, ...]:
    return tuple(str(int(value) if value.is_integer() else value) for value in values.astype(float).tolist())


def _inert(cell: str) -> str:
    """Escapes a cell that a spreadsheet would run as a formula, and replaces carriage returns, which end a row."""
    cell, start = cell.replace("\r\n", "\n").replace("\r", "\n"), cell.strip()
    return f"'{cell}" if start.startswith(("=", "+", "-", "@")) and not is_number(start) else cell
