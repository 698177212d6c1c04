"""A matrix product and its gradients on a CPU. No operand is transposed in memory."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.kernels.simd.launch import Floats, Result, launch, num_splits

STRIP, DEPTH = 64, 128  # the part of the right operand that stays in the first-level cache
_MOST_ROWS = 384  # of a task, so that its share of the left operand stays in the second


class Arguments(NamedTuple):
    """A task takes a share of the result's rows, in one strip of its columns."""

    rows: int
    columns: int
    depth: int
    splits: int
    left_transposed: int
    right_transposed: int
    left: Floats
    right: Floats
    out: Floats


def matmul(operands: tuple[Array, Array], _: None) -> Array:
    return _fused(*map(jnp.float32, operands))


def _product(left: Array, right: Array, left_transposed: bool = False, right_transposed: bool = False) -> Array:
    rows, depth = left.shape[::-1] if left_transposed else left.shape
    columns = right.shape[not right_transposed]
    strips, work = -(-columns // STRIP), rows * columns * depth
    splits = max(num_splits(strips, work // 4, rows // 32), -(-rows // _MOST_ROWS))
    record = Arguments(
        rows, columns, depth, splits, left_transposed, right_transposed, left, right, Result((rows, columns))
    )
    kernel = "ptrjax.kernels.matmul.numba:matmul"
    return launch(kernel, record, tasks=strips * splits, work=work, scratch=STRIP * DEPTH).out


@jax.custom_vjp
def _fused(x: Array, kernel: Array) -> Array:
    return _product(x, kernel)


_fused.defvjp(
    lambda x, kernel: (_product(x, kernel), (x, kernel)),
    lambda kept, d_out: (_product(d_out, kept[1], right_transposed=True), _product(kept[0], d_out, True)),
)
