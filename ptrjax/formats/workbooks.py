"""Opens an Excel workbook, and finds the sheets that hold the stops, the fleet and the roads."""

import contextlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterator

from ptrjax.formats import columns
from ptrjax.formats.cells import MOST_TITLE_ROWS, Table
from ptrjax.formats.headings import BOUNDS, role_of, simplified
from ptrjax.formats.matrices import find_square
from ptrjax.formats.measures import words_of
from ptrjax.formats.names import folded
from ptrjax.formats.options import Options, Question
from ptrjax.formats.text import MAX_BYTES, check_bytes, skipped
from ptrjax.formats.worksheets import Sheet, read_sheet, unread_sheets

_LARGEST_PART = 2**25  # bytes, of styles or strings, which are read whole
_MOST_PACKED = 100  # a sheet of real numbers is packed to a twentieth at best
_STOPS = re.compile(r"stops?|customers?|clients?|orders|deliveries|locations|nodes|sites|kunden")
_FLEET = re.compile(r"fleet|vehicles?|vehicletypes|trucks|vans|flotte|fuhrpark|fahrzeuge")
_ROADS = re.compile(
    r"(road|travel|drive|driving)?(distances?|durations?|times?|km|miles|minutes|seconds|roads|costmatrix|matrix"
    r"|entfernungen|fahrzeiten)(matrix)?(in)?(km|m|mi|miles|met(er|re)s|min|minutes|s|sec|seconds|h|hours)?\d?"
)
_CONSTRAINTS = re.compile(r"windows?|hours|depots?|pickups?|shifts?|constraints|service")


