"""The travelling salesman problem in the plane."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.base import Features
from ptrjax.tasks import plane
from ptrjax.tasks.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Cities(NamedTuple):
    points: Array  # [N, 2] in the unit square
    mask: Array  # [N]


@dataclasses.dataclass(frozen=True)
class TSP(Task):
    """The shortest round trip through `size` cities, uniform in the unit square."""

    size: int = 50

    def __post_init__(self) -> None:
        if self.size < 4:
            raise ValueError(f"size must be at least 4, below which all tours are the same, not {self.size}")

    def sample(self, key: Array) -> Cities:
        return Cities(jax.random.uniform(key, (self.size, 2)), jnp.ones(self.size, bool))

    def test_set(self) -> Cities:
        """The first 1,000 test instances of Kool, van Hoof and Welling (2019)."""
        points = np.random.RandomState(1234).uniform(size=(1000, self.size, 2))
        return Cities(jnp.asarray(points, jnp.float32), jnp.ones(points.shape[:2], bool))

    def features(self, instance: Cities) -> Features:
        return Features(instance.points, instance.mask, plane.distances(instance.points))

    def cost(self, instance: Cities, choices: Array) -> Array:
        return plane.round_trip_length(instance.points, choices)

    def symmetries(self, instance: Cities) -> Cities:
        return Cities(plane.square_symmetries(instance.points), jnp.tile(instance.mask, (8, 1)))

    def is_valid(self, instance: Cities, choices: np.ndarray) -> bool:
        return sorted(choices[choices >= 0]) == list(np.flatnonzero(instance.mask))

    def draw(self, axes: "Axes", instance: Cities, choices: np.ndarray) -> None:
        tour = choices[choices >= 0]
        axes.plot(*np.asarray(instance.points)[[*tour, *tour[:1]]].T, "o-", markersize=3, linewidth=1)
