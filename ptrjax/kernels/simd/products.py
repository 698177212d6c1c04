"""The matrix product that the kernels share. It is compiled once, and they call it by its symbol."""

import itertools
from typing import Any

from llvmlite import ir

from ptrjax.kernels.simd import machine
from ptrjax.kernels.simd.staging import I64, LANES, Value, call, convert, either, fold, staged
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
    def strip(out: Any, left: Any, right: Any, rows: Any, count: Any, depth: Any, keep: Any) -> Any:
        def tile(index: Any, _: Any) -> None:
            which = [minimum(index * ROWS + i, rows - 1) for i in range(ROWS)]  # past the last row, a tile repeats it
            lefts, outs = ([x[0] + i * x[1] for i in which] for x in (left, out))

            def step(k: Any, sums: list[Any]) -> list[Any]:
                products = itertools.product([x[k * left[2]] for x in lefts], read(right[0] + k * right[1], count))
                return [fma(*pair, total) for pair, total in zip(products, sums, strict=True)]

            def write(values: list[Any]) -> None:
                for (row, j), x in zip(itertools.product(outs, range(vectors)), values, strict=True):
                    store_first(row, count, x) if ragged else store(row + LANES * j, x)

            def added() -> list[Any]:
                return [x + y for x, y in zip([x for row in outs for x in read(row, count)], sums, strict=True)]

            sums = fold(depth, step, [splat(0)] * (ROWS * vectors))
            either(keep != 0, lambda: write(added()), lambda: write(sums))

        fold((rows + (ROWS - 1)) // ROWS, tile)
        return Value(I64(vectors * LANES))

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
