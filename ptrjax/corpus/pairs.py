"""The record that every reader gives."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple


class Pair(NamedTuple):
    """A method of source code and its summary.

    Attributes:
        id: identifies the method, as in a file of predictions.
        code: the words of the code. They may be computed only as they are iterated over.
        summary: the summary's words between spaces, without markers; empty if the method has none.
        tree: the node types of the flattened syntax tree, if there is one. They may be computed lazily too.
        split: "train", "val" or "test", if the data says which.
        project: the method's project or package. A split that ptrjax makes keeps projects whole if it can.
        file: the source file's name, if it is known.
        name: the method's name as the code spells it, if it is known.
        owner: the name of its class, or else of its module, if it is known.
        language: "java" or "python", if it is known.
        text: the code as it is written, if the data has it.
    """

    id: str
    code: Iterable[str]
    summary: str
    tree: Iterable[str] | None = None
    split: str | None = None
    project: str = ""
    file: str = ""
    name: str = ""
    owner: str = ""
    language: str = ""
    text: str = ""


class Lazy:
    """An iterable that calls `function(argument)` each time it is iterated over, so unread words cost nothing."""

    def __init__(self, function: Callable[[Any], Iterator[str]], argument: Any) -> None:
        self.function, self.argument = function, argument

    def __iter__(self) -> Iterator[str]:
        return self.function(self.argument)
