"""Attention on a CPU: four queries at a time visit only the items that their masks allow.

Heads are padded to 16, 32 or 64 floats, and taken a panel of 64 floats at a time.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.simd.launch import Floats, Mask, Result, launch, num_splits

PANEL = 64


class Arguments(NamedTuple):
    """A task takes one panel of one example, and one of `splits` shares of its queries."""

    steps: int
    items: int
    width: int
    head_size: int
    splits: int
    packed: int
    queries: Floats
    keys: Floats
    values: Floats
    mask: Mask
    distances: Floats
    slopes: Floats  # [panels, 16], by lane
    out: Floats  # or with `d_out`, the queries' gradient
    d_out: Floats = None
    d_keys: Floats = None  # [B, splits, N, D]
    d_values: Floats = None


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


def _launch(slopes: tuple[float, ...], operands: Operands, d_out: Array | None = None) -> Arguments:
    (batch, count, width), items = operands.queries.shape, operands.keys.shape[1]
    panels, size, work = -(-width // PANEL), width // len(slopes), 4 * batch * count * items * width
    splits = num_splits(batch * panels, work, count // 128)
    by_lane = None if operands.distances is None else np.resize(np.repeat(slopes, size // 4), 16 * panels)
    sizes = count, items, width, size, splits, operands.mask.dtype == jnp.uint32
    sums = None if d_out is None else Result((batch, splits, items, width))
    record = Arguments(*sizes, *operands, by_lane, Result(operands.queries.shape), d_out, sums, sums)
    scratch = 4 * PANEL + items * (37 + PANEL * (2 if d_out is None else 4)) + 288
    kernel = "ptrjax.kernels.attention.numba:attention"
    return launch(kernel, record, tasks=batch * panels * splits, work=work, scratch=scratch)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(slopes: tuple[float, ...], operands: Operands) -> Array:
    return _launch(slopes, operands).out


def _backward(slopes: tuple[float, ...], operands: Operands, d_out: Array) -> tuple[Operands]:
    found = _launch(slopes, operands, d_out)
    return (Operands(found.out, found.d_keys.sum(1), found.d_values.sum(1), None, None),)  # type: ignore[arg-type]


_fused.defvjp(lambda slopes, operands: (_fused(slopes, operands), operands), _backward)
