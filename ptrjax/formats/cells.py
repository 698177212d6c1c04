"""Splits CSV text into rows of cells, without being told its delimiter or decimal mark.

Each combination of the two is a "reading". All readings that parse must give the same result, or the user is asked.
"""

import contextlib
import csv
import gc
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ptrjax.formats.numerals import is_ambiguous, is_number, to_number, to_numbers
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import MAX_MATRIX_NODES, MAX_NODES
from ptrjax.formats.text import lines_of

MOST_TITLE_ROWS = 20
_MOST_CELLS = (MAX_MATRIX_NODES + MOST_TITLE_ROWS) ** 2
_DELIMITERS = "\t;|, "
_SAMPLE = 20_000  # characters from which delimiters are judged


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the spaces around them, or the empty ones that spreadsheets add at the end
    written: Sequence[str] = ()  # as they stand in the file

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Table(NamedTuple):
    """The text under one reading: its rows, and the delimiter and decimal mark that were assumed."""

    rows: list[Row]
    delimiter: str
    decimal: str
    options: Options
    is_sheet: bool = False

    def numbers(self, rows: list[Row]) -> np.ndarray:
        """Converts rows to an array. Pass all rows at once, since they must agree about the decimal mark."""
        self._check_guess(row.cells for row in rows)
        return np.array(list(map(self._row_numbers, rows)))

    def column_numbers(self, rows: list[Row], cells: list[str]) -> np.ndarray:
        """`numbers` for one cell of each row, which is far faster than a row at a time."""
        self._check_guess([cells])
        if (values := to_numbers(cells, self.decimal)) is not None:
            return values
        return np.concatenate([self._row_numbers(Row(row.line, [x])) for row, x in zip(rows, cells, strict=True)])

    def _check_guess(self, groups: Iterable[list[str]]) -> None:
        is_guess = self.decimal == "," and not self.options.decimal
        if is_guess and self.is_plain() and not any("," in "".join(cells) for cells in groups):
            raise ValueError("its numbers have only decimal points")

    def _row_numbers(self, row: Row) -> np.ndarray:
        if (values := to_numbers(row.cells, self.decimal)) is not None:
            return values
        cell = min((cell for cell in row.cells if to_number(cell, self.decimal) is None), key=is_number)
        mark = f", but the decimal mark elsewhere or in --decimal is {self.decimal!r}" if is_number(cell) else ""
        raise ValueError(f"line {row.line}: expected a number, found {cell[:40]!r}{mark}")

    def is_plain(self) -> bool:
        """Whether this is comma-separated, or bare numbers between spaces. There, 1.200 never means 1200."""
        return self.delimiter == "," or (self.delimiter == " " and all(map(is_number, self.rows[0].cells)))


