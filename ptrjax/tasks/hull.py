"""The convex hull of points in the plane."""

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ptrjax.base import NONE, Example, Features, Instance, Item, Mean, Outlook
from ptrjax.tasks import plane
from ptrjax.tasks.rules import ElementwiseRule, Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Cloud(NamedTuple):
    """An instance of `Hull`: points in the unit square, and which of them are real."""

    points: Float[Array, "*batch N 2"]
    mask: Bool[Array, "*batch N"]


class Polygon(ElementwiseRule):
    """Allows each point once, and the first again, which closes the polygon and ends the path.

    Its state is the first point and whether the polygon is closed. Its `outlook` is the view from the last point;
    which direction a hull takes from there is left for the network to learn.
    """

    def initial(self, instance: Cloud) -> tuple[Array, Array]:
        return jnp.int32(NONE), jnp.bool_(False)

    def allows(self, state: tuple[Array, Array], item: Item) -> Array:
        return ~item.chosen | (item.number == state[0])

    def needs(self, state: tuple[Array, Array], item: Item) -> Array:
        return ~state[1]

    def update(self, state: tuple[Array, Array], item: Item) -> tuple[Array, Array]:
        first, _ = state
        return jnp.where(first == NONE, item.number, first), item.number == first

    def max_steps(self, num_items: int) -> int:
        return num_items + 1

    def outlook(self, instance: Cloud, walk: Walk) -> Outlook:
        points, has_begun = _centred(instance.points), walk.last != NONE
        here = jnp.where(has_begun, points[walk.last], 0)
        offsets = points - here
        directions = offsets / jnp.maximum(jnp.linalg.norm(offsets, axis=-1, keepdims=True), 1e-9)
        shared = jnp.broadcast_to(jnp.append(here, has_begun), (len(points), 3))
        closes = jnp.arange(len(points)) == walk.first
        return Outlook(~walk.chosen, jnp.column_stack([offsets, 2 * directions, shared, closes]))


@dataclasses.dataclass(frozen=True)
class Hull(plane.PlaneTask):
    """The convex hull of `size` points: point at its corners, anticlockwise from the leftmost, and at the first again.

    The metric `exact_fraction` accepts the right polygon from any first corner. The settings are those of
    `plane.PlaneTask`, but `min_size` is 4: a network that has seen only large clouds misses the sharp turns
    of small ones.
    """

    min_size: int | None = 4
    rule = Polygon()

    def sample(self, key: Array) -> Cloud:
        return Cloud(*self.sample_points(key))

    def test_set(self, count: int = 10_000) -> Cloud:
        points = np.random.RandomState(plane.TEST_SEED).uniform(size=(count, self.size, 2))
        return Cloud(jnp.asarray(points, jnp.float32), jnp.ones(points.shape[:2], bool))

    def usual_steps(self) -> int:
        return 6 + round(3 * np.log(self.size))  # a square's random points have about 8/3 log n corners

    def features(self, instance: Cloud) -> Features:
        return Features(_centred(instance.points), instance.mask)

    def targets(self, instance: Cloud, walk: Walk) -> Array:
        x, y = instance.points.T
        leftmost = _least(y, _least(x, instance.mask))
        right = jnp.where(walk.last == NONE, leftmost, _successors(instance, walk.last))
        # Among copies of the first point, only that one closes the polygon.
        return jnp.where((walk.last != NONE) & right[walk.first], jnp.arange(len(right)) == walk.first, right)

    def metrics(self, instance: Cloud, choices: Array) -> dict[str, Mean]:
        follows = jax.vmap(lambda last, choice: _successors(instance, last)[choice])(choices[:-1], choices[1:])
        return {"exact_fraction": Mean.of((follows | (choices[1:] == NONE)).all())}

    def symmetries(self, instance: Cloud) -> Instance:
        # Only the four rotations: a reflection would turn an anticlockwise polygon into a clockwise one.
        return jax.tree.map(lambda x: x[np.array([0, 3, 5, 6])], super().symmetries(instance))

    def read(self, example: Example, slots: int) -> Cloud:
        return Cloud(*plane.read_points(example, slots)[:2])

    def output(self, instance: Cloud, choices: np.ndarray) -> list[int]:
        return super().output(instance, choices)[:-1]

    def is_valid(self, instance: Cloud, choices: np.ndarray) -> bool:
        """Returns whether the path is a closed polygon of real points, even if it is not the hull."""
        *corners, last = choices[choices >= 0].tolist()
        return corners[:1] == [last] and len(set(corners)) == len(corners) and all(np.asarray(instance.mask)[corners])

    def draw(self, axes: "Axes", instance: Cloud, choices: np.ndarray) -> None:
        axes.plot(*np.asarray(instance.points)[np.asarray(instance.mask)].T, ".", color="grey")
        plane.draw_round_trip(axes, instance.points, self.output(instance, choices))


def _centred(points: Array) -> Array:
    return 4 * points - 2


def _least(values: Array, among: Array) -> Array:
    """Marks the entries of `among` whose value is the least. The values must be given, and not computed."""
    return among & (values == jnp.where(among, values, jnp.inf).min())


def _successors(instance: Cloud, corner: Array) -> Array:
    """Marks the hull's next corner and its copies, by gift wrapping. Of collinear points, the farthest wins."""
    (x, y), mask = (instance.points - instance.points[corner]).T, instance.mask
    reach = x * x + y * y
    # The sum of the offsets points into the hull, so every angle from it is within half a turn.
    u, v = jnp.where(mask, x, 0).sum(), jnp.where(mask, y, 0).sum()
    others = mask & (reach > 0)
    angles = jnp.where(others, jnp.arctan2(u * y - v * x, u * x + v * y), jnp.inf)
    # Not by comparing with the greatest reach: XLA may compute that twice, and round the two differently.
    farthest = jnp.where(angles <= angles.min() + 1e-6, reach, -1).argmax()
    return mask & (~others.any() | (instance.points == instance.points[farthest]).all(-1))
