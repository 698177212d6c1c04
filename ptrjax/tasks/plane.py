"""What the routing tasks share: points in the unit square."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.base import Example, Instance
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLUSTERS = 8


@dataclasses.dataclass(frozen=True)
class PlaneTask(Task):
    """A task whose instance is a named tuple with `points` and `mask`. Its test set is uniform, at `size`.

    Attributes:
        min_size: if given, a training instance's size is uniform from this to `size`.
        clustered_fraction: the share of training instances whose points gather in clusters and rows.
    """

    size: int = 50
    min_size: int | None = None
    clustered_fraction: float = 0.0

    def __post_init__(self) -> None:
        if not 4 <= self.size <= 1023:
            raise ValueError(f"size must be from 4 to 1023, not {self.size}")
        if self.min_size is not None and not 4 <= self.min_size <= self.size:
            raise ValueError(f"min_size must be from 4 to size ({self.size}), not {self.min_size}")
        if not 0 <= self.clustered_fraction <= 1:
            raise ValueError(f"clustered_fraction must be from 0 to 1, not {self.clustered_fraction}")

    def sample_points(self, key: Array, num_extra: int = 0) -> tuple[Array, Array]:
        """The points and the mask. `num_extra` real points, such as a depot, come on top of the size."""
        points_key, size_key, kind_key = jax.random.split(key, 3)
        slots = self.size + num_extra
        points, mask = jax.random.uniform(points_key, (slots, 2)), jnp.ones(slots, bool)
        if self.min_size is not None:
            mask = jnp.arange(slots) < num_extra + jax.random.randint(size_key, (), self.min_size, self.size + 1)
        if self.clustered_fraction:
            coin_key, cluster_key = jax.random.split(kind_key)
            clustered = jax.random.bernoulli(coin_key, self.clustered_fraction)
            points = jnp.where(clustered, _clustered(cluster_key, points, mask), points)
        return points, mask

    def symmetries(self, instance: Instance) -> Instance:
        copies = jax.tree.map(lambda x: jnp.broadcast_to(x, (8, *jnp.shape(x))), instance)
        return copies._replace(points=square_symmetries(instance.points))


def _clustered(key: Array, uniform: Array, mask: Array) -> Array:
    """Like towns or drill holes: clusters, perhaps in an oblong or in rows, scaled as a user's file is."""
    keys, slots = jax.random.split(key, 10), len(mask)
    cluster = jax.random.randint(keys[0], (slots,), 0, jax.random.randint(keys[1], (), 2, _MOST_CLUSTERS + 1))
    centres = jax.random.uniform(keys[2], (_MOST_CLUSTERS, 2))
    spreads = 0.02 * 8 ** jax.random.uniform(keys[3], (_MOST_CLUSTERS, 2))
    points = centres[cluster] + spreads[cluster] * jax.random.normal(keys[4], (slots, 2))
    scattered = jax.random.bernoulli(keys[5], jax.random.uniform(keys[6]) ** 2, (slots, 1))
    points = jnp.where(scattered, uniform, points)
    rows = 8 * 6 ** jax.random.uniform(keys[7], (2,))
    points = jnp.where(jax.random.bernoulli(keys[8], 0.25, (2,)), jnp.round(points * rows) / rows, points)
    points *= jax.random.uniform(keys[9], (2,), minval=0.4)
    points = jnp.where(mask[:, None], points, points[0])
    points -= points.min(0)
    return points / jnp.maximum(points.max(), 1e-6)


def read_points(example: Example, slots: int) -> tuple[Any, Any, Any]:
    """Points in the unit square, their mask, and the length of the square's side in the example's units."""
    points = column(example, "items", (None, 2))
    side = np.ptp(points, axis=0).max() or 1.0
    if points.min() >= 0 and points.max() <= 1 and side > 0.1:
        side = 1.0
    else:
        points = (points - points.min(0)) / side
    return padded(points, slots), np.arange(slots) < len(points), np.float32(side)


def draw_round_trip(axes: "Axes", points: Array, path: Sequence[int]) -> None:
    axes.plot(*np.asarray(points)[[*path, *path[:1]]].T, "o-", markersize=3, linewidth=1)


def distances(points: Array) -> Array:
    x, y = points.T
    return jnp.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def square_symmetries(points: Array) -> Array:
    """[8, N, 2]: the points under each rotation and reflection of the unit square, the identity first."""
    x, y = points.T
    return jnp.stack([jnp.stack(p, -1) for a in (x, 1 - x) for b in (y, 1 - y) for p in ((a, b), (b, a))])


def pair_costs(instance: Instance) -> Array:
    return distances(instance.points) if instance.costs is None else instance.costs


def legs(points: Array, path: Array, costs: Array | None = None, unit: Array | None = None) -> Array:
    """The length from each entry of a path to the next, and from its last back to its first; 0 for entries of -1."""
    stops = jnp.where(path >= 0, path, path[0])
    following = jnp.roll(stops, -1)
    squares = ((x[stops] - x[following]) ** 2 for x in points.T)  # XLA is slow to reduce an axis of two
    lengths = jnp.sqrt(sum(squares)) if costs is None else costs[stops, following]
    return jnp.where(path >= 0, lengths if unit is None else lengths * unit, 0)


def round_trip_length(points: Array, path: Array, costs: Array | None = None) -> Array:
    """The length of a path and the way back to its first item. Entries of -1 at its end are ignored."""
    return legs(points, path, costs).sum()
