"""Turns an Excel sheet into rows of text, as the CSV reader would give them."""

import bisect
import datetime
import io
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ptrjax.formats.cells import MOST_TITLE_ROWS, Row, which_decimal
from ptrjax.formats.columns import GLOBE, PLANE
from ptrjax.formats.headings import role_of
from ptrjax.formats.numerals import is_ambiguous, is_number
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import MAX_MATRIX_NODES

_DAY_ZERO = datetime.datetime(1899, 12, 31)
Cells = dict[int, dict[int, str]]  # by row and column, from 1


class _Float(str):
    """The text of a cell that is stored as a number."""


class Sheet(NamedTuple):
    name: str
    rows: list[Row]
    hidden: frozenset[int]  # the lines of the rows that are hidden or filtered out

    def chosen_rows(self, options: Options) -> list[Row]:
        """Applies the option `hidden_rows`, or asks for it."""
        if self.hidden and not options.hidden_rows:
            raise Question(
                f"row {min(self.hidden)} of the sheet {self.name!r} is hidden or filtered out",
                "Give --hidden-rows read or --hidden-rows skip",
            )
        return [row for row in self.rows if options.hidden_rows == "read" or row.line not in self.hidden]


class UnreadSheet(NamedTuple):
    title: str
    is_visible: bool
    path: str  # in the archive
    reader: Any  # openpyxl's, which has the archive, the strings and the formats


def unread_sheets(data: bytes) -> list[UnreadSheet]:
    """Lists a workbook's sheets. `load_workbook` would parse the whole of each that does not state its size."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.styles.stylesheet import apply_stylesheet

    reader: Any = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    apply_stylesheet(reader.archive, reader.wb)
    found = [
        UnreadSheet(sheet.name, sheet.state == "visible", link.target, reader)
        for sheet, link in reader.parser.find_sheets()
        if "chartsheet" not in link.Type
    ]
    if lost := [sheet.title for sheet in found if sheet.path not in reader.valid_files]:
        raise ValueError(f"its sheet {lost[0]!r} is missing")
    return found


def read_sheet(sheet: UnreadSheet, is_stale: bool, decimal: str | None) -> Sheet:
    """Reads a sheet's cells.

    Args:
        sheet: the sheet.
        is_stale: whether the workbook asks to be calculated when it is opened. A formula's 0 is then a placeholder.
        decimal: the mark in numbers that are stored as text, if the user has given it.
    """
    cells: Cells = {}
    typed: dict[str, int] = {}  # each text, and a line that has it
    _refuse_entities(sheet)
    with sheet.reader.archive.open(sheet.path) as source:
        parser = _parser(source, sheet, is_stale)
        for line, found in parser.parse():
            values = {x["column"]: x["value"] for x in found if x["value"] not in (None, "")}
            typed |= {value.strip(): line for value in values.values() if isinstance(value, str)}
            if texts := {column: _text(value, decimal or ".") for column, value in values.items()}:
                if max(texts) > MAX_MATRIX_NODES + 1:
                    raise ValueError(f"row {line} has more columns than a matrix of {MAX_MATRIX_NODES:,} nodes")
                cells[line] = texts
    if not decimal:
        _check_marks(typed)
    has_commas = not decimal and any("," in text for text in typed)
    _unmerge(cells, [merged.bounds for merged in parser.merged_cells.mergeCell] if parser.merged_cells else [])
    first, rows = min(map(min, cells.values()), default=1), []
    for line, texts in sorted(cells.items()):
        last = max((column for column, text in texts.items() if text.strip()), default=0)
        if written := [texts.get(column, "") for column in range(first, last + 1)]:
            rows.append(Row(line, list(map(_unmistakable if has_commas else str.strip, written)), written))
    hidden = {int(line) for line, row in parser.row_dimensions.items() if row.get("hidden") in ("1", "true")}
    return Sheet(sheet.title, rows, frozenset(hidden.intersection(row.line for row in rows)))


def _unmistakable(text: str) -> str:
    """Gives the number 1.125 a further digit, so that a text's decimal comma cannot make it 1125."""
    if isinstance(text, _Float) and is_ambiguous(text):
        digits, *exponent = text.partition("e")
        return "".join([digits, "0", *exponent])
    return text.strip()


