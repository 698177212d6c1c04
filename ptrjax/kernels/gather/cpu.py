"""The gather and its gradient on a CPU."""

import functools
from typing import Any, NamedTuple

import jax
from jax import Array

from ptrjax.kernels.simd.launch import Floats, Ints, Result, launch


class Arguments(NamedTuple):
    """A task takes one example. The backward pass reads `rows` and writes `table`."""

    items: int
    steps: int
    width: int
    index: Ints
    table: Floats
    rows: Floats


def take_rows(operands: tuple[Array, Array], _: None) -> Array:
    return _fused(operands[0].shape, *operands)


def _launch(name: str, shape: tuple[int, ...], index: Array, table: Any, rows: Any) -> Arguments:
    record = Arguments(shape[1], index.shape[1], shape[2], index, table, rows)
    return launch(f"ptrjax.kernels.gather.numba:{name}", record, tasks=shape[0], work=16 * index.size * shape[2])


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(shape: tuple[int, ...], table: Array, index: Array) -> Array:
    return _launch("forward", shape, index, table, Result((*index.shape, shape[2]))).rows


_fused.defvjp(
    lambda shape, table, index: (_fused(shape, table, index), index),
    lambda shape, index, rows: (_launch("backward", shape, index, Result(shape), rows).table, None),
)
