"""Summarising source code."""

import dataclasses
import os
from typing import Literal

from ptrjax.tasks.task import TaskConfig


@dataclasses.dataclass(frozen=True)
class Summarize(TaskConfig):
    """The task of writing a one-sentence summary for each method of source code.

    Attributes:
        data: the path of the corpus to learn from. docs/corpora.md lists its formats.
        encoding: the encoding of the corpus's files, if it is not UTF-8.
        language: if given, only the source files in this language are read.
    """

    data: str | None = None
    encoding: str | None = None
    language: Literal["java", "python"] | None = None

    def __post_init__(self) -> None:
        if self.data is not None:
            object.__setattr__(self, "data", os.fspath(self.data))
