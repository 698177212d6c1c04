"""The travelling salesman problem in the plane."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.base import Features
from ptrjax.tasks import plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Cities(NamedTuple):
    points: Array  # [N, 2] in the unit square
    mask: Array  # [N]
    costs: Array | None = None  # [N, N] from row to column, where they are not the straight-line distances


@dataclasses.dataclass(frozen=True)
class TSP(plane.PlaneTask):
    """The shortest round trip through `size` cities."""

    def sample(self, key: Array) -> Cities:
        return Cities(*self.sample_points(key))

    def test_set(self) -> Cities:
        """The first 1,000 test instances of Kool, van Hoof and Welling (2019)."""
        points = np.random.RandomState(1234).uniform(size=(1000, self.size, 2))
        return Cities(jnp.asarray(points, jnp.float32), jnp.ones(points.shape[:2], bool))

    def features(self, instance: Cities) -> Features:
        return Features(instance.points, instance.mask, plane.pair_costs(instance))

    def cost(self, instance: Cities, choices: Array) -> Array:
        return plane.round_trip_length(instance.points, choices, instance.costs)

    def is_valid(self, instance: Cities, choices: np.ndarray) -> bool:
        return sorted(choices[choices >= 0]) == list(np.flatnonzero(instance.mask))

    def draw(self, axes: "Axes", instance: Cities, choices: np.ndarray) -> None:
        plane.draw_round_trip(axes, instance.points, choices[choices >= 0].tolist())
