"""The travelling salesman problem in the plane."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import NONE, Example, Features, Instance, Mean, Outlook
from ptrjax.tasks import plane, subsets
from ptrjax.tasks.directed import sometimes_directed
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Cities(NamedTuple):
    """An instance of `TSP`.

    Attributes:
        points: the cities, in the unit square.
        mask: true for a real city.
        costs: from row to column, if they are not the straight-line distances.
        tour: the tour to learn from, if one is known; -1 after its end.
        unit: the square's side, in the units that costs are reported in.
    """

    points: Float[Array, "*batch N 2"]
    mask: Bool[Array, "*batch N"]
    costs: Float[Array, "*batch N N"] | None = None
    tour: Int[Array, "*batch N"] | None = None
    unit: Float[Array, "*batch"] | None = None


class RoundTrip(ElementwiseRule):
    """Each city once. The window decoder sees only the costs, so one network serves any layout and any matrix."""

    def reversible(self, instance: Instance, walk: Walk) -> Array:
        """Returns a mask [N] of the items that stand for a run of cities which may be travelled either way."""
        return jnp.zeros_like(walk.real)

    def outlook(self, instance: Instance, walk: Walk) -> Outlook:
        return Outlook(~walk.chosen, self.reversible(instance, walk)[:, None].astype(jnp.float32))


class FromCorner(RoundTrip):
    """Starts every path at the city nearest the point (0, 0)."""

    def origin(self, instance: Cities) -> Array:
        return jnp.where(instance.mask, (instance.points**2).sum(-1), jnp.inf).argmin()

    def max_steps(self, num_items: int) -> int:
        return max(1, num_items - 1)


@dataclasses.dataclass(frozen=True)
class TSP(plane.PlaneTask):
    """The travelling salesman problem: find the shortest round trip through `size` cities.

    Supervised training follows an example's own tour or, for up to 17 cities, an optimal one. `size`, `min_size` and
    `clustered_fraction` are those of `plane.PlaneTask`.

    Attributes:
        fixed_start: start every tour at the city nearest the point (0, 0), which the network also gets as a context
            token. This turns `multi_start` off.
        directed_fraction: the share of training instances whose costs differ by direction, as road times do.

    Examples:
        >>> import jax, jax.numpy as jnp
        >>> from ptrjax.tasks import TSP
        >>> task = TSP(size=4)
        >>> square = jnp.array([[0.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]])
        >>> cities = task.sample(jax.random.key(0))._replace(points=square)
        >>> float(task.cost(cities, jnp.array([0, 1, 2, 3])))
        4.0
    """

    fixed_start: bool = False
    directed_fraction: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        plane.check_share("directed_fraction", self.directed_fraction)

    @property
    def rule(self) -> Rule:
        return FromCorner() if self.fixed_start else RoundTrip()

    @property
    def multi_start(self) -> bool:
        return not self.fixed_start

    def sample(self, key: Array) -> Cities:
        points, mask = self.sample_points(key)
        return Cities(points, mask, sometimes_directed(key, points, mask, self.directed_fraction))

    def test_set(self, count: int = 1000) -> Cities:
        """Returns the first `count` test instances of Kool, van Hoof and Welling (2019)."""
        points = np.random.RandomState(plane.TEST_SEED).uniform(size=(count, self.size, 2))
        return Cities(jnp.asarray(points, jnp.float32), jnp.ones(points.shape[:2], bool))

    def features(self, instance: Cities) -> Features:
        context = instance.points[self.rule.origin(instance)][None] if self.fixed_start else None
        return Features(instance.points, instance.mask, plane.pair_costs(instance), context)

    def symmetries(self, instance: Cities) -> Instance:
        # Only the first two views keep the same city nearest the origin.
        return jax.tree.map(lambda x: x[: 2 if self.fixed_start else None], super().symmetries(instance))

    def graph(self, instance: Cities) -> Graph:
        return Graph.of(instance.mask, instance.costs, instance.points)

    def _tour(self, instance: Cities, choices: Any) -> Array:
        return jnp.append(self.rule.origin(instance), choices) if self.fixed_start else choices

    def _legs(self, instance: Cities, tour: Array) -> Array:
        return plane.legs(instance.points, tour, instance.costs, instance.unit)

    def cost(self, instance: Cities, choices: Array) -> Array:
        return self._legs(instance, self._tour(instance, choices)).sum()

    def rewards(self, instance: Cities, choices: Array) -> Array:
        """Charges each step for the leg that it travels, and the last step also for the way home."""
        tour = self._tour(instance, choices)
        leaving, is_last = self._legs(instance, tour), jnp.arange(len(tour)) == (tour >= 0).sum() - 1
        arriving = jnp.where(tour >= 0, jnp.pad(leaving[:-1], (1, 0)), 0)
        return -(arriving + is_last * leaving)[-len(choices) :]

    def with_answer(self, instance: Cities) -> Cities:
        if instance.tour is not None:
            return instance
        into = plane.pair_costs(instance).T[1:]  # the tour starts at city 0
        cities = jnp.arange(1, len(instance.mask))
        following = jnp.broadcast_to(cities[:, None], into.shape)
        table = subsets.costs_to_go(into, following, plane.pair_costs(instance)[:, 0])

        def step(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
            left, last = carry
            city = cities[subsets.totals(table, left, into[:, last], cities).argmin()]
            return (left & (cities != city), city), jnp.where(left.any(), city, NONE)

        _, rest = jax.lax.scan(step, (jnp.asarray(instance.mask[1:]), jnp.int32(0)), length=len(cities))
        return instance._replace(tour=jnp.pad(rest, (1, 0)))

    def targets(self, instance: Cities, walk: Walk) -> Array:
        """Accepts any first city, and then the known tour in either direction."""
        assert instance.tour is not None
        place, count = (instance.tour == walk.last).argmax(), walk.real.sum()
        neighbours = instance.tour[(place + jnp.array([-1, 1])) % count]
        return ~walk.chosen & ((walk.last == NONE) | jnp.isin(jnp.arange(len(walk.chosen)), neighbours))

    def metrics(self, instance: Cities, choices: Array) -> dict[str, Mean]:
        if instance.tour is None:
            return {}
        given = self._legs(instance, instance.tour).sum()
        return {"gap_percent": Mean.of(100 * (self.cost(instance, choices) / given - 1), given > 0)}

    def read(self, example: Example, slots: int) -> Cities:
        """Reads `items` [n, 2] as cities in any units, and `output`, if there is one, as a tour through them."""
        points, mask, unit = plane.read_points(example, slots)
        if "output" not in example:
            return Cities(points, mask, unit=unit)
        tour = column(example, "output", (None,), whole=range(mask.sum()))
        tour = tour[:-1] if len(tour) > 1 and tour[0] == tour[-1] else tour
        if not len(tour) == len(set(tour.tolist())) == mask.sum():
            raise ValueError(f"its output must visit each of its {mask.sum()} cities once")
        return Cities(points, mask, tour=padded(tour, slots, NONE), unit=unit)

    def output(self, instance: Cities, choices: np.ndarray) -> list[int]:
        return super().output(instance, np.asarray(self._tour(instance, choices)))

    def is_valid(self, instance: Cities, choices: np.ndarray) -> bool:
        return sorted(self.output(instance, choices)) == list(np.flatnonzero(instance.mask))

    def draw(self, axes: "Axes", instance: Cities, choices: np.ndarray) -> None:
        plane.draw_round_trip(axes, instance.points, self.output(instance, choices))
