"""Problems in CSV files: a node on each row, or a cost matrix."""

import csv
import dataclasses
import io
import itertools
import re
from typing import NamedTuple

import numpy as np

from ptrjax.formats.problem import MAX_NODES, Problem, check_size
from ptrjax.formats.text import printable

_ROLES = {
    "x": r"x|xcoord(inate)?|coordx|xpos|posx|easting",
    "y": r"y|ycoord(inate)?|coordy|ypos|posy|northing",
    "latitude": r"(stop)?lat(itude)?(deg(rees)?)?",
    "longitude": r"(stop)?(lon|lng|long|longitude)(deg(rees)?)?",
    "demand": r"demands?|load|quantity|qty",
    "capacity": r"(vehicle)?capacity",
    "id": r"(node|stop|city|cust|customer|location)?(id|no|nr|number)|node|index",
    "name": r"(node|stop|city|customer|location|place)?name|label",
    "place": r"city|town|place|stop|location|customer|site|address",
}
_CONSTRAINT = re.compile(
    r"(time)?window.*|tw(start|end|early|late|open|close)|(ready|due|service|start|end|open|close)(time|date|duration)"
    r"|ready|due|service|earliest.*|latest.*|deadline|pickups?|delivery|priority|prize|vehicles?|(is)?depot|z|zcoord"
)
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(inf|infinity|nan)", re.IGNORECASE)
_HEADER_HINT = "Name the columns x and y, or latitude and longitude, in a header row"
_MOST_TITLE_ROWS = 20


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_table(text: str, name: str) -> Problem:
    rows, delimiter = _rows(text)
    numbers = _Numbers(delimiter)
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        roles = [_role(cell) for cell in row.cells]
        if {"x", "y"} <= set(roles) or {"latitude", "longitude"} <= set(roles):
            return _nodes(name, _columns(row.cells), rows[index + 1 :], len(row.cells), numbers)
    rows = list(itertools.dropwhile(_is_title, rows))
    if not rows:
        raise ValueError(f"it holds no table of nodes or costs. {_HEADER_HINT}")
    return _matrix(name, rows, numbers) or _nodes(name, _unnamed_columns(rows), rows, len(rows[0].cells), numbers)


def _rows(text: str) -> tuple[list[_Row], str]:
    """The rows that hold something, without the empty columns that spreadsheets add at the end."""
    lines = [line for line in text[:100_000].split("\n")[:200] if line.strip()]
    delimiter = next((mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) >= len(lines)), " ")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    stripped = ([cell.strip() for cell in cells] for cells in reader)
    filled = (_Row(reader.line_num, cells) for cells in stripped if any(cells))
    rows = list(itertools.islice(filled, MAX_NODES + _MOST_TITLE_ROWS + 1))
    if len(rows) > MAX_NODES + _MOST_TITLE_ROWS:
        raise ValueError(f"a problem may have at most {MAX_NODES:,} nodes, and this one has more")
    for row in rows:
        while not row.cells[-1]:
            row.cells.pop()
    return rows, delimiter


def _is_title(row: _Row) -> bool:
    return row.cells[0].startswith("#") or (len(row.cells) == 1 and not _NUMBER.fullmatch(row.cells[0]))


def _simplified(heading: str) -> str:
    """Without its unit, case and punctuation."""
    return re.sub(r"[(\[].*|[\W_]", "", heading.lower())


def _role(heading: str) -> str | None:
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, _simplified(heading))), None)


