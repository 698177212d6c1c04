"""The orienteering problem."""

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ptrjax.base import Example, Features
from ptrjax.tasks import plane, routing
from ptrjax.tasks.constraints import DEPOT, LengthLimit
from ptrjax.tasks.examples import column, padded

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Prizes(NamedTuple):
    """An instance of `Orienteering`.

    Attributes:
        points: the depot and then the places, in the unit square.
        mask: true for a real point.
        prizes: what visiting each place earns, in any unit. The depot's is not counted.
        limit: the longest trip, in sides of the square.
        costs: from row to column, if they are not the straight-line distances.
    """

    points: Float[Array, "*batch N 2"]
    mask: Bool[Array, "*batch N"]
    prizes: Float[Array, "*batch N"]
    limit: Float[Array, "*batch"]
    costs: Float[Array, "*batch N N"] | None = None


@dataclasses.dataclass(frozen=True)
class Orienteering(plane.PlaneTask):
    """Collect the greatest prize from `size` places, on a round trip from a depot whose length has a limit.

    A prize grows from 0.01 to 1 with its distance from the depot. `size`, `min_size` and `clustered_fraction` are those
    of `plane.PlaneTask`.

    Attributes:
        limit: the longest trip. The default is the literature's: 2, 3 and 4 for 20, 50 and 100 places.
        varied_fraction: the share of training instances whose prizes are equal or random, and whose limit varies.
    """

    limit: float | None = None
    varied_fraction: float = 0.0
    rule = routing.OptionalStops((LengthLimit(),))

    def __post_init__(self) -> None:
        super().__post_init__()
        plane.check_share("varied_fraction", self.varied_fraction)
        if self.limit is not None and not 0 < self.limit < np.inf:
            raise ValueError(f"limit must be positive and finite, not {self.limit}")

    def _by_distance(self, points: Array, mask: Array) -> Prizes:
        radii = plane.distances(points)[DEPOT] * mask
        prizes = (1 + jnp.floor(99 * (radii / radii.max()))).at[DEPOT].set(0) / 100
        usual = jnp.interp(mask.sum() - 1, jnp.array([20, 50, 100, 1024]), jnp.array([2, 3, 4, 12.0]))
        return Prizes(points, mask, prizes * mask, jnp.float32(self.limit or usual))

    def sample(self, key: Array) -> Prizes:
        points_key, varied_key = jax.random.split(key)
        drawn = self._by_distance(*self.sample_points(points_key, num_extra=1))
        if not self.varied_fraction:
            return drawn
        shares = jax.random.uniform(varied_key, (2 + len(drawn.mask),))
        luck, factor, random = shares[0], 0.6 * 2 ** shares[1], 0.01 + shares[2:]
        prizes = jnp.where(luck < self.varied_fraction / 3, 1, random) * (drawn.prizes > 0)
        prizes = jnp.where(luck < self.varied_fraction * 0.8, prizes, drawn.prizes)
        return drawn._replace(prizes=prizes, limit=drawn.limit * jnp.where(luck < self.varied_fraction, factor, 1))

    def test_set(self, count: int = 1000) -> Prizes:
        """Returns the first `count` of the 10,000 test instances of Kool, van Hoof and Welling (2019)."""
        points = plane.test_points(self.size, count)[0]
        return jax.vmap(self._by_distance)(points, jnp.ones(points.shape[:2], bool))

    def features(self, instance: Prizes) -> Features:
        costs, is_depot = plane.pair_costs(instance), jnp.arange(len(instance.mask)) == DEPOT
        prizes = jnp.where(instance.mask & ~is_depot, instance.prizes, 0)
        reach = jnp.minimum(2 * costs[DEPOT] / instance.limit, 2)
        columns = [instance.points - instance.points[DEPOT], prizes / (prizes.max() + 1e-30), costs[DEPOT], reach]
        return Features(jnp.column_stack([*columns, is_depot]), instance.mask, costs)

    def rewards(self, instance: Prizes, choices: Array) -> Array:
        return jnp.where(choices > DEPOT, instance.prizes[choices], 0)

    @functools.partial(jax.jit, static_argnums=0)
    def heuristic(self, instance: Prizes) -> Array:
        """Goes to the place with the most prize for its distance, as Tsiligirides (1984) does."""
        costs = plane.pair_costs(instance)
        return self.rule.greedy(instance, lambda last: -instance.prizes / (costs[last] + 1e-9))

    def is_valid(self, instance: Prizes, choices: np.ndarray) -> bool:
        places = self.output(instance, choices)
        each_once = len(set(places) - {DEPOT}) == len(places) and np.asarray(instance.mask)[places].all()
        return bool(
            each_once and plane.host_legs(instance, [DEPOT, *places, DEPOT]).sum() <= instance.limit * plane.ROUNDING
        )

    def read(self, example: Example, slots: int) -> Prizes:
        """Reads `items` [n, 2] as points, the depot first, with `prizes` [n] and a `limit` in the points' units."""
        points, mask, unit = plane.read_points(example, slots)
        prizes, limit = column(example, "prizes", (int(mask.sum()),)), column(example, "limit", ())
        if prizes.min() < 0 or limit <= 0:
            raise ValueError("its prizes must not be negative, and its limit must be positive")
        return Prizes(points, mask, padded(prizes, slots), np.float32(limit / unit))  # type: ignore[arg-type]

    def draw(self, axes: "Axes", instance: Prizes, choices: np.ndarray) -> None:
        points, prizes = (np.asarray(x)[np.asarray(instance.mask)] for x in (instance.points, instance.prizes))
        axes.scatter(points[:, 0], points[:, 1], s=4 + 80 * prizes / (prizes.max() or 1), color="silver")
        plane.draw_round_trip(axes, instance.points, [DEPOT, *self.output(instance, choices)])
        axes.plot(*points[DEPOT], "ks")
