"""Attention on a CPU: each query visits only the items that its mask allows, four at a time.

Heads are padded to 16, 32 or 64 floats, and taken a panel of 64 floats at a time.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.simd.launch import Floats, Mask, Result, launch, num_splits

PANEL = 64
BLOCK = 64  # items whose keys and values stay in the first-level cache
CHUNK = 256  # queries that go through one block before the next
STATE = PANEL + 32  # a query's softmax between blocks: its sum of values, its peak and its total


class Arguments(NamedTuple):
    """A task takes one panel of one example, and one of `splits` shares of its queries."""

    count: int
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
    out: Floats
    log_totals: Floats = None  # [B, panels, Q, 4]
    d_out: Floats = None
    d_queries: Floats = None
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
    padded = (resize_heads(x, len(slopes), padded_head_size(size)) for x in operands[:3])
    return resize_heads(_fused(slopes, Operands(*padded, *operands[3:])), len(slopes), size)


def _launch(name: str, slopes: tuple[float, ...], operands: Operands, **more: Any) -> Arguments:
    (batch, count, width), items = operands.queries.shape, operands.keys.shape[1]
    panels, size, work = -(-width // PANEL), width // len(slopes), 4 * batch * count * items * width
    splits = num_splits(batch * panels, work, count // 64)
    by_lane = None if operands.distances is None else np.resize(np.repeat(slopes, size // 4), 16 * panels)
    scratch = 2 * BLOCK * (PANEL + 2) + max(CHUNK * STATE, 2 * BLOCK * (PANEL + 2))
    if name == "backward":
        sums = Result((batch, splits, items, width))
        more |= {"d_queries": Result(operands.queries.shape), "d_keys": sums, "d_values": sums}
    sizes = count, items, width, size, splits, operands.mask.dtype == jnp.uint32
    record = Arguments(*sizes, *operands, by_lane, **more)  # type: ignore[misc]
    return launch(
        f"ptrjax.kernels.attention.numba:{name}", record, tasks=batch * panels * splits, work=work, scratch=scratch
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(slopes: tuple[float, ...], operands: Operands) -> Array:
    return _launch("forward", slopes, operands, out=Result(operands.queries.shape)).out


def _forward(slopes: tuple[float, ...], operands: Operands) -> tuple[Array, Any]:
    batch, count, width = shape = operands.queries.shape
    found = _launch(
        "forward", slopes, operands, out=Result(shape), log_totals=Result((batch, -(-width // PANEL), count, 4))
    )
    return found.out, (operands, found.out, found.log_totals)


def _backward(slopes: tuple[float, ...], residuals: Any, d_out: Array) -> tuple[Operands]:
    operands, out, log_totals = residuals
    found = _launch("backward", slopes, operands, out=out, log_totals=log_totals, d_out=d_out)
    return (Operands(found.d_queries, found.d_keys.sum(1), found.d_values.sum(1), None, None),)  # type: ignore[arg-type]


_fused.defvjp(_forward, _backward)
