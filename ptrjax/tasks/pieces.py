"""A piece of an answer to a routing problem, as a small problem of its own.

Some edges of the answer are cut. Each run of nodes between two cuts becomes one item, which is entered at one end and
left at the other. Where it may be travelled either way it becomes two items, which are each other's twin.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ptrjax.base import Features, Outlook
from ptrjax.tasks.cvrp import CapacityRule
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk
from ptrjax.tasks.task import Task
from ptrjax.tasks.tsp import RoundTrip


class Piece(NamedTuple):
    """Item 0 is the depot, or the run where a round trip begins."""

    costs: Any  # [N, N], from the row's exit to the column's entry
    mask: Any
    twins: Any  # [N]; an item without one is its own
    demands: Any = None
    capacity: Any = None
    joined: Any = None  # [N, N], true where the answer goes from the row to the column; only for learning


@dataclasses.dataclass(frozen=True)
class _WithTwins(ElementwiseRule):
    """Changes the rule that follows it among a class's bases, so that taking an item takes its twin too."""

    def origin(self, instance: Piece) -> int:
        return 0

    def reversible(self, instance: Piece, walk: Walk) -> Array:
        return instance.twins != jnp.arange(len(instance.twins))

    def allowed(self, instance: Piece, walk: Walk) -> Array:
        return super().allowed(instance, _with_twins(instance, walk))

    def done(self, instance: Piece, walk: Walk) -> Array:
        return super().done(instance, _with_twins(instance, walk))

    def outlook(self, instance: Piece, walk: Walk) -> Outlook:
        return super().outlook(instance, _with_twins(instance, walk))


class _TourRule(_WithTwins, RoundTrip):
    pass


class _RoutesRule(_WithTwins, CapacityRule):
    pass


def check_rule(task: Task) -> None:
    """Raises unless a task with a graph shows the network what its pieces will."""
    if not isinstance(task.rule, RoundTrip):
        rules = "tasks.tsp.RoundTrip() or tasks.cvrp.CapacityRule()"
        raise ValueError(f"{type(task).__name__} defines graph, so its rule must be {rules}")


def _with_twins(piece: Piece, walk: Walk) -> Walk:
    return walk._replace(chosen=walk.chosen | walk.chosen[piece.twins])


@dataclasses.dataclass(frozen=True)
class Pieces(Task):
    """Joining a piece's items up again. A window policy sees it as it sees a whole tour, or whole routes."""

    vehicles: bool

    @property
    def rule(self) -> Rule:
        return _RoutesRule() if self.vehicles else _TourRule()

    def features(self, instance: Piece) -> Features:
        return Features(jnp.zeros((len(instance.mask), 0)), instance.mask, instance.costs)

    def targets(self, instance: Piece, walk: Walk) -> Array:
        """From the depot, either end of any route is right. At a route's end, only the depot is."""
        onward = instance.joined[walk.last] & ~_with_twins(instance, walk).chosen
        return onward.at[0].set(~onward.any())
