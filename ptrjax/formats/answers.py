"""Answers as text: TSPLIB's `.tour`, CVRPLIB's `.sol`, and CSV."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from ptrjax.formats.problem import Problem


def format_tour(name: str, tour: Sequence[int], length: float, open_path: bool = False) -> str:
    comment = f"Length {length}" + (", without the way back" if open_path else "")
    header = [f"NAME : {name}", f"COMMENT : {comment}", "TYPE : TOUR", f"DIMENSION : {len(tour)}", "TOUR_SECTION"]
    return "\n".join([*header, *map(str, tour), "-1", "EOF", ""])


def format_routes(routes: Sequence[np.ndarray], cost: float) -> str:
    """CVRPLIB numbers a customer by its row from 0."""
    lines = [f"Route #{number}: {' '.join(map(str, route))}" for number, route in enumerate(routes, start=1)]
    return "\n".join([*lines, f"Cost {cost}", ""])


def format_stops(problem: Problem, trips: Sequence[np.ndarray]) -> str:
    """A CSV row for each stop of each trip, with the cost of getting there from the stop before."""
    columns: dict[str, Sequence[object]] = {"node": problem.node_ids.tolist()}
    if problem.labels:
        columns["name"] = list(map(_inert, problem.labels))
    if problem.coordinates is not None:
        names = ("latitude", "longitude") if problem.metric == "GREAT_CIRCLE" else ("x", "y")
        columns |= dict(zip(names, map(_numbers, problem.coordinates.T), strict=True))
    if problem.demands is not None:
        columns["demand"] = _numbers(problem.demands)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["route", "position", *columns, "cost"])
    for route, trip in enumerate(trips, start=1):
        legs = [0, *_numbers(problem.between(trip[:-1], trip[1:]))]
        for position, (row, leg) in enumerate(zip(trip, legs, strict=True), start=1):
            writer.writerow([route, position, *(column[row] for column in columns.values()), leg])
    return text.getvalue()


def _numbers(values: np.ndarray) -> list[int | float]:
    return [int(value) if value.is_integer() else value for value in values.tolist()]


def _inert(name: str) -> str:
    """A spreadsheet would run some names as formulas."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
