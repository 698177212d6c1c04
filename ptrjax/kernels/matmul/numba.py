"""The loops of a matrix product on a CPU."""

from typing import Any

from ptrjax.kernels.matmul.cpu import DEPTH, STRIP, Arguments
from ptrjax.kernels.simd.products import multiply, transpose
from ptrjax.kernels.simd.staging import LANES, staged
from ptrjax.kernels.simd.vectors import load_first, minimum, store


@staged
def _copy_strip(source: Any, count: Any, target: Any) -> None:
    for at in range(0, STRIP, LANES):
        store(target + at, load_first(source + at, count - at))


def matmul(a: Arguments, task: int, scratch: Any) -> None:
    strips = (a.columns + STRIP - 1) // STRIP
    split, column = task // strips, task % strips * STRIP
    start, count = a.rows * split // a.splits, minimum(STRIP, a.columns - column)
    rows = a.rows * (split + 1) // a.splits - start
    for first in range(0, a.depth, DEPTH):
        depth = minimum(DEPTH, a.depth - first)
        if a.right_transposed:
            transpose((scratch, STRIP), (a.right + (column * a.depth + first), a.depth), (count, depth))
        else:
            for k in range(depth):
                _copy_strip(a.right + ((first + k) * a.columns + column), count, scratch + k * STRIP)
        by_row, by_depth = (1, a.rows) if a.left_transposed else (a.depth, 1)
        left = a.left + (start * by_row + first * by_depth), by_row, by_depth
        multiply((a.out + (start * a.columns + column), a.columns), left, (scratch, STRIP), (rows, count, depth), first)
