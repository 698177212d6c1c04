"""Opens the tables that go with a problem, from a CSV file, a workbook or a DataFrame."""

import os
from typing import Any, NamedTuple

from ptrjax.formats import doubts
from ptrjax.formats.cells import Row
from ptrjax.formats.options import Options
from ptrjax.formats.problem import is_frame
from ptrjax.formats.text import decode, plain_name, read_bytes, reading
from ptrjax.formats.workbooks import Workbook, is_workbook
from ptrjax.formats.worksheets import Sheet


class Source(NamedTuple):
    """A fleet or a matrix, as `one_reading` takes it."""

    place: str  # for messages
    name: str  # of its file or sheet, which may say what it holds
    content: str | list[Row]
    options: Options


def is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Sheet) or is_frame(source)


def frame_text(frame: Any) -> tuple[str, bool]:
    """Returns a DataFrame as CSV, without labels that are just 0, 1, 2, and whether that has a header."""
    if hasattr(frame, "write_csv"):  # Polars, which has no index
        return frame.write_csv(), True
    rows, columns = list(frame.index), list(frame.columns)
    rows_count, columns_count = (labels == list(range(len(labels))) for labels in (rows, columns))
    rows_count = rows_count and not any(frame.index.names)
    header = not (rows_count and columns_count)
    index = header and (not rows_count or set(rows) == set(columns))
    return frame.to_csv(header=header, index=index, lineterminator="\n"), header


def open_tables(source: Any, what: str, given: Options) -> list[Source]:
    """Opens a "fleet" or a "matrix". A workbook may hold two matrices."""
    options = Options(decimal=given.decimal)

    def of_sheet(sheet: Sheet, place: str, name: str) -> Source:
        return Source(place, name, sheet.chosen_rows(given) if what == "fleet" else sheet.rows, options)

    if isinstance(source, Sheet):
        return [of_sheet(source, f"the sheet {source.name!r}", source.name)]
    if is_frame(source):
        text, header = frame_text(source)
        return [Source(f"the {what}", "", text, Options(delimiter=",", header=header))]
    stem = plain_name(source).stem
    with reading(source):
        if is_workbook(data := read_bytes(source)):
            book = Workbook(data, options)
            return [
                of_sheet(x, f"{source}, sheet {x.name!r}", f"{stem * (len(sheets) == 1)} {x.name}")
                for sheets in [book.only(what)]
                for x in sheets
            ]
        text = decode(data, given.encoding)
        if not given.encoding:
            doubts.check_encoding(data, text)
    return [Source(str(source), stem, text, options)]
