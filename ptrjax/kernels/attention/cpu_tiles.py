"""Attention on a CPU by matrix products, a tile at a time, with a running softmax.

A tile has a row for each item and a lane for each query, so that the softmax's sums cross no lanes.
"""

from typing import Any, NamedTuple

from ptrjax.kernels.attention.cpu import BLOCK
from ptrjax.kernels.simd.functions import FORBIDDEN, LOWEST, exp
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.products import multiply, transpose
from ptrjax.kernels.simd.staging import I32, I64, LANES, Value, fold, staged, when
from ptrjax.kernels.simd.vectors import (
    clear,
    fma,
    load,
    load_first,
    maximum,
    present,
    reinterpret,
    splat,
    store,
    store_first,
    total,
    where,
)


class Tile(NamedTuple):
    example: int
    row: int  # among the queries of all examples
    rows: int
    first: int  # item
    items: int
    biases: Any  # this and the next two are [BLOCK, BLOCK]
    weights: Any
    spare: Any


class _Head(NamedTuple):
    """What a task keeps of one head for a block of queries. Each part has rows of BLOCK floats."""

    peaks: Any
    totals: Any
    means: Any  # of the weights' gradients, under the weights
    factors: Any
    queries: Any  # transposed, as is the next
    d_out: Any


def _head(a: Any, memory: Any, head: Any) -> _Head:
    start = memory + head * (4 + 2 * a.head_size) * BLOCK
    return _Head(*(start + BLOCK * x for x in (0, 1, 2, 3, 4, 4 + a.head_size)))


