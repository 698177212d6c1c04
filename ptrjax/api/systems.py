"""The kinds of model that `train` and `load` know."""

from typing import Any

from ptrjax.pointing.system import Pointing
from ptrjax.runs.system import System
from ptrjax.summarization.system import Summarization

SYSTEMS: tuple[System[Any, Any, Any], ...] = (Pointing(), Summarization())


def system_for(task: object) -> System[Any, Any, Any]:
    for system in SYSTEMS:
        if isinstance(task, system.task_type):
            return system
    raise TypeError(f"task must be an instance of a Task, such as ptrjax.tasks.Sort(), not {task!r}")
