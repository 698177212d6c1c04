"""Geometry that the routing tasks share."""

import jax.numpy as jnp
from jax import Array


def distances(points: Array) -> Array:
    x, y = points.T
    return jnp.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def square_symmetries(points: Array) -> Array:
    """[8, N, 2]: the points under each rotation and reflection of the unit square, the identity first."""
    x, y = points.T
    return jnp.stack([jnp.stack(p, -1) for a in (x, 1 - x) for b in (y, 1 - y) for p in ((a, b), (b, a))])


def round_trip_length(points: Array, path: Array) -> Array:
    """The length of a path and the way back to its first item. Entries of -1 at its end are ignored."""
    stops = points[jnp.where(path >= 0, path, path[0])]
    return jnp.linalg.norm(stops - jnp.roll(stops, 1, axis=0), axis=-1).sum()
