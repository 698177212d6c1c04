"""The matrix product that the kernels share. It is compiled once, and they call it by its symbol."""

from typing import Any

from llvmlite import ir

from ptrjax.kernels.simd import machine
from ptrjax.kernels.simd.staging import I64, LANES, call, convert, either, inlined, staged
from ptrjax.kernels.simd.vectors import fma, load, load_first, minimum, splat, store, store_first

ROWS = 6  # of a tile; with four vectors a row, its sums fill 24 of AVX-512's 32 registers


@staged
def multiply(out: Any, left: Any, right: Any, sizes: Any, keep: Any) -> None:
    """out = left @ right, on top of what `out` holds if `keep`.

    `out` and `right` are each a pointer and a row stride; `left` has a column stride too, so it may be a transpose.
    `sizes` are the rows, the columns and the depth.
    """
    arguments = (*out, *left, *right, *sizes, keep)
    words = [x.llvm if isinstance(x.llvm.type, ir.PointerType) else convert(x, I64) for x in arguments]
    call("ptrjax_product", ir.VoidType(), *words)


def _tile(vectors: int, ragged: bool = False) -> Any:
    """Multiplies a strip of columns, `vectors` wide, a tile of rows at a time."""

    def read(pointer: Any, count: Any) -> list[Any]:
        return [load_first(pointer, count) if ragged else load(pointer + LANES * j) for j in range(vectors)]

    @staged
    def begin(row: Any, rows: Any) -> Any:
        """Past the last row, a tile repeats it."""
        return [minimum(row + i, rows - 1) for i in range(ROWS)], [[splat(0)] * vectors] * ROWS

    @staged
    def step(sums: Any, left: Any, stride: Any, which: Any, right: Any, count: Any) -> Any:
        columns = read(right, count)
        return [
            [fma(left[i * stride], x, y) for x, y in zip(columns, row, strict=True)]
            for i, row in zip(which, sums, strict=True)
        ]

    @staged
    def finish(sums: Any, out: Any, stride: Any, which: Any, count: Any, keep: Any) -> None:
        def write(rows: Any) -> None:
            for i, row in zip(which, rows, strict=True):
                for j, x in enumerate(row):
                    store_first(out + i * stride, count, x) if ragged else store(out + (i * stride + LANES * j), x)

        def added() -> Any:
            return [
                [x + y for x, y in zip(read(out + i * stride, count), row, strict=True)]
                for i, row in zip(which, sums, strict=True)
            ]

        either(keep != 0, lambda: write(added()), lambda: write(sums))

    @inlined
    def strip(out: Any, left: Any, right: Any, rows: int, count: int, depth: int, keep: int) -> int:
        for row in range(0, rows, ROWS):
            which, sums = begin(row, rows)
            for k in range(depth):
                sums = step(sums, left[0] + k * left[2], left[1], which, right[0] + k * right[1], count)
            finish(sums, out[0], out[1], which, count, keep)
        return vectors * LANES

    return strip


_WIDEST = 4 if machine.has_avx512() else 1
_ragged, _wide = _tile(1, ragged=True), _tile(_WIDEST)
_triple, _double = (_tile(3), _tile(2)) if _WIDEST > 1 else (_wide, _wide)


def product(  # type: ignore[no-untyped-def]
    out, out_stride, left, row_stride, column_stride, right, right_stride, rows, columns, depth, keep
) -> None:
    done, lefts = 0, (left, row_stride, column_stride)
    while done < columns:
        outs, rights, count = (out + done, out_stride), (right + done, right_stride), columns - done
        if count >= _WIDEST * LANES:
            done += _wide(outs, lefts, rights, rows, count, depth, keep)
        elif _WIDEST > 1 and count >= 3 * LANES:
            done += _triple(outs, lefts, rights, rows, count, depth, keep)
        elif _WIDEST > 1 and count >= 2 * LANES:
            done += _double(outs, lefts, rights, rows, count, depth, keep)
        else:
            done += _ragged(outs, lefts, rights, rows, count, depth, keep)
