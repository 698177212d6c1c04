"""Solomon's and Homberger's files of routing problems with time windows."""

import dataclasses
import re

import numpy as np

from ptrjax.formats.day import Day, Vehicle, check_stops
from ptrjax.formats.numerals import to_numbers
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import lines_of, printable

_HEAD = re.compile(r"^[ \t]*(VEHICLE[ \t]*\n\s{0,200})?NUMBER[ \t]+CAPACITY[ \t]*$", re.IGNORECASE | re.MULTILINE)
_HEADINGS = re.compile(r"CUSTOMER|CUST\W*NO\W*X\w*\W*Y\w*\W*DEMAND\W*READY\W*TIME\W*DUE\W*\w*\W*SERVICE.*", re.I)


def is_solomon(text: str) -> bool:
    return bool(_HEAD.search(text[:2000]))


def parse_solomon(text: str, default_name: str, metric: str | None = None) -> Problem:
    """Parses the file. Without a `metric`, each arc is cut to one decimal, as for the published costs."""
    head = _HEAD.search(text)
    assert head is not None
    fleet, table = _numbers(text[head.end() :], text.count("\n", 0, head.end()) + 1)
    numbers = table[:, 0]
    if (numbers % 1).any() or len(set(numbers)) < len(numbers) or np.abs(numbers).max() > 1e15:
        raise ValueError("the customers' numbers must be whole, and all different")
    problem = Problem(
        printable(text[: head.start()].strip().partition("\n")[0].strip() or default_name),
        numbers.astype(int),
        table[:, 1:3],
        demands=table[:, 3],
        capacity=fleet[1],
        start=int(numbers.argmin()),
    )
    count = int(fleet[0]) if fleet[0].is_integer() else fleet[0]
    day = Day((Vehicle(count),), windows=table[:, 4:6], service=table[:, 6], pace=1.0)
    return dataclasses.replace(problem, matrix=None if metric else np.floor(10 * problem.costs()) / 10, day=day)


def _numbers(text: str, first_line: int) -> tuple[np.ndarray, np.ndarray]:
    """The fleet's two numbers, and a row of seven for each node."""
    rows: list[np.ndarray] = []
    for number, line in enumerate(lines_of(text), start=first_line):
        if not line.strip() or _HEADINGS.fullmatch(line.strip()):
            continue
        values = to_numbers(line.split(), ".")
        if values is None or len(values) != (7 if rows else 2) or not np.isfinite(values[:3]).all():
            expected = (
                "a number, x, y, demand, ready time, due time and service time" if rows else "NUMBER and CAPACITY"
            )
            raise ValueError(f"line {number}: expected {expected}, found {line.strip()[:60]!r}")
        rows.append(values)
        check_stops(len(rows) - 2)
    if len(rows) < 2:
        raise ValueError("it lists no customers")
    return rows[0], np.array(rows[1:])
