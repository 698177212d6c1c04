"""Nodes' names: displaying them, looking them up, and recognising a depot's."""

import collections
import re
import unicodedata
from collections.abc import Sequence

from ptrjax.formats.text import composed, printable

_STORE, _MAIN = "d[eé]p[oô]t|warehouse|lager", "(main |central |the |haupt|zentral)?"
_STREET = r"\b(road|rd|street|st|lane|avenue|ave|way|drive)\b"
BASE = re.compile(rf"{_MAIN}({_STORE}|hub|base)( ?\d+)?")
BASE_AT = re.compile(rf"{_MAIN}({_STORE})[\W_](?!{_STREET}).*")  # Depot Berlin, but not Depot Road
MAYBE_BASE = re.compile(rf".*({_STORE})\b.*")  # Berlin Depot, but also Home Depot


def to_names(cells: Sequence[str] | None) -> tuple[str, ...] | None:
    return tuple(map(composed, cells)) if cells and any(cells) else None


def folded(name: str) -> str:
    """Normalises a name for comparison, ignoring case, invisible characters and kinds of spaces."""
    visible = unicodedata.normalize("NFKC", name)
    if not visible.isprintable():
        visible = "".join(char for char in visible if unicodedata.category(char) != "Cf")
    return " ".join(visible.casefold().split())


def rows_named(name: str, columns: Sequence[Sequence[str]]) -> list[int]:
    """Returns the rows with this name in the first column that has it: exactly or, failing that, when `folded`."""
    for key in composed, folded:
        for column in columns:
            if rows := [row for row, cell in enumerate(column) if cell and key(cell) == key(name)]:
                return rows
    return []


def told_apart(names: Sequence[str], numbers: Sequence[int]) -> list[str]:
    """Returns names that are safe to print, adding the node's number to any that is blank or shared."""
    uses = collections.Counter(names)
    return [
        printable(name if name and uses[name] == 1 else f"{name} (node {number})".lstrip())
        for name, number in zip(names, numbers, strict=True)
    ]


def key_of(name: str) -> str:
    """Normalises a name or a node's number for looking it up, so that 7.0 finds 7."""
    return re.sub(r"^(\d+)[.,]00?$", r"\1", folded(name))


class Finder:
    """Finds many nodes by their names or numbers, each in constant time."""

    def __init__(self, numbers: Sequence[int], columns: Sequence[Sequence[str]]) -> None:
        self._rows = collections.defaultdict(set)
        for column in (list(map(str, numbers)), *columns):
            for row, cell in enumerate(column):
                self._rows[key_of(cell)].add(row)

    def rows(self, name: str) -> list[int]:
        """Returns every row that the name or number may stand for."""
        return sorted(self._rows.get(key_of(name), ()))
