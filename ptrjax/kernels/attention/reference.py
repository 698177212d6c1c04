"""The jax.numpy definition of masked attention."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.masks import unpack_mask

_BLOCK_SCORES = 2**19  # the scores in one block, so that it stays in a CPU's cache
_WIDE_BLOCK = 128  # with fewer queries in a block the products are slow, so heads are then taken one at a time
_FORBIDDEN = -1e30  # added to the score of a forbidden item
_LEAST_PEAK = -1e29  # above that, so that a query with nothing allowed gets weights of 0


def attention(operands: Operands, slopes: tuple[float, ...]) -> Array:
    """Computes masked attention. On a CPU, a large call goes in blocks, which are recomputed for the gradient."""
    queries, keys, values, mask, distances, bias = operands
    batch, count, width = queries.shape
    per_query = batch * len(slopes) * keys.shape[1]
    if jax.default_backend() != "cpu" or count * per_query <= 4 * _BLOCK_SCORES:
        return _attend(operands, slopes, by_head=False)
    by_head = _WIDE_BLOCK * per_query > _BLOCK_SCORES
    most = max(32, _BLOCK_SCORES * (len(slopes) if by_head else 1) // per_query)
    num_blocks = -(-count // most)
    block = -(-count // num_blocks)

    def in_blocks(x: Array) -> Array:
        return jnp.pad(x, ((0, 0), (0, -count % block), (0, 0))).reshape(batch, -1, block, x.shape[2]).swapaxes(0, 1)

    some = jax.checkpoint(lambda x: _attend(Operands(x[0], keys, values, *x[1:]), slopes, by_head))
    biases = None if bias is None else jax.vmap(in_blocks, 1, 2)(bias)
    mixed = lax.map(some, (*jax.tree.map(in_blocks, (queries, mask, distances)), biases))
    return mixed.swapaxes(0, 1).reshape(batch, -1, width)[:, :count]


def _attend(block: Operands, slopes: tuple[float, ...], by_head: bool) -> Array:
    queries, keys, values, mask, distances, bias = block
    # With queries on the last axis, products are wide and reductions are elementwise, which a CPU does fastest.
    (batch, num_items, width), num_heads = keys.shape, len(slopes)
    keys, values = (x.reshape(batch, num_items, num_heads, -1).swapaxes(1, 2) for x in (keys, values))
    queries = queries.swapaxes(1, 2).reshape(batch, num_heads, width // num_heads, -1)
    closed = jnp.where(unpack_mask(mask, num_items), 0, _FORBIDDEN).mT[:, None]
    mix = functools.partial(_mix, closed, None if distances is None else distances.mT[:, None])
    operands = (queries, keys, values.mT, jnp.array(slopes)[None, :, None, None], None if bias is None else bias.mT)
    if by_head:
        heads = jax.tree.map(lambda x: x.swapaxes(0, 1)[:, :, None], operands)
        mixed = lax.map(jax.checkpoint(lambda x: mix(*x)), heads).swapaxes(0, 1)
    else:
        mixed = mix(*operands)
    return mixed.reshape(batch, width, -1).swapaxes(1, 2)


def _mix(
    closed: Array,
    distances: Array | None,
    queries: Array,
    keys: Array,
    values: Array,
    slopes: Array,
    bias: Array | None,
) -> Array:
    """After batch and head, the axes are [d, Q] for queries and the result, [N, d] for keys and [d, N] for values."""
    scores = _product(keys, queries) + closed
    if distances is not None:
        scores -= slopes * distances
    if bias is not None:
        scores += bias
    weights = jnp.exp(scores - lax.stop_gradient(jnp.maximum(scores.max(2, keepdims=True), _LEAST_PEAK)))
    total = weights.sum(2, keepdims=True)
    mixed = _product(values, weights.astype(values.dtype)) * (1 / jnp.where(total == 0, 1, total))
    return mixed.astype(values.dtype)


_product = functools.partial(jnp.matmul, preferred_element_type=jnp.float32)
