"""Random directed costs, of the kinds that road times and changeovers have."""

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.tasks import plane


def shortest_paths(arcs: Array) -> Array:
    """The cheapest way between every two nodes, by Floyd and Warshall's method."""
    return jax.lax.fori_loop(0, len(arcs), lambda via, x: jnp.minimum(x, x[:, via, None] + x[via]), arcs)


def sometimes_directed(key: Array, points: Array, mask: Array, fraction: float) -> Array | None:
    """Costs [N, N] that are directed with this probability, and otherwise straight lines. None if it is 0."""
    if not fraction:
        return None
    coin, key = jax.random.split(jax.random.fold_in(key, 1))
    return jnp.where(jax.random.bernoulli(coin, float(fraction)), _directed(key, points, mask), plane.distances(points))


def _directed(key: Array, points: Array, mask: Array) -> Array:
    """Distances with a random choice of distortions, each from slight to overwhelming."""
    keys, size, spacing = iter(jax.random.split(key, 16)), len(points), mask.sum() ** -0.5

    def strength(least: float, most: float, chance: float) -> Array:
        coin, share = jax.random.uniform(next(keys), (2,))
        return (coin < chance) * least * (most / least) ** share

    # A job may end elsewhere than it began.
    exits = points + spacing * strength(0.1, 5, 0.4) * jax.random.normal(next(keys), points.shape)
    costs = jnp.sqrt(jnp.square(exits[:, None] - points).sum(-1))
    costs *= jnp.exp(strength(0.05, 1, 0.6) * jax.random.normal(next(keys), costs.shape))  # detours
    costs += spacing * strength(0.2, 100, 0.5) * jax.random.uniform(next(keys), costs.shape)  # no geometry at all
    leaving, arriving, height = (spacing * jax.random.exponential(next(keys), (size,)) for _ in range(3))
    costs += strength(0.1, 3, 0.4) * (leaving[:, None] + arriving)  # set-up times
    costs += strength(0.2, 5, 0.3) * jnp.maximum(height - height[:, None], 0)  # uphill
    costs = jnp.where(jnp.eye(size, dtype=bool), 0, jnp.where(mask[:, None] & mask, costs, costs.max()))
    return jnp.where(jax.random.bernoulli(next(keys)), shortest_paths(costs), costs)
