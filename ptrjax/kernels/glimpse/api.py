"""The glimpse decoder's attention."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import Position, take_items
from ptrjax.kernels.dispatch import Implementation
from ptrjax.kernels.masks import unpack_mask


class GlimpseTables(NamedTuple):
    first: Array  # [B, N, D]: an item's share of the query when it is the path's first
    last: Array  # [B, N, D]: and when it is the latest
    state: Array | None  # [S, D]
    keys: Array  # [B, N, D], already scaled
    values: Array  # [B, N, D]


def glimpse_attention(
    tables: GlimpseTables, position: Position, *, num_heads: int, implementation: Implementation = "auto"
) -> Array:
    queries = take_items(tables.first, position.first) + take_items(tables.last, position.last)
    if tables.state is not None:
        queries += position.state @ tables.state
    # With queries on the last axis, products are wide and reductions are elementwise, which a CPU does fastest.
    batch, num_items, width = tables.keys.shape
    keys, values = (x.reshape(batch, num_items, num_heads, -1) for x in (tables.keys, tables.values))
    queries = queries.swapaxes(1, 2).reshape(batch, num_heads, width // num_heads, -1)
    scores = jnp.einsum("bnhd,bhdq->bhnq", keys, queries, preferred_element_type=jnp.float32)
    scores += jnp.where(unpack_mask(position.allowed, num_items), 0, -1e30).swapaxes(1, 2)[:, None]
    weights = jnp.exp(scores - lax.stop_gradient(jnp.maximum(scores.max(2, keepdims=True), -1e29)))
    mixed = jnp.einsum("bnhd,bhnq->bhdq", values, weights.astype(values.dtype), preferred_element_type=jnp.float32)
    total = weights.sum(2, keepdims=True)
    mixed *= 1 / jnp.where(total == 0, 1, total)
    return mixed.astype(values.dtype).reshape(batch, width, -1).swapaxes(1, 2)