def _by_vector(count: Any, body: Any) -> None:
    fold((count + (LANES - 1)) // LANES, lambda index, _: body(LANES * index))


def _of_queries(a: Any, tile: Tile, head: Any, array: Any) -> tuple[Any, Any]:
    return array + (tile.row * a.width + head * a.head_size), a.width


def _of_items(a: Any, tile: Tile, head: Any, array: Any, copy: Any) -> tuple[Any, Any]:
    return array + ((copy * a.items + tile.first) * a.width + head * a.head_size), a.width


def _of_pairs(a: Any, tile: Tile, head: Any, array: Any) -> tuple[Any, Any]:
    row = (tile.example * (a.width // a.head_size - 1) + head) * a.steps + tile.row
    return array + (row * a.items + tile.first), a.items


def _statistics(a: Any, tile: Tile, head: Any, own: _Head) -> Any:
    """Where the peaks and the totals are kept for the backward pass, each beside its place in `own`."""
    peaks = a.statistics + (2 * (tile.example * (a.width // a.head_size) + head) - tile.example) * a.steps + tile.row
    return (peaks, own.peaks), (peaks + a.steps, own.totals)


def _inverse(totals: Any) -> Any:
    return 1 / where(totals == 0, 1.0, totals)


def _scale_rows(a: Any, tile: Tile, head: Any, factors: Any) -> None:
    def scale(row: Any, _: Any) -> None:
        out = _of_queries(a, tile, head, a.out)[0] + row * a.width
        _by_vector(a.head_size, lambda at: store(out + at, load(out + at) * factors[row]))

    fold(tile.rows, scale)


@staged
def begin(a: Any, tile: Any, head: Any, memory: Any) -> None:
    """Fills a head's part of `memory`, before its queries meet the first items."""
    own = _head(a, memory, head)
    transpose((own.queries, BLOCK), _of_queries(a, tile, head, a.queries), (tile.rows, a.head_size))

    def mean(row: Any, _: Any) -> None:
        out, d_out = (_of_queries(a, tile, head, x)[0] + row * a.width for x in (a.out, a.d_out))

        def add(index: Any, sums: Any) -> Any:
            return [fma(load(out + LANES * index), load(d_out + LANES * index), sums[0])]

        own.means[row] = total(fold(a.head_size // LANES, add, [splat(0)])[0])

    def recall(at: Any) -> None:
        store(own.means + at, splat(0))
        for kept, place in _statistics(a, tile, head, own):
            store(place + at, load_first(kept + at, tile.rows - at))

    def backward() -> None:
        transpose((own.d_out, BLOCK), _of_queries(a, tile, head, a.d_out), (tile.rows, a.head_size))
        _by_vector(tile.rows, recall)
        fold(tile.rows, mean)

    when(present(a.d_out), backward)


@staged
def find_biases(a: Any, tile: Any) -> None:
    """Minus the distances, or FORBIDDEN. The heads share them."""

    def list_words(row: Any, _: Any) -> None:
        bits = allowed_bits(a.mask, a.packed, tile.row + row, a.items, tile.first)
        words[row], words[BLOCK + row] = bits, bits >> 32

    def of_item(item: Any, _: Any) -> None:
        for at in range(0, BLOCK, LANES):
            place, allowed = item * BLOCK + at, load(words + (item // 32 * BLOCK + at)) << 31 - (item & 31) < 0
            store(tile.biases + place, where(allowed, where(given, 0 - load(tile.biases + place), 0.0), FORBIDDEN))

    words, given = reinterpret(tile.spare, I32.as_pointer()), present(a.distances)
    distances = a.distances + (tile.row * a.items + tile.first), a.items
    when(given, lambda: transpose((tile.biases, BLOCK), distances, (tile.rows, tile.items)))
    clear(tile.spare, Value(I64(2 * BLOCK)))
    fold(tile.rows, list_words)
    fold(tile.items, of_item)


def _by_item(a: Any, tile: Tile, head: Any, out: Any, table: Any, transposed: Any, keep: Any = 0) -> None:
    """Each item's product with each query, on top of what `out` holds if `keep`."""
    sizes = tile.items, (tile.rows + (LANES - 1)) & -LANES, a.head_size
    multiply((out, BLOCK), (*_of_items(a, tile, head, table, tile.example), 1), (transposed, BLOCK), sizes, keep)


def _find_products(a: Any, tile: Tile, head: Any, own: _Head) -> None:
    """Fills the tile's weights with the products of keys and queries, plus the head's own bias."""
    bias, biased = _of_pairs(a, tile, head, a.bias), present(a.bias)
    when(biased, lambda: transpose((tile.weights, BLOCK), bias, (tile.rows, tile.items)))
    _by_item(a, tile, head, tile.weights, a.keys, own.queries, biased)


def _write_bias_gradient(a: Any, tile: Tile, head: Any) -> None:
    """It is that of the scores. It goes by way of the spent weights, since `transpose` writes whole blocks."""
    out, stride = _of_pairs(a, tile, head, a.d_bias)

    def copy(row: Any, _: Any) -> None:
        source, target = tile.weights + row * BLOCK, out + row * stride
        _by_vector(tile.items, lambda at: store_first(target + at, tile.items - at, load(source + at)))

    transpose((tile.weights, BLOCK), (tile.spare, BLOCK), (tile.items, tile.rows))
    fold(tile.rows, copy)


def _mix(a: Any, tile: Tile, head: Any, out: Any, weights: Any, table: Any) -> None:
    rows, sizes = _of_items(a, tile, head, table, tile.example), (tile.rows, a.head_size, tile.items)
    multiply(_of_queries(a, tile, head, out), (weights, 1, BLOCK), rows, sizes, tile.first)


def _score(tile: Tile, slope: Any, place: Any) -> Any:
    return fma(load(tile.biases + place), slope, load(tile.weights + place))


@staged
def attend(a: Any, tile: Any, head: Any, memory: Any) -> None:
    """Takes the tile into the running softmax."""
    own, slope, begun = _head(a, memory, head), a.slopes[head], tile.first > 0

    def weigh(at: Any) -> None:
        def find_peak(item: Any, peak: Any) -> Any:
            return [maximum(peak[0], _score(tile, slope, item * BLOCK + at))]

        def exponentiate(item: Any, sums: Any) -> Any:
            store(tile.weights + (item * BLOCK + at), weights := exp(_score(tile, slope, item * BLOCK + at) - peak))
            return [sums[0] + weights]

        before = where(begun, load(own.peaks + at), LOWEST)
        (peak,) = fold(tile.items, find_peak, [before])
        store(own.peaks + at, peak)
        store(own.factors + at, factor := exp(before - peak))
        store(own.totals + at, *fold(tile.items, exponentiate, [where(begun, load(own.totals + at) * factor, 0.0)]))

    def keep(at: Any) -> None:
        store(own.factors + at, _inverse(load(own.totals + at)))
        for kept, place in _statistics(a, tile, head, own):
            store_first(kept + at, tile.rows - at, load(place + at))

    def finish() -> None:
        _by_vector(tile.rows, keep)
        _scale_rows(a, tile, head, own.factors)

    _find_products(a, tile, head, own)
    _by_vector(tile.rows, weigh)
    when(begun, lambda: _scale_rows(a, tile, head, own.factors))
    _mix(a, tile, head, a.out, tile.weights, a.values)
    when(tile.first + tile.items == a.items, finish)


@staged
def pull_back(a: Any, tile: Any, head: Any, memory: Any, copy: Any, keep: Any) -> None:
    own, slope = _head(a, memory, head), a.slopes[head]

    def weigh(at: Any) -> None:
        peak, inverse, mean = load(own.peaks + at), _inverse(load(own.totals + at)), load(own.means + at)

        def of_item(item: Any, _: Any) -> None:
            place = item * BLOCK + at
            store(tile.weights + place, weights := exp(_score(tile, slope, place) - peak) * inverse)
            store(tile.spare + place, weights * (load(tile.spare + place) - mean))

        fold(tile.items, of_item)

    _find_products(a, tile, head, own)
    _by_item(a, tile, head, tile.spare, a.values, own.d_out)
    _by_vector(tile.rows, weigh)
    _mix(a, tile, head, a.d_queries, tile.spare, a.keys)
    for sums, factors, rows in (a.d_keys, tile.spare, a.queries), (a.d_values, tile.weights, a.d_out):
        out, sizes = _of_items(a, tile, head, sums, copy), (tile.items, a.head_size, tile.rows)
        multiply(out, (factors, BLOCK, 1), _of_queries(a, tile, head, rows), sizes, keep)
    when(present(a.d_bias), lambda: _write_bias_gradient(a, tile, head))
