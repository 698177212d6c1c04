"""The record that every reader gives."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple


class Pair(NamedTuple):
    """A method and its summary. `code` and `tree` may be worked out as they are read."""

    id: str
    code: Iterable[str]  # words
    summary: str  # words between spaces, without markers; empty if it has none
    tree: Iterable[str] | None = None
    split: str | None = None  # "train", "val" or "test", if the data says
    project: str = ""  # or package. Pairs of one project stay on one side of a split.
    file: str = ""


class Lazy:
    """The words of `function(argument)`, made anew for each reading, so that those that are cut off cost nothing."""

    def __init__(self, function: Callable[[Any], Iterator[str]], argument: Any) -> None:
        self.function, self.argument = function, argument

    def __iter__(self) -> Iterator[str]:
        return self.function(self.argument)
