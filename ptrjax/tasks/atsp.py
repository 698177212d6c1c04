"""The asymmetric travelling salesman problem, which has costs and no coordinates."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ptrjax.base import Example, Features
from ptrjax.tasks.directed import shortest_paths
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.task import Task
from ptrjax.tasks.tsp import RoundTrip

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DIGITS = 10**6


class Arcs(NamedTuple):
    """An instance of `ATSP`.

    Attributes:
        costs: from row to column, in any unit.
        mask: true for a real city.
    """

    costs: Float[Array, "*batch N N"]
    mask: Bool[Array, "*batch N"]


@dataclasses.dataclass(frozen=True)
class ATSP(Task):
    """The asymmetric travelling salesman problem: find the cheapest round trip, where direction matters.

    Costs are the shortest paths over uniformly random arcs, as in MatNet (Kwon et al., 2021).

    Attributes:
        size: the number of cities.
    """

    size: int = 20
    rule = RoundTrip()

    def __post_init__(self) -> None:
        if not 4 <= self.size <= 500:
            raise ValueError(f"size must be from 4 to 500, not {self.size}")

    def sample(self, key: Array) -> Arcs:
        arcs = jax.random.randint(key, (self.size, self.size), 0, _DIGITS) * (1 - jnp.eye(self.size, dtype=int))
        return Arcs(shortest_paths(arcs) / _DIGITS, jnp.ones(self.size, bool))

    def features(self, instance: Arcs) -> Features:
        costs, mask = instance
        real = mask[:, None] & mask
        costs = jnp.where(real, costs, 0) / jnp.maximum(costs.mean(where=real), 1e-30)
        pairs = jnp.where(real, costs - 1, 0) / jnp.maximum(costs.std(where=real), 1e-6)
        return Features(jnp.zeros((len(mask), 1)), mask, costs / 2, pairs=pairs[..., None])

    def graph(self, instance: Arcs) -> Graph:
        return Graph.of(instance.mask, instance.costs)

    def cost(self, instance: Arcs, choices: Array) -> Array:
        stops = jnp.where(choices >= 0, choices, choices[0])
        return instance.costs[stops, jnp.roll(stops, -1)].sum(where=choices >= 0)

    def read(self, example: Example, slots: int) -> Arcs:
        """Reads `items` [n, n] as costs from row to column, in any unit. The diagonal is ignored."""
        size = len(column(example, "items", (None, None)))
        costs = np.where(np.eye(size), 0, column(example, "items", (size, size)))
        if costs.min() < 0:
            raise ValueError("costs must not be negative")
        return Arcs(padded(padded(costs.T, slots).T, slots), padded(np.ones(size, bool), slots))

    def is_valid(self, instance: Arcs, choices: np.ndarray) -> bool:
        return sorted(self.output(instance, choices)) == list(np.flatnonzero(instance.mask))

    def draw(self, axes: "Axes", instance: Arcs, choices: np.ndarray) -> None:
        """Shows the matrix, with a dot on each arc that the tour takes."""
        tour = self.output(instance, choices)
        axes.imshow(np.asarray(instance.costs)[: len(tour), : len(tour)], cmap="Blues")
        axes.plot(np.roll(tour, -1), tour, "o", color="tab:red", markersize=3)
        axes.set(xlabel="to", ylabel="from")
