"""The record that every reader gives."""

from collections.abc import Iterable
from typing import NamedTuple


class Pair(NamedTuple):
    """A method and its summary. `code` and `tree` are lazy and can be read once, so what is cut off costs nothing."""

    id: str
    code: Iterable[str]  # words
    summary: str  # words between spaces, without markers; empty if it has none
    tree: Iterable[str] | None = None
    split: str | None = None  # "train", "val" or "test", if the data says
    project: str = ""  # or package. Pairs of one project stay on one side of a split.
    file: str = ""
