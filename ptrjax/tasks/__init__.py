"""Problems to point at: one file each, knowing no network."""

from ptrjax.base import Features, Item, Mean
from ptrjax.tasks.cvrp import CVRP
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.sort import Sort
from ptrjax.tasks.summarize import Summarize
from ptrjax.tasks.task import Settings, Task
from ptrjax.tasks.tsp import TSP

BUILT_IN: dict[str, type[Task]] = {"sort": Sort, "tsp": TSP, "cvrp": CVRP}
BY_NAME: dict[str, type[Settings]] = {**BUILT_IN, "summarize": Summarize}

__all__ = [
    "BUILT_IN",
    "BY_NAME",
    "CVRP",
    "TSP",
    "ElementwiseRule",
    "Features",
    "Item",
    "Mean",
    "Rule",
    "Sort",
    "Summarize",
    "Task",
    "Walk",
]