def is_workbook(data: bytes) -> bool:
    """Returns whether the bytes are a zip file, as .xlsx is. Raises for the older format."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old .xls workbook, or has a password. Save it as .xlsx without one, or as CSV")
    return data.startswith(b"PK\3\4")


@contextlib.contextmanager
def _unpacking(fault: str) -> Iterator[None]:
    try:
        # openpyxl warns of styles and extensions, which are not read, and prints some of their faults.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(None):
            yield
    except (MemoryError, ImportError, Question):
        raise
    except Exception as error:  # zip, XML and openpyxl each have exceptions of their own
        raise ValueError(f"{fault}: {str(error).partition(chr(10))[0][:100]}") from None


class Workbook:
    """A workbook, whose sheets are read when they are needed."""

    def __init__(self, data: bytes, options: Options) -> None:
        fault = "it is not text, nor an .xlsx workbook that can be read"
        with _unpacking(fault):
            archive = zipfile.ZipFile(io.BytesIO(data))
        _check_size(archive)
        with _unpacking(fault):
            self._is_stale = bool(re.search(rb"fullCalcOnLoad=.(1|true)", archive.read("xl/workbook.xml")))
            self._sheets = {sheet.title: sheet for sheet in unread_sheets(data)}
        self._read: dict[str, Sheet] = {}
        self._options = options

    def sheet(self, name: str) -> Sheet:
        if name not in self._read:
            with _unpacking(f"the sheet {name!r} cannot be read"):
                self._read[name] = read_sheet(self._sheets[name], self._is_stale, self._options.decimal)
        return self._read[name]

    def find(self, name: str) -> str | None:
        """Returns the title of the sheet with this name, in any case."""
        return next((title for title in self._sheets if folded(title) == folded(name)), None)

    def titles(self, what: str) -> list[str]:
        """Returns the sheets that are named for a "fleet" or for a "matrix"."""
        return [title for title in self._sheets if (_FLEET if what == "fleet" else _ROADS).fullmatch(simplified(title))]

    def only(self, what: str) -> list[Sheet]:
        """Returns the sheets of a workbook that is given as the fleet or as the matrix."""
        if not (titles := self.titles(what)) and len(titles := self._filled(self._visible())) != 1:
            raise ValueError(f"it is not clear which sheet holds the {what}. Name that sheet {what}")
        return list(map(self.sheet, titles))

    def _visible(self) -> list[str]:
        return [title for title, sheet in self._sheets.items() if sheet.is_visible]

    def _filled(self, titles: list[str]) -> list[str]:
        return [title for title in titles if self.sheet(title).rows]

    def stops(self, taken: list[str]) -> str:
        """Returns the sheet of stops. `taken` are those that the options name for something else."""
        listed = ", ".join(map(repr, self._sheets))[:200]
        if (wanted := self._options.sheet) is not None:
            if not (title := self.find(str(wanted))):
                raise ValueError(f"it has no sheet {wanted!r}, only {listed}")
            return title
        known = [*self.titles("fleet"), *self.titles("matrix"), *taken]
        free = [title for title in self._visible() if title not in known]
        found = [title for title in free if _STOPS.fullmatch(simplified(title))]
        if len(found) != 1 and len(found := self._filled(free) or self.titles("matrix")[:1]) > 1:
            has_roads = self._options.matrix is not None or bool(self.titles("matrix"))
            found = self._headed(found, needs_coordinates=True) or self._headed(found, needs_coordinates=not has_roads)
        if len(found) != 1:
            raise Question(f"it is not clear which of the sheets {listed} lists the stops", "Name it with --sheet")
        self._check_rest([title for title in free if title != found[0]], found[0])
        return found[0]

    def _headed(self, titles: list[str], needs_coordinates: bool) -> list[str]:
        options = Options(self._options.columns, matrix=None if needs_coordinates else ())
        return [title for title in titles if columns.headed(self._table(title, options))]

    def _table(self, title: str, options: Options) -> Table:
        return Table(self.sheet(title).rows, ",", ".", options)

    def _check_rest(self, titles: list[str], stops: str) -> None:
        """Asks about a sheet that would be passed over, but may hold roads or constraints."""
        rest = []
        for title in titles:
            has_hours = False
            with contextlib.suppress(Question):  # a formula there, or a doubt about its header, is of no concern
                if not self.sheet(title).rows:
                    continue
                square = find_square(self._table(title, Options()))
                if square and len(square.rows) > max(2, len(self.sheet(stops).rows) - MOST_TITLE_ROWS):
                    rest.append((title, f"If it holds the roads, give --matrix {title!r}. "))
                    continue
                has_hours = any(_heads_hours(row.cells) for row in self.sheet(title).rows[:MOST_TITLE_ROWS])
            is_telling = has_hours or any(map(_CONSTRAINTS.fullmatch, words_of(title)))
            rest.append((title, "Constraints go in the columns of the stops and of the fleet. " * is_telling))
        for title, remedy in rest:
            if remedy:
                raise Question(f"the sheet {title!r} is not read", f"{remedy}To do without it, give --sheet {stops!r}")
        if rest:
            skipped(f"these sheets, which do not affect the answer: {', '.join(title for title, _ in rest)[:200]}")


def _heads_hours(cells: list[str]) -> bool:
    """Whether a row has headings of hours, as a sheet of drivers may."""
    words = {simplified(cell).removeprefix("shift").removeprefix("work") for cell in cells}
    return any(words.issuperset(pair) for pair in BOUNDS) or any(
        role_of(cell) in ("opens", "closes", "window") for cell in cells
    )


def _check_size(archive: zipfile.ZipFile) -> None:
    """Refuses a zip bomb by the sizes that it declares, beyond which `zipfile` does not unpack."""
    parts = archive.infolist()
    check_bytes(sum(part.file_size for part in parts), MAX_BYTES)
    for part in parts:
        if part.file_size > max(2**22, _MOST_PACKED * part.compress_size):
            raise ValueError(f"it unpacks to more than the limit of {_MOST_PACKED} times its size")
        if part.filename.endswith((".xml", ".rels")) and not re.search("worksheets/|calcChain|pivot", part.filename):
            check_bytes(part.file_size, _LARGEST_PART)
