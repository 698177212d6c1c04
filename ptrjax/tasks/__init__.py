"""Problems to point at: one file each, knowing no network."""

from ptrjax.base import Features, Item, Mean
from ptrjax.tasks.cvrp import CVRP
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.sort import Sort
from ptrjax.tasks.task import Task
from ptrjax.tasks.tsp import TSP

BUILT_IN: dict[str, type[Task]] = {"sort": Sort, "tsp": TSP, "cvrp": CVRP}

__all__ = ["BUILT_IN", "CVRP", "TSP", "ElementwiseRule", "Features", "Item", "Mean", "Rule", "Sort", "Task", "Walk"]
