"""Capacitated vehicle routing in the plane."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import Example, Features, Instance, Outlook
from ptrjax.tasks import plane
from ptrjax.tasks.constraints import DEPOT, Capacity, Constraint
from ptrjax.tasks.directed import sometimes_directed
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.graph import Graph
from ptrjax.tasks.routing import Routes, length, routes
from ptrjax.tasks.rules import Walk
from ptrjax.tasks.tsp import RoundTrip

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DEMAND = 9


class Deliveries(NamedTuple):
    """An instance of `CVRP`.

    Attributes:
        points: the depot and then the customers, in the unit square.
        mask: true for a real point.
        demands: whole numbers, so that a route can fill its vehicle exactly.
        capacity: what one vehicle can carry.
        costs: from row to column, if they are not the straight-line distances.
        unit: the square's side, in the units that costs are reported in.
    """

    points: Float[Array, "*batch N 2"]
    mask: Bool[Array, "*batch N"]
    demands: Int[Array, "*batch N"]
    capacity: Int[Array, "*batch"]
    costs: Float[Array, "*batch N N"] | None = None
    unit: Float[Array, "*batch"] | None = None


@dataclasses.dataclass(frozen=True)
class CapacityRule(Routes, RoundTrip):
    """`Routes` under a capacity alone, which the window decoder can cut into pieces. It reads no costs."""

    constraints: tuple[Constraint, ...] = dataclasses.field(default=(Capacity(),), init=False)

    def pair_costs(self, instance: Instance) -> None:
        return None

    def outlook(self, instance: Instance, walk: Walk) -> Outlook:
        """Shows loads as shares of a vehicle, and how much room may be wasted before one more vehicle is needed."""
        pending, reversible = ~walk.chosen, self.reversible(instance, walk)
        demands, room = instance.demands / instance.capacity, self.observe(walk.state)[0]
        left = jnp.where(reversible, demands / 2, demands).sum(where=pending)
        spare = (room - left + 1e-5) % 1
        after = jnp.clip((room - demands) / (left / jnp.maximum(pending.sum(), 1) + 1e-6), -2, 6) / 3  # in usual stops
        columns = reversible, jnp.sqrt(demands), demands, room, after, jnp.minimum(left, 4) / 2, spare, spare >= room
        return Outlook(pending, jnp.stack(jnp.broadcast_arrays(*columns), -1, dtype=jnp.float32))


@dataclasses.dataclass(frozen=True)
class CVRP(plane.PlaneTask):
    """The capacitated vehicle routing problem: find the shortest routes from a depot that serve `size` customers.

    Demands are from 1 to 9, and there are as many vehicles as needed. Item 0 is the depot; choosing it ends a route.
    `size`, `min_size` and `clustered_fraction` are those of `plane.PlaneTask`.

    Attributes:
        capacity: a vehicle's capacity in the test set. The default is the literature's: 30, 40 and 50 for 20, 50 and
            100 customers.
        capacity_spread: training draws capacities log-uniformly, up to this factor above and below `capacity`.
        varied_fraction: the share of training instances whose demands are all equal, nearly equal, or a few large among
            many small, and whose depot may lie far outside.
        directed_fraction: the share of training instances whose costs differ by direction, as road times do.
    """

    capacity: int | None = None
    capacity_spread: float = 2.0
    varied_fraction: float = 0.0
    directed_fraction: float = 0.0
    rule = CapacityRule()

    def __post_init__(self) -> None:
        super().__post_init__()
        plane.check_share("varied_fraction", self.varied_fraction)
        plane.check_share("directed_fraction", self.directed_fraction)
        if not MAX_DEMAND <= self.test_capacity() <= 10**6:
            limits = f"{MAX_DEMAND}, the greatest demand, to 1000000"
            raise ValueError(f"capacity must be from {limits}, not {self.capacity}")
        if not 1 <= self.capacity_spread <= 1000:
            raise ValueError(f"capacity_spread must be from 1 to 1000, not {self.capacity_spread}")

    def test_capacity(self) -> int:
        """Returns `capacity`, or the default for this size."""
        usual = np.interp(self.size, [10, 20, 50, 100, 1000], [20, 30, 40, 50, 250])
        return round(usual) if self.capacity is None else self.capacity

    def sample(self, key: Array) -> Deliveries:
        points_key, demands_key, capacity_key = jax.random.split(key, 3)
        points, mask = self.sample_points(points_key, num_extra=1)
        demands = jax.random.randint(demands_key, mask.shape, 1, MAX_DEMAND + 1).at[DEPOT].set(0)
        capacity = self.test_capacity() * self.capacity_spread ** jax.random.uniform(capacity_key, (), minval=-1)
        drawn = Deliveries(points, mask, demands * mask, jnp.maximum(jnp.round(capacity).astype(jnp.int32), MAX_DEMAND))
        if self.varied_fraction:
            coin, varied_key = jax.random.split(jax.random.fold_in(key, 0))
            is_varied = jax.random.bernoulli(coin, float(self.varied_fraction))
            drawn = jax.tree.map(lambda *x: jnp.where(is_varied, *x), _varied(varied_key, drawn), drawn)
        return drawn._replace(costs=sometimes_directed(key, drawn.points, mask, self.directed_fraction))

    def usual_steps(self) -> int:
        smallest = max(MAX_DEMAND, self.test_capacity() / self.capacity_spread)
        mean_demand = (1 + MAX_DEMAND) / 2
        return self.size + 3 + round(1.3 * self.size * mean_demand / smallest)  # vehicles are not always full

    def test_set(self, count: int = 1000) -> Deliveries:
        """Returns the first `count` of the 10,000 test instances of Kool, van Hoof and Welling (2019)."""
        points, random = plane.test_points(self.size, count)
        demands = np.pad(random.randint(1, MAX_DEMAND + 1, size=(len(points), self.size)), ((0, 0), (1, 0)))
        capacities = jnp.full(len(points), self.test_capacity())
        return Deliveries(points, jnp.ones(demands.shape, bool), jnp.asarray(demands), capacities)

    def features(self, instance: Deliveries) -> Features:
        is_depot = jnp.arange(len(instance.mask)) == DEPOT
        items = jnp.column_stack([instance.points, instance.demands / instance.capacity, is_depot])
        return Features(items, instance.mask, plane.pair_costs(instance))

    def graph(self, instance: Deliveries) -> Graph:
        return Graph.of(instance.mask, instance.costs, instance.points, instance.demands, instance.capacity)

    def cost(self, instance: Deliveries, choices: Array) -> Array:
        return length(instance, choices, instance.costs)

    def is_valid(self, instance: Deliveries, choices: np.ndarray) -> bool:
        each_once = sorted(choices[choices > DEPOT]) == list(np.flatnonzero(instance.mask)[1:])
        loads = (np.asarray(instance.demands)[route].sum() for route in routes(choices))
        return each_once and all(load <= instance.capacity for load in loads)

    def read(self, example: Example, slots: int) -> Deliveries:
        """Reads `items` [n, 2] as points, the depot first, with `demands` [n] and a `capacity` in whole numbers."""
        points, mask, unit = plane.read_points(example, slots)
        return Deliveries(points, mask, *read_loads(example, "demands", mask), unit=unit)

    def draw(self, axes: "Axes", instance: Deliveries, choices: np.ndarray) -> None:
        for route in routes(choices):
            plane.draw_round_trip(axes, instance.points, [DEPOT, *route])
        axes.plot(*np.asarray(instance.points)[DEPOT], "ks")


def read_loads(example: Example, name: str, mask: np.ndarray) -> tuple[Any, Any]:
    """An example's loads of this name, padded as `mask` is, and its capacity."""
    capacity = column(example, "capacity", (), whole=range(1, 2**31))
    loads = column(example, name, (None,), whole=range(int(capacity) + 1))
    if len(loads) < mask.sum() or loads[mask.sum() :].any():
        raise ValueError(f"it has {len(loads)} {name} for {mask.sum()} items; any padding must be 0")
    if loads[DEPOT]:
        raise ValueError(f"its first item is the depot, whose {name.removesuffix('s')} must be 0")
    return padded(loads[: mask.sum()], len(mask)), capacity


def _varied(key: Array, usual: Deliveries) -> Deliveries:
    """Other demands, with about as many stops in a route; and the depot up to three times as far from the middle."""
    kind_key, size_key, large_key, depot_key = jax.random.split(key, 4)
    share = jax.random.uniform(size_key, usual.mask.shape)
    is_large = jax.random.bernoulli(large_key, 0.2, usual.mask.shape)
    kinds = jnp.ones_like(share), 1 + 99 * share, 50 + 50 * share, jnp.where(is_large, 50 + 50 * share, 1 + 9 * share)
    demands = jnp.round(jax.random.choice(kind_key, jnp.stack(kinds))).astype(jnp.int32).at[DEPOT].set(0) * usual.mask
    capacity = jnp.maximum(usual.capacity * demands.sum() // usual.demands.sum(), demands.max())
    points = usual.points.at[DEPOT].add((usual.points[DEPOT] - 0.5) * 2 * jax.random.uniform(depot_key) ** 2)
    points -= jnp.minimum(points.min(0), 0)
    return Deliveries(points / jnp.maximum(points.max(), 1), usual.mask, demands, capacity)
