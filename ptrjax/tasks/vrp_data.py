"""The distribution of `VRP`'s instances: RouteFinder's (Berto et al., 2025), and a wider one like real days."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.tasks import plane

_DAY, _LONGEST_LIMIT, _PICKUP_SHARE, _TEST_COUNT = 4.6, 2.8, 0.2, 1000
_VARIED_CHANCES = 0.1, 0.15, 0.15, 0.85  # of each switch: a real day is most often plain but for its hours

VARIANTS = {
    f"{'O' * o}VRP{'B' * b}{'L' * limit}{'TW' * tw}" if o or b or limit or tw else "CVRP": (o, b, limit, tw)
    for tw, limit, b, o in itertools.product((False, True), repeat=4)
}


class _Draws(NamedTuple):
    """An instance before its variant is applied. Each array [N] begins with an entry for the depot."""

    radii: Any
    loads: Any
    is_pickup: Any
    place: Any  # of a window within the times at which it can be served, from 0 to 1
    service: Any
    width: Any
    day: Any
    limit: Any  # from the least that serves every customer, at 0, to the longest, at 1
    capacity: Any


def _capacity(size: Any) -> Any:
    return 30 + (size > 20) * (size // 5)


def _usual(radii: Any, loads: Any, is_pickup: Any, shares: Any, limit: Any, capacity: Any) -> _Draws:
    return _Draws(
        radii, loads, is_pickup, shares[2], 0.15 + 0.03 * shares[0], 0.18 + 0.02 * shares[1], _DAY, limit, capacity
    )


def _fields(draws: _Draws, switches: Any, xp: Any) -> tuple[Any, ...]:
    """Those of `Stops` from `demands` to `is_open`. `xp` is NumPy, for a test set's float64, or jax.numpy."""
    is_open, has_backhauls, has_limit, has_windows = switches
    radii, is_customer = draws.radii, xp.arange(draws.radii.shape[-1]) > 0
    pickups = draws.loads * (draws.is_pickup & has_backhauls) * is_customer
    opens = radii + draws.place * (draws.day - draws.service - draws.width - 2 * radii)
    closes = xp.where(has_windows, xp.where(is_customer, opens + draws.width, draws.day), xp.inf)
    least = 2 * radii.max(-1) + 1e-6
    limit = xp.where(has_limit, least + draws.limit * xp.maximum(_LONGEST_LIMIT - least, 1e-6), xp.inf)
    windows = xp.stack([opens * is_customer * has_windows, closes], -1)
    capacity, is_open = (xp.broadcast_to(x, limit.shape) for x in (draws.capacity, is_open))
    service = draws.service * is_customer * has_windows
    return draws.loads * is_customer - pickups, pickups, capacity, windows, service, limit, is_open


def sample(key: Array, points: Array, mask: Array, variant: str | None, varied_fraction: float) -> tuple[Array, ...]:
    # One draw serves for all, since each call of the generator is slow to compile.
    for_all, for_each = jnp.split(jax.random.uniform(key, (12 + 7 * len(mask),)), [12])
    coins, (limit, luck), shares = for_all[:4], for_all[4:6], for_each.reshape(7, -1)
    radii, loads = plane.distances(points)[0] * mask, (1 + 9 * shares[4]).astype(jnp.int32).clip(max=9) * mask
    draws, chances = _usual(radii, loads, shares[3] < _PICKUP_SHARE, shares, limit, _capacity(mask.sum() - 1)), 0.5
    if varied_fraction:
        varied = _varied(draws, for_all[6:], shares[5:]), jnp.array(_VARIED_CHANCES)
        draws, chances = jax.tree.map(lambda *x: jnp.where(luck < varied_fraction, *x), varied, (draws, chances))
    return _fields(draws, VARIANTS[variant] if variant else coins < chances, jnp)


def _varied(usual: _Draws, for_all: Array, for_each: Array) -> _Draws:
    """Days of up to 30 crossings of the square, with from about 5 to 50 stops on a route."""
    (length, busy, width, spread, free, size), (own_width, own_free) = for_all, for_each
    day = jnp.maximum(3 * 10 ** (length**1.5), 2.5 * usual.radii.max())
    service = jnp.full_like(usual.service, day * 0.008 * 10**busy)
    widths = day * 0.04 * 12**width * 3 ** (spread * (2 * own_width - 1))
    widths = jnp.where(own_free < 1.6 * free - 0.8, day, widths)
    widths = jnp.minimum(widths, day - service - 2 * usual.radii - 1e-3)
    capacity = jnp.round(usual.capacity * 0.8 * 7**size).astype(jnp.int32)
    return usual._replace(service=service, width=widths, day=day, capacity=capacity)


def test_set(size: int, variant: str | None, count: int) -> list[np.ndarray]:
    names = [variant] if variant else list(VARIANTS)
    sets = [_published(size, name, -(-count // len(names))) for name in names]
    return [np.stack(x, 1).reshape(-1, *x[0].shape[1:])[:count] for x in zip(*sets, strict=True)]


def _published(size: int, variant: str, count: int) -> list[np.ndarray]:
    """The draws come in RouteFinder's order, and a variant skips those that it has no use for."""
    _, has_backhauls, has_limit, has_windows = switches = VARIANTS[variant]
    random, shape = np.random.RandomState(plane.TEST_SEED), (_TEST_COUNT, size)
    points, loads = random.uniform(size=(_TEST_COUNT, size + 1, 2)), random.randint(1, 10, shape)
    is_pickup = random.rand(*shape) < _PICKUP_SHARE if has_backhauls else np.zeros(shape, bool)
    loads[is_pickup] = random.randint(1, 10, is_pickup.sum())
    shares = random.rand(3, *shape) if has_windows else np.zeros((3, *shape))
    limit, points = random.rand(_TEST_COUNT)[:count] * has_limit, points[:count]
    of_customers = (np.insert(x[..., :count, :], 0, 0, axis=-1) for x in (loads, is_pickup, shares))
    draws = _usual(np.linalg.norm(points - points[:, :1], axis=-1), *of_customers, limit, _capacity(size))  # type: ignore[call-arg]
    return [points, np.ones(points.shape[:2], bool), *_fields(draws, switches, np)]
