"""The matrix product and transpose that the kernels share. Each is compiled once, and they call it by its symbol."""

import itertools
from typing import Any

from llvmlite import ir

from ptrjax.kernels.simd import machine
from ptrjax.kernels.simd.staging import I64, LANES, Value, call, convert, either, fold, staged
from ptrjax.kernels.simd.vectors import fma, load, load_first, minimum, prefetch, splat, store, store_first, transposed


@staged
def multiply(out: Any, left: Any, right: Any, sizes: Any, keep: Any) -> None:
    """out = left @ right, on top of what `out` holds if `keep`.

    `out` and `right` are each a pointer and a row stride; `left` has a column stride too, so it may be a transpose.
    `sizes` are the rows, the columns and the depth.
    """
    _call_shared("product", *out, *left, *right, *sizes, keep)


@staged
def transpose(out: Any, source: Any, sizes: Any) -> None:
    """Each matrix is a pointer and a row stride, and `sizes` are the source's. Zeros fill `out` to multiples of 16."""
    _call_shared("transposition", *out, *source, *sizes)


def _call_shared(name: str, *arguments: Any) -> None:
    pointers = [isinstance(x, Value) and isinstance(x.llvm.type, ir.PointerType) for x in arguments]
    words = [x.llvm if is_pointer else convert(x, I64) for x, is_pointer in zip(arguments, pointers, strict=True)]
    call(f"ptrjax_{name}", ir.VoidType(), *words)


@staged
def _transpose_block(out: Any, out_stride: Any, source: Any, stride: Any, rows: Any, columns: Any) -> None:
    def write(block: list[Any]) -> None:
        for i, x in enumerate(transposed(block)):
            store(out + out_stride * i, x)

    def whole() -> None:
        for i in range(LANES):
            prefetch(source + stride * (LANES + i))
        write([load(source + stride * i) for i in range(LANES)])

    def ragged() -> None:
        fold(LANES, lambda i, _: store(out + out_stride * i, splat(0)))
        fold(minimum(rows, LANES), lambda i, _: store(out + out_stride * i, load_first(source + stride * i, columns)))
        write([load(out + out_stride * i) for i in range(LANES)])

    either((rows >= LANES) & (columns >= LANES), whole, ragged)


def transposition(out, out_stride, source, stride, rows, columns) -> None:  # type: ignore[no-untyped-def]
    for row in range(0, rows, LANES):
        for at in range(0, columns, LANES):
            block = source + (row * stride + at)
            _transpose_block(out + (at * out_stride + row), out_stride, block, stride, rows - row, columns - at)


def _tile(vectors: int, ragged: bool = False) -> Any:
    """Multiplies a strip of columns, `vectors` wide, a tile of rows at a time."""

    def read(pointer: Any, count: Any) -> list[Any]:
        return [load_first(pointer, count) if ragged else load(pointer + LANES * j) for j in range(vectors)]

    @staged
    def strip(out: Any, left: Any, right: Any, rows: Any, count: Any, depth: Any, keep: Any) -> Any:
        def tile(first: Any, offsets: Any) -> None:
            lefts, outs = ([x[0] + first * x[1] + i * x[1] for i in offsets] for x in (left, out))

            def step(k: Any, sums: list[Any]) -> list[Any]:
                products = itertools.product([x[k * left[2]] for x in lefts], read(right[0] + k * right[1], count))
                return [fma(*pair, total) for pair, total in zip(products, sums, strict=True)]

            def write(values: list[Any]) -> None:
                for (row, j), x in zip(itertools.product(outs, range(vectors)), values, strict=True):
                    store_first(row, count, x) if ragged else store(row + LANES * j, x)

            def added() -> list[Any]:
                return [x + y for x, y in zip([x for row in outs for x in read(row, count)], sums, strict=True)]

            for row, j in itertools.product(outs, range(vectors)):
                prefetch(row + LANES * j)
            sums = fold(depth, step, [splat(0)] * (len(outs) * vectors))
            either(keep != 0, lambda: write(added()), lambda: write(sums))

        def short_tile(index: Any, _: Any) -> None:
            first = tall * 6 + index * 4
            tile(first, [minimum(rows - 1 - first, i) for i in range(4)])  # past the last row, it repeats that

        # Six rows of four vectors fill 24 of AVX-512's 32 registers. Tiles of four rows take what those leave.
        spare = rows - rows // 6 * 6
        tall = rows // 6 - ((rows > 6) & ((spare == 1) | (spare == 2) | (spare == 5)))
        fold(tall, lambda index, _: tile(index * 6, range(6)))
        fold((rows - tall * 6 + 3) // 4, short_tile)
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