def _check_marks(typed: dict[str, int]) -> None:
    """Asks about a text such as 1.200, unless another text shows the decimal mark. A number's cell has no mark."""
    numbers = [text for text in typed if ("." in text or "," in text) and is_number(text)]
    if numbers and all(map(is_ambiguous, numbers)):
        raise which_decimal([Row(typed[text], [text]) for text in numbers])


def _refuse_entities(sheet: UnreadSheet) -> None:
    """They are declared before the first element, so only that far needs the guarded parser, which is slow."""
    from defusedxml.ElementTree import iterparse  # type: ignore[import-untyped]

    with sheet.reader.archive.open(sheet.path) as source:
        next(iterparse(source, ["start"]))


def _parser(source: Any, sheet: UnreadSheet, is_stale: bool) -> Any:
    """openpyxl's streaming parser. Its public sheets either lack merges and hidden rows, or are all read whole."""
    from openpyxl.worksheet import _reader
    from openpyxl.worksheet.merge import MergeCells

    class Parser(_reader.WorkSheetParser):
        def parse(self) -> Any:
            events: Any = ElementTree.iterparse(source)
            for _, element in events:
                if element.tag == _reader.ROW_TAG:
                    yield self.parse_row(element)
                    element.clear()
                elif element.tag == _reader.MERGE_TAG:
                    self.merged_cells = MergeCells.from_tree(element)

        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            is_unset = cell["value"] is None and (element.get("t") != "str" or is_stale)
            if (is_unset or (is_stale and element.findtext(_reader.VALUE_TAG) == "0")) and (
                element.find(_reader.FORMULA_TAG) is not None
            ):
                raise Question(
                    f"the formula in {element.get('r', 'a cell')} of the sheet {sheet.title!r} was never calculated",
                    "Open the workbook in a spreadsheet program, calculate it and save it",
                )
            return cell

    book, strings = sheet.reader.wb, sheet.reader.shared_strings
    return Parser(source, strings, True, book.epoch, book._date_formats, book._timedelta_formats)


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return _Float(f"{value:.15g}".replace(".", decimal))  # Excel shows 15 digits; the rest is rounding error
    if isinstance(value, datetime.datetime) and value.year in (1900, 1904):  # past 24:00, in a format that wraps
        value -= _DAY_ZERO if value.year == 1900 else datetime.datetime(1904, 1, 1)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_DAY_ZERO, value) - _DAY_ZERO
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    if isinstance(value, datetime.datetime):
        return (value + datetime.timedelta(seconds=0.5)).isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value)


def _heading(above: str, below: str) -> str:
    """Both lines of a heading, unless only the lower has a role, as `lat` has under `coordinates`."""
    both = f"{above} {below}".strip()
    return below if role_of(below) in (*PLANE, *GLOBE) and not role_of(both) else both


def _unmerge(cells: Cells, merges: list[tuple[int, int, int, int]]) -> None:
    """Repeats a merged cell in each row that it covers, and joins a header of two rows into one."""
    lines = sorted(cells)
    for left, top, _, bottom in merges:
        if bottom > top and (text := cells.get(top, {}).get(left)):
            for line in lines[bisect.bisect(lines, top) : bisect.bisect(lines, bottom)]:
                cells[line].setdefault(left, text)
    tall = {top for _, top, _, bottom in merges if bottom == top + 1 and top <= MOST_TITLE_ROWS}
    for top in sorted(tall.intersection(cells, [line - 1 for line in cells])):
        wide = [(left, right) for left, first, right, last in merges if first == last == top]
        if wide and not any(map(is_number, [*cells[top].values(), *cells[top + 1].values()])):
            above, below = cells.pop(top), cells[top + 1]
            for left, right in wide:
                below |= {x: _heading(above.get(left, ""), below[x]) for x in below if left <= x <= right}
            cells[top + 1] = above | below
            return
