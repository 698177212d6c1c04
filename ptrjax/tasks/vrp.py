"""Vehicle routing with any mix of open routes, backhauls, a length limit and time windows."""

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import Example, Features
from ptrjax.tasks import plane, routing, vrp_data
from ptrjax.tasks.constraints import DEPOT, Backhauls, Capacity, LengthLimit, TimeWindows, horizon
from ptrjax.tasks.cvrp import read_loads
from ptrjax.tasks.examples import column, padded

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Stops(NamedTuple):
    """An instance of `VRP`. Lengths and times are in sides of the unit square, at a speed of 1.

    Attributes:
        points: the depot and then the customers, in the unit square.
        mask: true for a real point.
        demands: the loads to deliver, as whole numbers.
        pickups: the loads to take back to the depot, after a route's deliveries.
        capacity: what one vehicle can carry.
        windows: the earliest and latest start of service, with inf for no latest. The depot's are its hours.
        service: how long each stop takes.
        limit: the longest route, or inf.
        is_open: whether the way back to the depot is free, and takes no time.
        costs: from row to column, as both length and time, if they are not the straight-line distances.
        unit: the square's side, in the units that costs are reported in.
    """

    points: Float[Array, "*batch N 2"]
    mask: Bool[Array, "*batch N"]
    demands: Int[Array, "*batch N"]
    pickups: Int[Array, "*batch N"]
    capacity: Int[Array, "*batch"]
    windows: Float[Array, "*batch N 2"]
    service: Float[Array, "*batch N"]
    limit: Float[Array, "*batch"]
    is_open: Bool[Array, "*batch"]
    costs: Float[Array, "*batch N N"] | None = None
    unit: Float[Array, "*batch"] | None = None


class MaybeOpen(routing.Routes):
    """`Routes` whose way home is free where the instance `is_open`."""

    def pair_costs(self, instance: Stops) -> Array:
        return jnp.where(instance.is_open & (jnp.arange(len(instance.mask)) == DEPOT), 0, plane.pair_costs(instance))


