"""Building blocks for tasks on points in the unit square: sampling, distances, symmetries and drawing."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import Example, Instance
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TEST_SEED = 1234  # the one that Kool, van Hoof and Welling (2019) drew their test sets with
ROUNDING = 1 + 1e-5  # a sum that a rule kept within a limit in float32 may be this much above it in float64
_MOST_CLUSTERS = 8


@dataclasses.dataclass(frozen=True)
class PlaneTask(Task):
    """Base class of tasks whose instance is a named tuple with `points` [N, 2] in the unit square and a `mask` [N].

    It supplies `sample_points`, and the square's 8 rotations and reflections as `symmetries`.

    Attributes:
        size: the number of points, from 4 to 1023. The built-in tasks' test sets have this many, uniformly placed.
        min_size: if given, each training instance has a random number of points from this to `size`.
        clustered_fraction: the share of training instances whose points lie in clusters and rows, as real places do.
        has_variants: a class variable. Whether `read` honours backhauls, open routes, a length limit and time windows.
    """

    has_variants: ClassVar[bool] = False
    size: int = 50
    min_size: int | None = None
    clustered_fraction: float = 0.0

    def __post_init__(self) -> None:
        if not 4 <= self.size <= 1023:
            raise ValueError(f"size must be from 4 to 1023, not {self.size}")
        if self.min_size is not None and not 4 <= self.min_size <= self.size:
            raise ValueError(f"min_size must be from 4 to size ({self.size}), not {self.min_size}")
        check_share("clustered_fraction", self.clustered_fraction)

    def sample_points(self, key: Array, num_extra: int = 0) -> tuple[Float[Array, "N 2"], Bool[Array, " N"]]:
        """Draws the points of one training instance.

        Args:
            key: a random key.
            num_extra: how many real points to add to `size`, such as 1 for a depot.

        Returns:
            The points [N, 2], and the mask [N] of those that are real.
        """
        points_key, size_key, kind_key = jax.random.split(key, 3)
        slots = self.size + num_extra
        points, mask = jax.random.uniform(points_key, (slots, 2)), jnp.ones(slots, bool)
        if self.min_size is not None:
            mask = jnp.arange(slots) < num_extra + jax.random.randint(size_key, (), self.min_size, self.size + 1)
        if self.clustered_fraction:
            coin_key, cluster_key = jax.random.split(kind_key)
            clustered = jax.random.bernoulli(coin_key, float(self.clustered_fraction))
            points = jnp.where(clustered, _clustered(cluster_key, points, mask), points)
        return points, mask

    def symmetries(self, instance: Instance) -> Instance:
        copies = jax.tree.map(lambda x: jnp.broadcast_to(x, (8, *jnp.shape(x))), instance)
        return copies._replace(points=square_symmetries(instance.points))


def check_share(name: str, value: float) -> None:
    """Raises a ValueError unless a setting is from 0 to 1.

    Args:
        name: the setting's name.
        value: its value.
    """
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value}")


def _clustered(key: Array, uniform: Array, mask: Array) -> Array:
    """Draws points that resemble towns or drill holes, scaled to the unit square as a user's file would be.

    They lie in Gaussian clusters. A random share is replaced by the `uniform` points, each axis is snapped to a grid
    one time in four, and each axis is shrunk by a random factor.
    """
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


def test_points(size: int, count: int) -> tuple[Float[Array, "B N 2"], np.random.RandomState]:
    """Draws the points of the 10,000 test instances with a depot of Kool, van Hoof and Welling (2019).

    Args:
        size: the number of points beside the depot, which comes first.
        count: how many instances to keep.

    Returns:
        The points, and the generator, from which anything else is drawn next.
    """
    random = np.random.RandomState(TEST_SEED)
    parts = [random.uniform(size=(10_000, each, 2))[:count] for each in (1, size)]
    return jnp.asarray(np.concatenate(parts, axis=1), jnp.float32), random


def read_points(example: Example, slots: int) -> tuple[Any, Any, Any]:
    """Reads an example's `items` as points, for `Task.read`.

    Points that already span more than a tenth of the unit square, and lie within it, are kept as they are. Others are
    shifted and scaled to fit it.

    Args:
        example: arrays by name, with `items` [n, 2] in any units.
        slots: the number of points N to pad to.

    Returns:
        The points [N, 2], their mask [N], and the length of the square's side in the example's units.
    """
    points = column(example, "items", (None, 2))
    side = np.ptp(points, axis=0).max() or 1.0
    if points.min() >= 0 and points.max() <= 1 and side > 0.1:
        side = 1.0
    else:
        points = (points - points.min(0)) / side
    return padded(points, slots), np.arange(slots) < len(points), np.float32(side)


def draw_round_trip(axes: "Axes", points: Float[Array, "N 2"], path: Sequence[int]) -> None:
    """Draws a closed line through points.

    Args:
        axes: the matplotlib axes to draw on.
        points: [N, 2].
        path: the indices of the points to visit, in order and without padding.
    """
    axes.plot(*np.asarray(points)[[*path, *path[:1]]].T, "o-", markersize=3, linewidth=1)


def distances(points: Float[Array, "N 2"]) -> Float[Array, "N N"]:
    """Computes the straight-line distance between every two points.

    Args:
        points: [N, 2].

    Returns:
        The distances [N, N].
    """
    x, y = points.T
    return jnp.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def square_symmetries(points: Float[Array, "N 2"]) -> Float[Array, "8 N 2"]:
    """Applies each rotation and reflection of the unit square.

    Args:
        points: [N, 2], in the unit square.

    Returns:
        [8, N, 2], beginning with the points as they are.
    """
    x, y = points.T
    return jnp.stack([jnp.stack(p, -1) for a in (x, 1 - x) for b in (y, 1 - y) for p in ((a, b), (b, a))])


def pair_costs(instance: Instance) -> Float[Array, "N N"]:
    """Gives the cost of travelling between every two items.

    Args:
        instance: a named tuple with `points` [N, 2], and `costs` [N, N] or None.

    Returns:
        [N, N], from row to column: the instance's `costs` if it has them, and otherwise the straight-line distances.
    """
    return distances(instance.points) if instance.costs is None else instance.costs


def legs(
    points: Float[Array, "N 2"], path: Int[Array, " T"], costs: Array | None = None, unit: Array | None = None
) -> Float[Array, " T"]:
    """Computes the length of each leg of a round trip.

    Args:
        points: [N, 2].
        path: [T] indices of points, with -1 after its end.
        costs: [N, N] from row to column, to use in place of straight-line distances.
        unit: a scalar to multiply the lengths by.

    Returns:
        [T]: the length from each point of the path to the next, and from its last back to its first; 0 at each -1.
    """
    stops = jnp.where(path >= 0, path, path[0])
    following = jnp.roll(stops, -1)
    squares = ((x[stops] - x[following]) ** 2 for x in points.T)  # XLA is slow to reduce an axis of two
    lengths = jnp.sqrt(sum(squares)) if costs is None else costs[stops, following]
    return jnp.where(path >= 0, lengths if unit is None else lengths * unit, 0)


def host_legs(instance: Instance, trip: Sequence[int]) -> np.ndarray:
    """Measures a trip in NumPy and float64, for `Task.is_valid`. It shares no code with the rules.

    Args:
        instance: a named tuple with `points` [N, 2], and `costs` [N, N] or None.
        trip: the indices of the points that it passes, with any way back.

    Returns:
        The length from each to the next.
    """
    if instance.costs is not None:
        return np.asarray(instance.costs, np.float64)[trip[:-1], trip[1:]]
    return np.linalg.norm(np.diff(np.asarray(instance.points, np.float64)[list(trip)], axis=0), axis=1)


def round_trip_length(points: Float[Array, "N 2"], path: Int[Array, " T"], costs: Array | None = None) -> Array:
    """Computes the length of a path, including the way back to its first point.

    Args:
        points: [N, 2].
        path: [T] indices of points, with -1 after its end.
        costs: [N, N] from row to column, to use in place of straight-line distances.

    Returns:
        The length, a scalar.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.tasks import plane
        >>> points = jnp.array([[0.0, 0.0], [3.0, 0.0], [3.0, 4.0]])
        >>> float(plane.round_trip_length(points, jnp.array([0, 1, 2, -1])))
        12.0
    """
    return legs(points, path, costs).sum()
