"""Problems to point at: one file each, knowing no network."""

from ptrjax.base import Features, Item, Mean
from ptrjax.tasks.cvrp import CVRP
from ptrjax.tasks.hull import Hull
from ptrjax.tasks.knapsack import Knapsack
from ptrjax.tasks.labelled import Labelled
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.sequencer import Sequencer
from ptrjax.tasks.sort import Sort
from ptrjax.tasks.summarize import Summarize
from ptrjax.tasks.task import Task, TaskConfig
from ptrjax.tasks.tsp import TSP

BUILT_IN: dict[str, type[Task]] = {
    "sort": Sort,
    "sequencer": Sequencer,
    "hull": Hull,
    "tsp": TSP,
    "cvrp": CVRP,
    "knapsack": Knapsack,
}
BY_NAME: dict[str, type[TaskConfig]] = {**BUILT_IN, "labelled": Labelled, "summarize": Summarize}

__all__ = [
    "BUILT_IN",
    "BY_NAME",
    "CVRP",
    "TSP",
    "ElementwiseRule",
    "Features",
    "Hull",
    "Item",
    "Knapsack",
    "Labelled",
    "Mean",
    "Rule",
    "Sequencer",
    "Sort",
    "Summarize",
    "Task",
    "Walk",
]