def _columns(header: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, heading in enumerate(header):
        if _CONSTRAINT.fullmatch(_simplified(heading)):
            raise ValueError(f"the column {heading!r} is not supported. Remove or rename it to solve without it")
        role = _role(heading)
        if role in columns and role not in ("id", "name", "place"):
            raise ValueError(f"the columns {header[columns[role]]!r} and {heading!r} both give the {role}")
        if role:
            columns.setdefault(role, index)
    if {"x", "y", "latitude", "longitude"} <= set(columns):
        raise ValueError("it has both x, y and latitude, longitude. Remove or rename one pair")
    return columns


def _unnamed_columns(rows: list[_Row]) -> dict[str, int]:
    """Only x and y, perhaps after names or after numbers that count the rows, can be told without a header."""
    first = [row.cells[0] for row in rows]
    counts_rows = any(first == [str(number + base) for number in range(len(rows))] for base in (0, 1))
    width = len(rows[0].cells)
    if all(map(_NUMBER.fullmatch, rows[0].cells[-2:])):
        if width == 2 and not (counts_rows and len(rows) > 4):
            return {"x": 0, "y": 1}
        if width == 3 and (counts_rows or not any(map(_NUMBER.fullmatch, first))):
            return {"id": 0, "x": 1, "y": 2}
    raise ValueError(f"line {rows[0].line}: it is not clear what the columns hold. {_HEADER_HINT}")


@dataclasses.dataclass(frozen=True)
class _Numbers:
    delimiter: str

    def __call__(self, rows: list[_Row]) -> np.ndarray:
        """All the numbers of a table at once, since they must agree about the decimal mark."""
        joined = " ".join(" ".join(row.cells) for row in rows)
        if "," in joined:
            may_be_thousands = self.delimiter != ";" and not re.search(r",(?!\d{3}\b)|\b(0|\d{4,}),", joined)
            if "." in joined or may_be_thousands:
                line, cell = next((row.line, cell) for row in rows for cell in row.cells if "," in cell)
                raise ValueError(f"line {line}: {cell[:40]!r} is ambiguous. Use decimal points and no other separator")
        return np.array([self._row(row) for row in rows])

    @staticmethod
    def _row(row: _Row) -> np.ndarray:
        try:
            return np.array([cell.replace(",", ".").replace("\u2212", "-") for cell in row.cells], np.float64)
        except ValueError:
            cell = next((cell for cell in row.cells if not _NUMBER.fullmatch(cell)), " ".join(row.cells))
            raise ValueError(f"line {row.line}: expected a number, found {cell[:40]!r}") from None


def _nodes(name: str, columns: dict[str, int], rows: list[_Row], width: int, numbers: _Numbers) -> Problem:
    check_size(len(rows))
    if any(re.fullmatch(r"(grand )?totals?:?|sum", cell, re.IGNORECASE) for cell in rows[-1].cells):
        raise ValueError(f"line {rows[-1].line} looks like a row of totals. Remove it, or rename the node")
    if wide := next((row for row in rows if len(row.cells) > width), None):
        raise ValueError(f"line {wide.line} has {len(wide.cells)} columns, not {width}. Is a comma in it unquoted?")
    column = {role: [[*row.cells, *[""] * width][index] for row in rows] for role, index in columns.items()}
    on_globe = "latitude" in column and "longitude" in column
    numeric = [column[role] for role in (("latitude", "longitude") if on_globe else ("x", "y"))]
    demands = column.get("demand", [""] * len(rows))
    # A blank demand is how people mark the depot. Any more of them are gaps.
    numeric.append([cell or "0" for cell in demands] if demands.count("") in (1, len(rows)) else demands)
    numeric.append([cell or "nan" for cell in column.get("capacity", [""] * len(rows))])
    values = numbers([_Row(row.line, cells) for row, *cells in zip(rows, *numeric, strict=True)])
    capacities = set(values[~np.isnan(values[:, 3]), 3].tolist())
    if len(capacities) > 1:
        raise ValueError("vehicles of different capacities are not supported")
    ids = column.get("id", [])
    numbered = _whole_numbers(ids)
    node_ids = np.array(numbered or range(1, len(rows) + 1))
    if len(set(node_ids.tolist())) < len(rows):
        twice = next(row for row in range(len(rows)) if node_ids[row] in node_ids[:row])
        raise ValueError(f"line {rows[twice].line}: node {node_ids[twice]} is listed twice")
    labels = column.get("name") or (None if numbered else ids) or column.get("place")
    return Problem(
        name,
        node_ids,
        values[:, :2],
        "GREAT_CIRCLE" if on_globe else "EXACT_2D",
        labels=_names(labels),
        demands=values[:, 2] if "demand" in column else None,
        capacity=capacities.pop() if capacities else None,
    )


def _whole_numbers(cells: list[str]) -> list[int] | None:
    matches = [re.fullmatch(r"(\d{1,18})(\.0+)?", cell) for cell in cells]
    return [int(match[1]) for match in matches if match] if all(matches) else None


def _names(cells: list[str] | None) -> tuple[str, ...] | None:
    return tuple(map(printable, cells)) if cells and any(cells) else None


def _is_bare(rows: list[_Row]) -> bool:
    """A symmetric matrix without names also has the same cells above and beside, but its corner is on its diagonal."""
    header, second = rows[0].cells, rows[1].cells
    return all(map(_NUMBER.fullmatch, header[1:])) and second[1:2] == header[:1]


def _matrix(name: str, rows: list[_Row], numbers: _Numbers) -> Problem | None:
    """A square of costs from row to column. It may have names above it, beside it, or both."""
    header, beside = rows[0].cells, [row.cells[0] for row in rows]
    targets, sources = ([cell.casefold() for cell in cells] for cells in (header[1 - len(rows) :], beside[1:]))
    both = 2 < len(rows) >= len(header) and sorted(targets) == sorted(sources) and not _is_bare(rows)
    above = both or (len(header) == len(rows) - 1 > 2 and not any(map(_NUMBER.fullmatch, header)))
    named_rows = both or (len(rows) > 2 and not above and not any(map(_NUMBER.fullmatch, beside)))
    labels = beside[above:] if named_rows else header if above else []
    rows = [_Row(row.line, row.cells[named_rows:]) for row in rows[above:]]
    size = len(rows)
    if len(rows[0].cells) != size or (size <= 2 and not both):
        return None
    order = range(size) if not both or targets == sources else list(map(targets.index, sources))
    for index, row in enumerate(rows):
        if not size - 1 <= len(row.cells) <= size:
            raise ValueError(f"line {row.line} has {len(row.cells)} costs, not {size}")
        cells = [*row.cells, ""]
        # Three or four rows of as many numbers may just as well be nodes.
        if size <= 4 and not above and re.search("[1-9]", cells[index]):
            return None
        cells[order[index]] = "0"
        row.cells[:] = [cells[column] for column in order]
    numbered = _whole_numbers(labels)
    if numbered and len(set(numbered)) == size:
        return Problem(name, np.array(numbered), matrix=numbers(rows))
    return Problem(name, np.arange(1, size + 1), matrix=numbers(rows), labels=_names(labels))