def which_decimal(rows: list[Row]) -> Question:
    """Returns the question to raise about the first cell that depends on the decimal mark."""
    line, cell = next((row.line, cell) for row in rows for cell in row.cells if is_ambiguous(cell))
    return Question(
        f"line {line}: {cell[:40]!r} is ambiguous, as its mark may set apart decimals or thousands",
        "Give the decimal mark: --decimal . or --decimal ,",
    )


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Rows hold no cycles, and looking for some in a million of them takes as long as splitting them."""
    resume = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    try:
        yield
    finally:
        resume()


@_without_collection()
def one_reading[T](
    text: str | list[Row],
    options: Options,
    read: Callable[[Table], T],
    same: Callable[[T, T], bool],
    most_rows: int = MAX_NODES,
) -> T:
    """Calls `read` on each reading of the text, or of a sheet's rows, and returns the result on which they agree.

    `read` raises a ValueError for a reading that does not fit. If two that fit differ, by `same`, this raises a
    `Question`; if none fits, it raises the likeliest reading's error.
    """
    fits: list[tuple[Table, T]] = []
    errors: list[str] = []  # an exception would keep the whole text alive
    for delimiter in options.delimiter or (_delimiters(text) if isinstance(text, str) else ","):
        if fits and _is_no_rival(delimiter, text, fits[0][0].rows[-1]):
            continue
        try:
            rows = _split(text, delimiter, most_rows)
        except ValueError as error:
            errors.append(str(error))
            continue
        for decimal in options.decimal or _decimals(rows, delimiter):
            try:
                fits.append((table := Table(rows, delimiter, decimal, options, not isinstance(text, str)), read(table)))
            except Question:
                raise
            except ValueError as error:
                errors.append(str(error))
    if not fits:
        raise ValueError(errors[0])
    first, result = fits[0]
    for table, other in fits[1:]:
        if same(result, other):
            continue
        if table.delimiter == first.delimiter:
            raise which_decimal(table.rows)
        raise Question(
            f"its cells may be separated by {first.delimiter!r} or by {table.delimiter!r}", "Say which with --delimiter"
        )
    return result


def _is_no_rival(delimiter: str, text: str | list[Row], last: Row) -> bool:
    """Whether a delimiter need not be tried after another has fitted, under which the last row is `last`."""
    if delimiter == " " and _is_padded(last):
        return True
    if not isinstance(text, str) or len(text) <= _SAMPLE:
        return False
    rows = _first_rows(text, delimiter)  # as where names have spaces, but the numbers are between commas
    return 2 * sum(any(map(is_number, row)) for row in rows) < len(rows)


def _is_padded(row: Row) -> bool:
    """Whether a space follows each delimiter, as in `1, 2, 3`. Such spaces are no delimiters themselves."""
    return len(row.written) > 1 and all(cell.startswith(" ") for cell in row.written[1:])


def _delimiters(text: str) -> list[str]:
    """The delimiters that occur in the text, the likeliest first. The order only picks the error to report."""

    def likelihood(delimiter: str) -> int:
        rows = [row for row in _first_rows(text, delimiter) if len(row) > 1]
        return len(rows) + sum(map(is_number, itertools.chain(*rows)))

    if len(found := [mark for mark in _DELIMITERS if mark in text[:_SAMPLE]]) > 1:
        found.sort(key=likelihood, reverse=True)
    return [*found, ","] if found in ([], [" "]) else found  # it may be one column of names


def _first_rows(text: str, delimiter: str) -> list[list[str]]:
    return [list(map(str.strip, row)) for row in csv.reader(lines_of(text[:_SAMPLE]), delimiter=delimiter) if row]


def _decimals(rows: list[Row], delimiter: str) -> list[str]:
    """The decimal marks that may give different numbers, the likelier first."""
    joined = "".join(["".join(row.cells) for row in rows])
    if "," not in joined and (delimiter == "," or "." not in joined):
        return ["."]
    cells = [cell for row in rows[:50] for cell in row.cells[:50]]
    return sorted(".,", key=lambda decimal: sum(to_number(cell, decimal) is None for cell in cells))


def check_rows(count: int, most_rows: int) -> None:
    if count - MOST_TITLE_ROWS > most_rows:
        raise ValueError(f"a table may have at most {most_rows:,} rows, and this one has more")


def _split(text: str | list[Row], delimiter: str, most_rows: int) -> list[Row]:
    rows: list[Row] = []
    cells = 0
    for row in _rows(text, delimiter) if isinstance(text, str) else text:
        rows.append(row)
        cells += len(row.written)
        check_rows(len(rows), most_rows)
        if len(row.cells) - 1 > MAX_MATRIX_NODES or cells > _MOST_CELLS:
            raise ValueError(
                f"a table may have at most the columns and cells of a matrix of {MAX_MATRIX_NODES:,} nodes, "
                "and this one has more"
            )
    return rows


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    is_padded = delimiter == " " or bool(re.search(f'{re.escape(delimiter)} +"', text))
    reader = csv.reader(lines_of(text), delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    try:
        for written in reader:
            cells = list(map(str.strip, written))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(reader.line_num, cells, cells if cells == written else written)  # which saves memory
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}. Is a quote misplaced or left open?") from None


def without_titles(rows: list[Row]) -> list[Row]:
    """Drops the titles and comments above a table."""

    def is_title(row: Row) -> bool:
        cells = row.cells
        # A row such as `#REF!,5` or `#1 Main St,3,4` is data, and no comment.
        is_data = len(cells) == len(rows[-1].cells) and cells[0] != "#" and any(map(is_number, cells))
        return (cells[0].startswith("#") and not is_data) or (len(cells) == 1 and not is_number(cells[0]))

    return list(itertools.dropwhile(is_title, rows))


def refuse_totals(last: Row) -> None:
    words = r"(grand )?totals?|sum|summe|gesamt(ergebnis)?|totaal|totale|average|mean"
    if any(re.fullmatch(f"({words}):?", cell, re.IGNORECASE) for cell in last.cells):
        raise ValueError(f"line {last.line} looks like a row of totals. Remove it, or rename the node")
