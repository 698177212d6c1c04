"""The pickup and delivery problem, for one vehicle."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import NONE, Example, Features
from ptrjax.tasks import plane, routing
from ptrjax.tasks.constraints import DEPOT, Precedence

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Requests(NamedTuple):
    """An instance of `Pickup`.

    Attributes:
        points: the depot and then the stops, in the unit square.
        mask: true for a real point.
        after: for a delivery, the index of its pickup; otherwise -1.
        costs: from row to column, if they are not the straight-line distances.
        unit: the square's side, in the units that costs are reported in.
    """

    points: Float[Array, "*batch N 2"]
    mask: Bool[Array, "*batch N"]
    after: Int[Array, "*batch N"]
    costs: Float[Array, "*batch N N"] | None = None
    unit: Float[Array, "*batch"] | None = None


@dataclasses.dataclass(frozen=True)
class Pickup(plane.PlaneTask):
    """Find the shortest round trip from a depot through `size` stops, with each pickup before its delivery.

    Item 0 is the depot. The first half of the stops are pickups, and the second half their deliveries in the same
    order. If one is left over, it is the last, and has no partner. `size`, `min_size` and `clustered_fraction` are
    those of `plane.PlaneTask`.
    """

    rule = routing.OneRoute((Precedence(),))

    def sample(self, key: Array) -> Requests:
        points, mask = self.sample_points(key, num_extra=1)
        return Requests(points, mask, _in_halves(mask))

    def features(self, instance: Requests) -> Features:
        numbers, costs = jnp.arange(len(instance.mask)), plane.pair_costs(instance)
        precedes = numbers[:, None] == instance.after
        is_pickup, is_delivery = precedes.any(1), instance.after != NONE
        partner = jnp.where(is_pickup, precedes.argmax(1), jnp.where(is_delivery, instance.after, numbers))
        points = instance.points - instance.points[DEPOT]
        partners = [points[partner] * x[:, None] for x in (is_pickup, is_delivery)]
        items = jnp.column_stack(
            [points, *partners, is_pickup, is_delivery, numbers == DEPOT, costs[DEPOT], costs[numbers, partner]]
        )
        near = jnp.log(costs + 0.02) / 2 + 0.5
        pairs = jnp.stack([near, 2 * precedes, near[partner], near[partner][:, partner]], -1)
        return Features(items, instance.mask, costs, pairs=pairs)

    def cost(self, instance: Requests, choices: Array) -> Array:
        return routing.length(instance, choices, instance.costs)

    @functools.partial(jax.jit, static_argnums=0)
    def heuristic(self, instance: Requests) -> Array:
        """Goes to the nearest stop that is allowed."""
        costs = plane.pair_costs(instance)
        return self.rule.greedy(instance, lambda last: costs[last])

    def is_valid(self, instance: Requests, choices: np.ndarray) -> bool:
        tour, after = self.output(instance, choices), np.asarray(instance.after)
        in_order = all(after[stop] in (NONE, *tour[:place]) for place, stop in enumerate(tour))
        return in_order and sorted(tour) == list(np.flatnonzero(instance.mask)[1:])

    def read(self, example: Example, slots: int) -> Requests:
        """Reads `items` [n, 2] as points: the depot, the pickups, and then their deliveries in the same order."""
        points, mask, unit = plane.read_points(example, slots)
        if mask.sum() % 2 == 0:
            raise ValueError(f"it has {mask.sum()} items, but a depot and pairs of stops make an odd number")
        return Requests(points, mask, _in_halves(mask), unit=unit)

    def draw(self, axes: "Axes", instance: Requests, choices: np.ndarray) -> None:
        points, after = np.asarray(instance.points), np.asarray(instance.after)
        plane.draw_round_trip(axes, instance.points, [DEPOT, *self.output(instance, choices)])
        pickups, deliveries = points[after[after != NONE]], points[after != NONE]
        axes.plot(*np.stack([pickups.T, deliveries.T], 1), ":", color="silver", linewidth=0.6, zorder=1)
        for where, style in ((pickups, "g^"), (deliveries, "rv"), (points[DEPOT], "ks")):
            axes.plot(*where.T, style, markersize=5)


def _in_halves(mask: Any) -> Any:
    """Each delivery's pickup, for a mask of NumPy's or of JAX's."""
    half, numbers = (mask.sum(dtype="int32") - 1) // 2, np.arange(len(mask), dtype=np.int32)
    return ((numbers > half) & (numbers <= 2 * half)) * (numbers - half - NONE) + NONE
