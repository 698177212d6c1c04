"""The jax.numpy definition of masked attention."""

import jax.numpy as jnp
from jax import Array, lax

from ptrjax.kernels.masks import unpack_mask


def attention(
    queries: Array, keys: Array, values: Array, mask: Array, distances: Array | None, slopes: tuple[float, ...]
) -> Array:
    # With queries on the last axis, products are wide and reductions are elementwise, which a CPU does fastest.
    (batch, num_items, width), num_heads = keys.shape, len(slopes)
    keys, values = (x.reshape(batch, num_items, num_heads, -1) for x in (keys, values))
    queries = queries.swapaxes(1, 2).reshape(batch, num_heads, width // num_heads, -1)
    scores = jnp.einsum("bnhd,bhdq->bhnq", keys, queries, preferred_element_type=jnp.float32)
    scores += jnp.where(unpack_mask(mask, num_items), 0, -1e30).swapaxes(1, 2)[:, None]
    if distances is not None:
        scores -= jnp.array(slopes)[:, None, None] * distances.swapaxes(1, 2)[:, None]
    weights = jnp.exp(scores - lax.stop_gradient(jnp.maximum(scores.max(2, keepdims=True), -1e29)))
    mixed = jnp.einsum("bnhd,bhnq->bhdq", values, weights.astype(values.dtype), preferred_element_type=jnp.float32)
    total = weights.sum(2, keepdims=True)
    mixed *= 1 / jnp.where(total == 0, 1, total)
    return mixed.astype(values.dtype).reshape(batch, width, -1).swapaxes(1, 2)
