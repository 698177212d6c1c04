"""Attention on a CPU, with heads padded to 16, 32 or 64 floats.

With few items or queries, four queries at a time visit only the items that their masks allow, for a panel of 64 floats
of the heads. With many, matrix products on tiles that stay in the cache are faster. Only the tiles take a bias.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.simd.launch import Floats, Mask, Result, added_up, launch, num_splits

PANEL = 64
BLOCK = 64  # a tile's items, whose mask is one word, and its queries


class Arguments(NamedTuple):
    """A task takes one of `splits` shares of an example's queries, and one of `head_splits` shares of its heads."""

    steps: int
    items: int
    width: int
    head_size: int
    splits: int
    head_splits: int
    packed: int
    queries: Floats
    keys: Floats
    values: Floats
    mask: Mask
    distances: Floats
    bias: Floats
    slopes: Floats  # by head for tiles; otherwise [panels, 16], by lane
    out: Floats
    statistics: Floats  # for tiles, [B, heads, 2, Q]: the greatest score, and the sum of exp(score - that)
    d_out: Floats = None
    d_queries: Floats = None
    d_keys: Floats = None  # [B, splits, N, D]
    d_values: Floats = None
    d_bias: Floats = None


def padded_head_size(size: int) -> int:
    return max(16, 1 << (size - 1).bit_length())


def resize_heads(x: Array, num_heads: int, size: int) -> Array:
    """Pads each head with zeros, or cuts it."""
    if x.shape[-1] == num_heads * size:
        return x
    heads = x.reshape(*x.shape[:-1], num_heads, -1)[..., :size]
    return jnp.pad(heads, [(0, 0)] * x.ndim + [(0, size - heads.shape[-1])]).reshape(*x.shape[:-1], -1)


def attention(operands: Operands, slopes: tuple[float, ...]) -> Array:
    size = operands.queries.shape[-1] // len(slopes)
    queries, keys, values = (resize_heads(x, len(slopes), padded_head_size(size)) for x in operands[:3])
    padded = operands._replace(queries=queries, keys=keys, values=values)
    return resize_heads(_fused(slopes, padded), len(slopes), size)


def _launch(slopes: tuple[float, ...], operands: Operands, kept: Any = (None, None), d_out: Any = None) -> Arguments:
    (batch, count, width), items, heads = operands.queries.shape, operands.keys.shape[1], len(slopes)
    size, work, backward = width // heads, 4 * batch * count * items * width, d_out is not None
    if tiled := (items > BLOCK and count >= 16) or operands.bias is not None:
        # In the backward pass, each share of the queries costs a copy of the keys' and the values' gradients.
        splits = num_splits(batch, work, count // max(2 * BLOCK, items * backward))
        head_splits, own_slopes = num_splits(batch * splits, work, heads), np.array(slopes)
        scratch = BLOCK * (3 * BLOCK + 4 * heads + 2 * width)
    else:
        head_splits = -(-width // PANEL)
        splits = num_splits(batch * head_splits, work, count // 128)
        own_slopes = np.resize(np.repeat(slopes, size // 4), 16 * head_splits)
        scratch = 4 * PANEL + items * (37 + PANEL * (4 if backward else 2)) + 288
    sizes = count, items, width, size, splits, head_splits, operands.mask.dtype == jnp.uint32
    record, rows = Arguments(*sizes, *operands, own_slopes, *kept), Result(operands.queries.shape)
    if backward:
        sums = Result((batch, splits, items, width))
        d_bias = None if operands.bias is None else Result(operands.bias.shape)
        record = record._replace(d_out=d_out, d_queries=rows, d_keys=sums, d_values=sums, d_bias=d_bias)
    else:
        record = record._replace(out=rows, statistics=Result((batch, heads, 2, count)) if tiled else None)
    kernel = f"ptrjax.kernels.attention.numba:{'in_tiles' if tiled else 'attention'}"
    return launch(kernel, record, tasks=batch * splits * head_splits, work=work, scratch=scratch)


def _forward(slopes: tuple[float, ...], operands: Operands) -> tuple[Array, Any]:
    found = _launch(slopes, operands)
    return found.out, (operands, (None if found.statistics is None else found.out, found.statistics))


def _backward(slopes: tuple[float, ...], residuals: Any, d_out: Array) -> tuple[Operands]:
    operands, kept = residuals
    found = _launch(slopes, operands, kept, d_out)
    d_keys, d_values = added_up(found.d_keys, 1), added_up(found.d_values, 1)
    return (Operands(found.d_queries, d_keys, d_values, None, None, found.d_bias),)  # type: ignore[arg-type]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(slopes: tuple[float, ...], operands: Operands) -> Array:
    return _forward(slopes, operands)[0]


_fused.defvjp(_forward, _backward)
