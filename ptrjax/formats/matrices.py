"""Reads a table as a matrix of costs."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptrjax.formats.cells import Row, Table, refuse_totals, without_titles
from ptrjax.formats.names import folded, to_names
from ptrjax.formats.numerals import counts, is_number, is_zero, whole_numbers
from ptrjax.formats.options import Question
from ptrjax.formats.problem import HALF_FILLED, Column, Problem


class Square(NamedTuple):
    """The part of a table that has the shape of a matrix."""

    rows: list[Row]
    labels: list[str]
    targets: list[str] | None  # the names above, where there are names beside as well
    remarks: tuple[Column, ...]


def find_square(table: Table) -> Square | None:
    """Finds a square of costs, with names above it, beside it, both or neither. Returns None if there is none."""
    header, is_certain = table.options.header, table.options.layout == "matrix"
    rows, remarks = _names_first(without_titles(table.rows))
    if not rows:
        return None
    top, beside = rows[0].cells, [row.cells[0] for row in rows]
    targets = top[1 - len(rows) :]
    both = 2 < len(rows) >= len(top) >= len(rows) - 1 and _same_names(targets, beside[1:])
    both = both and (len(rows[1].cells) == len(rows) or not any(map(is_number, top)))  # three pairs may repeat numbers
    both = both and (not _is_bare(rows) if header is None else header)
    is_heading = not any(map(is_number, top)) or (counts(top) and len(top) > 2)
    above = both or (len(top) == len(rows) - 1 > 1 and is_heading if header is None else header)
    is_named = both or not any(map(is_number, beside)) or (is_certain and len(top) == len(rows) + 1)
    if is_named and not both and (above or not any(map(is_number, top))):
        return None
    labels = beside[above:] if is_named else top if above else []
    rows = [Row(row.line, row.cells[is_named:]) for row in rows[above:]]
    size = len(rows)
    if not rows or (len(rows[0].cells) != size and not both) or len(labels) not in (0, size):
        return None
    if not both and not is_certain:
        # A matrix has one value down its diagonal, unlike other squares such as three nodes with three columns.
        diagonal = {row.cell(index) for index, row in enumerate(rows) if not is_zero(row.cell(index))}
        may_be_points = size == 1 or (size == 2 and any(map(is_zero, (rows[0].cell(1), rows[1].cell(0)))))
        if len(diagonal) > (size > 4) or may_be_points:
            return None
    return Square(rows, labels, targets if both else None, remarks)


def matrix_problem(table: Table, square: Square, name: str) -> Problem:
    matrix = square_costs(table, square)
    numbered = whole_numbers(square.labels)
    if numbered and len(set(numbered)) == len(matrix):
        return Problem(name, np.array(numbered), matrix=matrix, columns=square.remarks)
    node_ids = np.arange(1, len(matrix) + 1)
    return Problem(name, node_ids, matrix=matrix, labels=to_names(square.labels), columns=square.remarks)


def square_costs(table: Table, square: Square, blank: str = "") -> np.ndarray:
    """Returns the costs, with the columns in the order of the rows. A blank cell is read as `blank`."""
    size, sources = len(square.rows), list(map(folded, square.labels))
    refuse_totals(Row(square.rows[-1].line, square.labels[-1:]))
    order = list(range(size))
    if square.targets and (targets := list(map(folded, square.targets))) != sources:
        if len(set(sources)) < size:
            raise ValueError("two nodes have the same name, so the columns cannot be matched with the rows")
        order = list(map(targets.index, sources))
    if _is_triangle(square.rows):
        raise ValueError(HALF_FILLED)
    rows, diagonal = [], []
    for row, own in zip(square.rows, order, strict=True):
        if not (0 if blank else size - 1) <= len(row.cells) <= size:
            raise ValueError(f"line {row.line} has {len(row.cells)} costs, not {size}")
        cells = [*row.cells, *[""] * (size - len(row.cells))]
        diagonal.append(cells[own])
        cells[own] = "0"
        rows.append(Row(row.line, [cell or blank for cell in cells] if blank else cells))
    matrix = table.numbers(rows).take(order, 1)
    _check_totals(matrix, diagonal, square, is_confirmed=table.options.layout == "matrix")
    return matrix


def _check_totals(matrix: np.ndarray, diagonal: list[str], square: Square, is_confirmed: bool) -> None:
    """Asks if the first or last row and column hold the sums or means of the rest, as in a pivot table."""
    size = len(matrix)
    for own in (size - 1, 0) if size > 2 and np.isfinite(matrix).all() else ():
        rest = np.delete(np.arange(size), own)
        inner, margins = matrix[np.ix_(rest, rest)], np.append(matrix[own, rest], matrix[rest, own])
        sums = np.append(inner.sum(0), inner.sum(1))
        is_odd = diagonal.count(diagonal[own]) == 1
        if is_odd and not is_zero(diagonal[own]):  # a grand total
            fits = any(np.allclose(margins, sums / count, 0.02, 0.5) for count in (1, size - 1, size - 2))
            remedy = "make its cost to itself 0"
        else:
            is_telling = size > (3 if is_odd else 4) and np.ptp(sums) > 0  # few or equal costs may add up by chance
            fits = is_telling and not is_confirmed and np.allclose(margins, sums, 1e-3, 0)
            remedy = "give --layout matrix"
        if fits:
            raise Question(
                f"line {square.rows[own].line} looks like a row of totals: it and its column sum up the other costs",
                f"Remove both; or, if it is a place, {remedy}",
            )


def _is_triangle(rows: list[Row]) -> bool:
    """Whether each row has one number more than the row before, or each one fewer."""
    filled = (sum(map(is_number, row.cells)) for row in rows)
    steps = (b - a for a, b in itertools.pairwise(filled))
    return len(rows) > 2 and (first := next(steps)) in (1, -1) and all(step == first for step in steps)


def likely_fault(table: Table) -> str | None:
    """If a table seems meant as a matrix, says what is wrong with it. Otherwise returns None."""
    if len(rows := without_titles(table.rows)) < 3:
        return None
    top, body = rows[0], rows[1:]
    above, beside = set(map(folded, top.cells)), {folded(row.cells[0]) for row in body}
    if _is_triangle(body) and len(rows) <= max(len(row.cells) for row in rows) + 2:
        return HALF_FILLED
    if not is_number(top.cells[0]) and len(above & beside) > max(1, len(top.cells) // 2 - 1):
        strays = [row for row in body if folded(row.cells[0]) not in above]
        faults = [f"the row {row.cells[0][:40]!r} on line {row.line} has no column" for row in strays[:1]]
        faults += [f"the column {cell[:40]!r} has no row" for cell in top.cells[1:] if folded(cell) not in beside][:1]
        if faults:
            return f"{', and '.join(faults)}. A matrix has only costs, with the same names above it and beside it"
    pairs = {(folded(row.cell(0)), folded(row.cell(1))) for row in body}
    is_list = all(len(row.cells) == 3 and is_number(row.cells[2]) for row in body)
    has_header = not any(map(is_number, top.cells))
    if is_list and has_header and len(pairs) == len(body) >= len(set(itertools.chain(*pairs))) > 2:
        return (
            f"line {body[0].line} looks like one road of a list, from {body[0].cells[0][:40]!r} to "
            f"{body[0].cells[1][:40]!r}. Give it with --matrix, beside a table of the stops; "
            "or, if its rows are points, give --column x=HEADING --column y=HEADING"
        )
    return None


def shape_fault(table: Table) -> str:
    """Says that a table is not square, for when it must be a matrix and `likely_fault` finds nothing."""
    rows = without_titles(table.rows)
    odd = max(rows, key=lambda row: abs(len(row.cells) - len(rows)), default=None)
    found = f": it has {len(rows)} rows, and line {odd.line} has {len(odd.cells)} cells" if odd else ""
    return f"it is no square of costs, with the same names above it and beside it or with none{found}"


def _same_names(a: Sequence[str], b: Sequence[str]) -> bool:
    return len(a) == len(b) and sorted(map(folded, a)) == sorted(map(folded, b))


def _names_first(rows: list[Row]) -> tuple[list[Row], tuple[Column, ...]]:
    """Moves the column of names, which the header repeats, to the front. Also returns the other text columns."""
    width = max((len(row.cells) for row in rows), default=0)
    if len(rows) < 3 or not len(rows) <= width <= 2 * len(rows):
        return rows, ()
    if not len(rows) - 2 <= sum(map(is_number, rows[1].cells)) < len(rows[1].cells):
        return rows, ()
    columns = list(zip(*([*row.cells, *[""] * (width - len(row.cells))] for row in rows), strict=True))
    texts = [column for column in columns if not any(map(is_number, column[1:]))]
    costs = [column for column in columns if any(map(is_number, column[1:]))]
    headings = [column[0] for column in costs]
    names = next((column for column in texts if _same_names(column[1:], headings)), None)
    if names is None:
        return rows, ()
    remarks = [Column(column[0], column[1:], True) for column in texts if column is not names and any(column)]
    rows = [Row(row.line, cells) for row, *cells in zip(rows, names, *costs, strict=True)]
    return rows, (Column("name", names[1:]), *remarks) if remarks else ()


def _is_bare(rows: list[Row]) -> bool:
    """Whether the first row and column are costs rather than names.

    They match each other in a symmetric matrix too, but then the corner cell equals the next cell on the diagonal.
    """
    (corner, *top), second = rows[0].cells, rows[1].cells
    is_bare = all(map(is_number, top)) and second[1:2] == [corner]
    if is_bare and not is_number(corner) and len(top) > 3 and counts(top):
        raise Question(
            f"line {rows[0].line} and the first column may be the nodes' numbers or costs",
            "Give --header or --no-header",
        )
    return is_bare