@dataclasses.dataclass(frozen=True)
class VRP(plane.PlaneTask):
    """Find the shortest routes from a depot that serve `size` customers, in RouteFinder's 16 variants.

    Every variant has a capacity and as many vehicles as needed. Its name is O for open routes, VRP, B for backhauls, L
    for a length limit, and TW for time windows, as in "OVRPBTW"; with none of them it is "CVRP". `size`, `min_size` and
    `clustered_fraction` are those of `plane.PlaneTask`.

    Attributes:
        variant: the one to train and test on. By default each instance is of any.
        varied_fraction: the share of training instances with larger vehicles, longer days and wider windows.
    """

    variant: str | None = None
    varied_fraction: float = 0.0
    forces_starts, has_variants = False, True
    rule = MaybeOpen((Capacity(), Capacity("pickups"), Backhauls(), TimeWindows(), LengthLimit()))

    def __post_init__(self) -> None:
        super().__post_init__()
        plane.check_share("varied_fraction", self.varied_fraction)
        if self.variant not in (None, *vrp_data.VARIANTS):
            raise ValueError(f"variant must be one of {', '.join(vrp_data.VARIANTS)}; not {self.variant!r}")

    def sample(self, key: Array) -> Stops:
        points_key, rest_key = jax.random.split(key)
        points, mask = self.sample_points(points_key, num_extra=1)
        return Stops(points, mask, *vrp_data.sample(rest_key, points, mask, self.variant, self.varied_fraction))

    def test_set(self, count: int = 1000) -> Stops:
        """Returns the first `count` of RouteFinder's 1,000 test instances of `variant`, or of each variant in turn."""
        return Stops(*map(jnp.asarray, vrp_data.test_set(self.size, self.variant, count)))

    def usual_steps(self) -> int:
        return self.size + 6 + self.size // 4

    def features(self, instance: Stops) -> Features:
        costs, day = plane.pair_costs(instance), horizon(instance.windows)
        opens, closes = jnp.where(day < jnp.inf, jnp.minimum(instance.windows, day) / day, 0).T
        is_depot, way_home = jnp.arange(len(costs)) == DEPOT, costs[:, DEPOT] * ~instance.is_open
        loads = [4 * x / instance.capacity for x in (instance.demands, instance.pickups)]
        times = [2 * opens, 2 * closes, 8 * instance.service / day]
        ways = [costs[DEPOT], way_home, (costs[DEPOT] + way_home) / instance.limit]
        flags = [is_depot & x for x in (True, instance.is_open, day < jnp.inf, instance.limit < jnp.inf)]
        points = instance.points - instance.points[DEPOT]
        items = jnp.column_stack([points, *loads, instance.pickups > 0, *times, *ways, *flags])
        # Stops are far apart if going from one to the other means a wait, or coming late, whenever it is served.
        busy = (instance.service[:, None] + costs) / day
        wait, late = opens - closes[:, None] - busy, opens[:, None] + busy - closes
        out_of_order = (instance.pickups > 0)[:, None] & (instance.demands > 0)
        saving = way_home[:, None] + costs[DEPOT] - costs
        pairs = [jnp.log(costs + 0.02) / 2 + 0.5, jnp.tanh(6 * wait), jnp.tanh(12 * late), out_of_order, saving]
        distances = costs + jnp.maximum(jnp.maximum(wait, late), 0)
        return Features(items, instance.mask, distances, pairs=jnp.stack(pairs, -1))

    def cost(self, instance: Stops, choices: Array) -> Array:
        return routing.length(instance, choices, MaybeOpen().pair_costs(instance))

    @functools.partial(jax.jit, static_argnums=0)
    def heuristic(self, instance: Stops) -> Array:
        """Goes to the nearest customer that can be served, counting a wait as distance."""
        distances = self.features(instance).distances
        return self.rule.greedy(instance, lambda last: distances[last])  # type: ignore[index]

    def is_valid(self, instance: Stops, choices: np.ndarray) -> bool:
        instance = jax.device_get(instance)
        each_once = sorted(choices[choices > DEPOT]) == list(np.flatnonzero(instance.mask)[1:])
        return each_once and all(_can_drive(instance, route) for route in routing.routes(choices))

    def read(self, example: Example, slots: int) -> Stops:
        """Reads what `CVRP` does, and any of `pickups` [n], `windows` [n, 2], `service` [n], `limit` and `is_open`.

        Lengths and times are in the units of `items`.
        """
        points, mask, unit = plane.read_points(example, slots)
        count, defaults = int(mask.sum()), {"pickups": np.zeros(int(mask.sum())), "is_open": np.array(0)}
        demands, capacity = read_loads(example, "demands", mask)
        pickups, _ = read_loads(defaults | dict(example), "pickups", mask)

        def scaled(name: str, shape: tuple[int, ...], default: np.ndarray | float) -> np.ndarray:
            if name not in example:
                return np.broadcast_to(np.float32(default), shape)
            if column({name: np.minimum(example[name], 1e29)}, name, shape).min() < 0:
                raise ValueError(f"{name} must not be negative")
            return (example[name] / unit).astype(np.float32)

        windows = scaled("windows", (count, 2), np.array([0, np.inf]))
        if (windows[:, 0] > windows[:, 1]).any():
            raise ValueError("each of its windows must open before it closes")
        times = padded(windows, slots), padded(scaled("service", (count,), 0), slots)
        is_open = column(defaults | dict(example), "is_open", (), range(2)).astype(bool)
        return Stops(points, mask, demands, pickups, capacity, *times, scaled("limit", (), np.inf), is_open, unit=unit)  # type: ignore[arg-type]

    def draw(self, axes: "Axes", instance: Stops, choices: np.ndarray) -> None:
        points = np.asarray(instance.points)
        for route in routing.routes(choices):
            axes.plot(*points[[DEPOT, *route] + [DEPOT] * (not instance.is_open)].T, "o-", markersize=3, linewidth=1)
        axes.plot(*points[np.asarray(instance.pickups) > 0].T, "k^", markersize=5)
        axes.plot(*points[DEPOT], "ks")


def _can_drive(stops: Stops, route: list[int]) -> bool:
    trip = [DEPOT, *route, DEPOT]
    legs = plane.host_legs(stops, trip)
    legs[-1] *= not stops.is_open
    clock = float(stops.windows[DEPOT, 0])
    for stop, leg in zip(trip[1:], legs, strict=True):
        clock = max(clock + leg, float(stops.windows[stop, 0]))
        if clock > stops.windows[stop, 1] * plane.ROUNDING:
            return False
        clock += float(stops.service[stop])
    demands, pickups = np.asarray(stops.demands, np.int64)[route], np.asarray(stops.pickups, np.int64)[route]
    in_order = not (demands[1:] * pickups.cumsum()[:-1]).any()
    fits = max(demands.sum(), pickups.sum()) <= stops.capacity
    return bool(in_order and fits and legs.sum() <= stops.limit * plane.ROUNDING)
