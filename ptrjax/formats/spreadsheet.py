"""An answer as an Excel workbook: a summary, and a sheet for each route that is ready to print."""

import io
import re
from collections.abc import Sequence

from openpyxl import Workbook
from openpyxl.cell import Cell as ExcelCell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.page import PageMargins
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from ptrjax.formats.answers import free_heading, given_columns
from ptrjax.formats.digits import MINUTES_A_DAY, Amount, Scale, exact
from ptrjax.formats.numerals import is_ambiguous
from ptrjax.formats.sheets import Cell, Row, Sheets, counted
from ptrjax.formats.text import printable

_HEADING_ROW, _WIDEST = 3, 40
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_EXCEL_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read _x0041_ as A
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:[.,]([0-9]{1,20}))?")  # Excel keeps 15 digits
_CLOCK = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?")
_BOLD, _SHADE, _RULE = Font(name="Calibri", size=11, bold=True), PatternFill("solid", "DDE5EE"), Side("thin", "BBBBBB")
_WORDS, _FIGURES = Alignment("left", "top", wrap_text=True, indent=1), Alignment("right", "top")


def format_workbook(sheets: Sheets) -> bytes:
    """Writes an `.xlsx` file. Sheets have fixed names, so no text of the user's has to be a legal one."""
    problem, book = sheets.problem, Workbook()
    book.remove(book.worksheets[0])
    rows: list[Row] = [{"route": exact(n)} | sheets.summary(x) for n, x in enumerate(sheets.routes, start=1)]
    headings = [_heading(sheets, key) for key in (rows[0] if rows else ["route"])]
    body = [list(row.values()) for row in rows] + ([_totals(rows)] if len(rows) > 1 else [])
    caption = f"{counted(len(rows), 'route')}, cost {sheets.cost()}"
    summary = _fill(book.create_sheet("Summary"), problem.name, caption, headings, body)
    for cell in summary[summary.max_row] if len(rows) > 1 else ():
        cell.font = _BOLD
    columns = given_columns(problem)
    given = [_typed(column.cells, sheets.day.clock) for column in columns]
    for number, route in enumerate(sheets.routes, start=1):
        visits = list(sheets.visits(route))
        position, *added = (free_heading(_heading(sheets, key), columns) for key in ("position", *visits[0][1]))
        body = [
            [exact(place), *(cells[visit.row] for cells in given), *row.values()]
            for place, (visit, row) in enumerate(visits, start=1)
        ]
        name = f"Route {number}" if sheets.has_routes else "Tour"
        headings = [position, *(column.heading for column in columns), *added]
        _fill(book.create_sheet(name), f"{problem.name}: {name.lower()}", sheets.caption(route), headings, body)
    book.save(file := io.BytesIO())
    return file.getvalue()


def _heading(sheets: Sheets, key: str) -> str:
    return sheets.key(key, "{} ({})").replace("_", " ")


def _totals(rows: Sequence[Row]) -> list[Cell]:
    def total(key: str) -> Cell:
        amounts = [cell for row in rows if isinstance(cell := row[key], Amount)]
        return Amount(sum(x.value for x in amounts), max(x.scale for x in amounts))

    summed = "stops", "load", "distance", "duration", "fixed_cost"
    return ["total" if key == "route" else total(key) if key in summed else None for key in rows[0]]


def _typed(cells: Sequence[str], has_clock: bool) -> list[Cell]:
    """A column becomes numbers or times only if all of it plainly is: a code such as 00123 keeps it text."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if has_clock and all(map(_CLOCK.fullmatch, filled)):
        return [_time(cell.strip()) for cell in cells]
    marks = {mark for cell in filled for mark in ".," if mark in cell}
    # Unless a cell such as 1.5 shows the decimal mark, 1.200 may be either 1.2 or 1200.
    is_clear = not marks or (len(marks) == 1 and any(marks & set(x) and not is_ambiguous(x) for x in filled))
    if is_clear and all(map(_NUMBER.fullmatch, filled)):
        return [_number(cell.strip()) for cell in cells]
    return list(cells)


def _time(cell: str) -> Cell:
    if not (match := _CLOCK.fullmatch(cell)):
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return Amount(60 * hours + minutes + seconds / 60, Scale(int(seconds > 0), is_clock=True))


def _number(cell: str) -> Cell:
    match = _NUMBER.fullmatch(cell)
    return Amount(float(cell.replace(",", ".")), Scale(min(9, len(match[1] or "")))) if match else None


def _fill(
    sheet: Worksheet, title: str, caption: str, headings: Sequence[str], body: Sequence[Sequence[Cell]]
) -> Worksheet:
    _put(sheet["A1"], title).font = Font(name="Calibri", size=14, bold=True)
    _put(sheet["A2"], caption)
    for index, column in enumerate(zip(headings, *body, strict=True), start=1):
        letter = get_column_letter(index)
        alignment = _FIGURES if any(isinstance(value, Amount) for value in column) else _WORDS
        for row, value in enumerate(column, start=_HEADING_ROW):
            cell = _put(sheet[f"{letter}{row}"], value)
            cell.alignment, cell.border = alignment, Border(bottom=_RULE)
            if row == _HEADING_ROW:
                cell.font, cell.fill = _BOLD, _SHADE
        longest = max(len(line) for value in column for line in str(value or "").split("\n"))
        sheet.column_dimensions[letter].width = min(_WIDEST, longest + 3)
    sheet.freeze_panes, sheet.print_title_rows = f"A{_HEADING_ROW + 1}", f"1:{_HEADING_ROW}"
    sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0  # one page wide, and any number long
    sheet.page_margins = PageMargins(left=0.4, right=0.4, top=0.6, bottom=0.8)
    sheet.oddFooter.center.text = "&A, page &P of &N"  # type: ignore[union-attr]
    return sheet


def _put(cell: ExcelCell, value: Cell) -> ExcelCell:
    if isinstance(value, Amount):
        digits, is_clock = value.scale
        if is_clock:
            cell.value = value.value / MINUTES_A_DAY
            seconds = ":ss" + _decimals(min(3, digits - 1)) if digits else ""
            cell.number_format = ("h:mm" if value.value < MINUTES_A_DAY else "[h]:mm") + seconds
        else:
            cell.value, cell.number_format = value.value, "0" + _decimals(digits)
    elif value:
        cell.value = _EXCEL_ESCAPE.sub("_x005F_", _NOT_IN_XML.sub(lambda match: printable(match[0]), value))
        # openpyxl takes =A1 for a formula and #N/A for an error. The prefix keeps it text when the cell is edited.
        cell.data_type, cell.quotePrefix = "s", not value[0].isalpha()
    return cell


def _decimals(digits: int) -> str:
    return "." + "0" * digits if digits else ""
