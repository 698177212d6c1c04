"""The records and helpers that the layers share. A mask is true where allowed."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

Instance = Any  # a task's own pytree of arrays: one problem or, with a leading axis, a batch of them
Params = Any
Example = dict[str, np.ndarray]  # a user's instance, by name: often `items` [n, F] and the `output` indices
NONE = -1  # the choice of a finished row, and the index of "no item yet"
PAD, START, END, UNKNOWN = range(4)  # the first ids of a vocabulary


class Features(NamedTuple):
    """What a network sees of an instance with N item slots. A batch has one more axis in front."""

    items: Array  # [N, F]
    mask: Array  # [N]; true where the item is real
    distances: Array | None = None  # [N, N] from row to column, scaled as in a unit square
    context: Array | None = None  # [M, F] conditioning tokens


class Position(NamedTuple):
    """What a network sees of a path before a choice. The leading axes are instance, rollout and perhaps step."""

    first: Array  # the first item on the path, or NONE
    last: Array  # the latest one, or NONE
    allowed: Array  # [..., N], or bit-packed
    state: Array  # [..., S], the numbers that the task's rule shows


class Item(NamedTuple):
    """What an elementwise rule knows of an item. Each field is a scalar, or an array that stands for many items."""

    number: Array  # its index
    chosen: Array  # whether the path has it already
    cost: Array | None  # of going there from the last item; 0 before the first, None without pair costs
    values: dict[str, Array]


class Methods(NamedTuple):
    """Source code as word ids, padded on the right. Equal words have equal ids, even beyond the vocabulary."""

    source: Array  # [B, S]
    summary: Array  # [B, C]: START, the words, and END if there is room for it. Decoding does not read it.
    tree: Array | None = None  # [B, A], the flattened syntax tree


class Mean(NamedTuple):
    """A metric as a sum and a count, so that chunks and devices add up exactly."""

    total: Array
    weight: Array

    @classmethod
    def of(cls, values: Array, where: Array | bool = True) -> "Mean":
        counted = jnp.broadcast_to(where, jnp.shape(values))
        return cls(jnp.where(counted, values, 0).sum(dtype=jnp.float32), counted.sum(dtype=jnp.float32))


def take_items(table: Array, index: Array) -> Array:
    """Rows of `table` [B, N, D] at `index` [B, Q]; zeros for NONE."""
    rows = jnp.take_along_axis(table, jnp.maximum(index, 0)[..., None], axis=1, mode="clip")
    return jnp.where(index[..., None] >= 0, rows, 0)
