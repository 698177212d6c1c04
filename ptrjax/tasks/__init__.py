"""Tasks, which define problems to point at: the built-in ones, and the base classes for your own."""

from ptrjax.base import Features, Item, Mean, Outlook, Tokens
from ptrjax.tasks.atsp import ATSP
from ptrjax.tasks.cvrp import CVRP
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.hull import Hull
from ptrjax.tasks.jobshop import JobShop
from ptrjax.tasks.knapsack import Knapsack
from ptrjax.tasks.labelled import Labelled
from ptrjax.tasks.orienteering import Orienteering
from ptrjax.tasks.pickup import Pickup
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.sequencer import Sequencer
from ptrjax.tasks.sort import Sort
from ptrjax.tasks.summarize import Summarize
from ptrjax.tasks.task import Task, TaskConfig
from ptrjax.tasks.tsp import TSP
from ptrjax.tasks.vrp import VRP

BUILT_IN: dict[str, type[Task]] = {
    "sort": Sort,
    "sequencer": Sequencer,
    "hull": Hull,
    "tsp": TSP,
    "atsp": ATSP,
    "cvrp": CVRP,
    "knapsack": Knapsack,
    "vrp": VRP,
    "orienteering": Orienteering,
    "pickup": Pickup,
    "jobshop": JobShop,
}
"""The tasks that generate their own instances, by the names that the command line uses."""

BY_NAME: dict[str, type[TaskConfig]] = {**BUILT_IN, "labelled": Labelled, "summarize": Summarize}
"""All tasks by name: those of `BUILT_IN`, and the two that need data."""

__all__ = [
    "ATSP",
    "BUILT_IN",
    "BY_NAME",
    "CVRP",
    "TSP",
    "VRP",
    "ElementwiseRule",
    "Features",
    "Graph",
    "Hull",
    "Item",
    "JobShop",
    "Knapsack",
    "Labelled",
    "Mean",
    "Orienteering",
    "Outlook",
    "Pickup",
    "Rule",
    "Sequencer",
    "Sort",
    "Summarize",
    "Task",
    "Tokens",
    "Walk",
]
