"""Summarising source code."""

import dataclasses
import os

from ptrjax.tasks.task import TaskConfig


@dataclasses.dataclass(frozen=True)
class Summarize(TaskConfig):
    """Write a sentence for each method, as the corpus at `data` does. docs/summarizing.md lists its formats."""

    data: str | None = None
    encoding: str | None = None  # that of its files, if it is not UTF-8

    def __post_init__(self) -> None:
        if self.data is not None:
            object.__setattr__(self, "data", os.fspath(self.data))
