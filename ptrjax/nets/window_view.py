"""What the window policy sees at one step of one path. Nothing in it depends on the unit of the distances."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ptrjax.base import Features, Position

_HERE, _GOAL, _CANDIDATES = range(3)  # the first slots of a window
_OF_SPACING = 8  # the nearest candidates, whose distances to each other are the window's unit
_FARTHEST = 1e4  # in that unit
_MANY = 64  # greater counts look like this one, so that a large problem is nothing new


class View(NamedTuple):
    """A window of W slots. Distances are in the window's own unit."""

    items: Array  # [W], the item that each slot scores; N for none
    mask: Array  # [W], true for the slots in use
    tokens: Array  # [W, F]
    distances: Array  # [W, W]
    from_here: Array  # [N]


def log_distance(distances: Array) -> Array:
    return jnp.log(0.2 + distances)


def view_from(size: int, features: Features, incoming: Array, position: Position) -> View:
    """`incoming` is the transpose of the features' distances."""
    assert features.distances is not None
    assert position.outlook is not None
    real, has_begun = features.mask, position.last >= 0
    here, goal, numbers = jnp.maximum(position.last, 0), jnp.maximum(position.first, 0), jnp.arange(len(real))
    # Before the first choice, the window is around the middle of the items.
    from_here = jnp.where(has_begun, features.distances[here], incoming.mean(1, where=real))
    is_end = has_begun & ((numbers == here) | (numbers == goal))
    left = (position.outlook.pending | position.allowed) & real & ~is_end
    count = left.sum()
    ranks = _ranks(size - _CANDIDATES, count)
    order = jnp.argsort(jnp.where(left, jnp.where(position.allowed, 1, 2) * from_here, jnp.inf))
    items = jnp.concatenate([jnp.stack([here, goal]), order[jnp.minimum(ranks, len(real) - 1)]])
    mask = jnp.concatenate([jnp.stack([has_begun, has_begun]), ranks < count])

    rows, columns = features.distances[items], incoming[items]
    both = mask[:, None] & mask
    among = jnp.where(both, rows[:, items], 0)
    unit = _spacing(among)

    def scaled(x: Array) -> Array:
        return jnp.minimum(x / unit, _FARTHEST)

    def nearest(x: Array) -> Array:
        """A distance of 0 is to the item itself, or to a copy of it."""
        return jnp.nan_to_num(x.min(1, where=left & (x > 0), initial=jnp.inf), posinf=0)

    among = scaled(among)
    spread = scaled(rows).sum(1, where=left) / jnp.maximum(count, 1)
    plain = [
        among[_HERE],
        among[:, _HERE],
        among[_GOAL],
        among[:, _GOAL],
        scaled(nearest(rows)),
        scaled(nearest(columns)),
    ]
    relative = [x - x[_HERE] for x in (among[_GOAL], among[:, _GOAL], spread)]
    stands_for = jnp.pad(jnp.diff(ranks, prepend=-1), (_CANDIDATES, 0), constant_values=1)
    counts = [jnp.log(jnp.clip(x, 1, _MANY)) / 4 for x in (stands_for, jnp.full(size, count))]
    lengths = jnp.stack(plain + relative, -1)
    closeness = jnp.where(both, 1 / (1 + among), 0)
    tokens = jnp.column_stack(
        [
            closeness,
            closeness.T,
            jnp.sign(lengths) * jnp.log1p(jnp.abs(lengths)),
            *counts,
            position.allowed[items],
            *_described(features, position, items, here),
        ]
    )
    is_scored = mask.at[_GOAL].set(has_begun & (goal != here))
    tokens = jnp.where(mask[:, None], tokens, 0)
    return View(jnp.where(is_scored, items, len(real)), mask, tokens, among, scaled(from_here))


def _ranks(size: int, count: Array) -> Array:
    """The nearest three quarters, and then ranks that grow geometrically up to the farthest of `count`."""
    near, far = size - size // 4, jnp.arange(1, size // 4 + 1)
    thinned = jnp.round(near * (count / near) ** (far / len(far))).astype(jnp.int32)
    return jnp.concatenate([jnp.arange(near), jnp.maximum(near + far, thinned) - 1])


def _spacing(among: Array) -> Array:
    """A geometric mean, which a missing road's huge cost does not swamp. The two ends hardly count."""
    near = among[: _CANDIDATES + _OF_SPACING, : _CANDIDATES + _OF_SPACING]
    weights = jnp.where(jnp.arange(len(near)) < _CANDIDATES, 0.01, 1.0)
    weights = jnp.where(near > 0, weights[:, None] * weights, 0)
    return jnp.exp((weights * jnp.log(jnp.where(near > 0, near, 1))).sum() / jnp.maximum(weights.sum(), 1e-9))


def _described(features: Features, position: Position, items: Array, here: Array) -> list[Array]:
    """Columns for the window's items: the rule's own values if it has any, or else all that the task shows."""
    assert position.outlook is not None
    if position.outlook.values is not None:
        return [position.outlook.values[items]]
    shared = [position.state] + ([] if features.context is None else [features.context.mean(0)])
    columns = [features.items[items], *(jnp.tile(x, (len(items), 1)) for x in shared)]
    columns += [] if position.item_state is None else [position.item_state[items]]
    columns += [] if features.pairs is None else [features.pairs[here, items], features.pairs[items, here]]
    return [x.astype(jnp.float32) for x in columns]
