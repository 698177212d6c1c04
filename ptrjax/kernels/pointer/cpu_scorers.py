"""How each pointer fills a tile with scores on a CPU, and takes the tile's gradient back to its operands."""

from typing import Any, NamedTuple

from ptrjax.kernels.pointer.cpu import STRIDE, Arguments
from ptrjax.kernels.simd.functions import tanh
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.products import multiply, transpose
from ptrjax.kernels.simd.staging import LANES, inlined, staged
from ptrjax.kernels.simd.vectors import (
    add_first,
    clear,
    fma,
    load_first,
    lowest_bit,
    minimum,
    splat,
    to_bits,
    total,
)

_STRIP = 64  # items whose transposed keys lie together


class Tile(NamedTuple):
    scores: Any  # [rows, STRIDE]
    row: int
    rows: int
    first: int  # item
    items: int
    keys: Any  # from item `first` on
    room: Any  # for the scorer's own use


class Sums(NamedTuple):
    """Where a tile's gradients go, and whether an earlier tile has begun each."""

    queries: Any
    keys: Any
    vector: Any
    keep_queries: bool
    keep_keys: bool


@inlined
def transpose_keys(a: Arguments, keys: Any, count: int, room: Any) -> None:
    for item in range(0, count, _STRIP):
        sizes = minimum(_STRIP, count - item), a.width
        transpose((room + item * (a.width + LANES), _STRIP), (keys + item * a.width, a.width), sizes)


@inlined
def dot_scores(a: Arguments, tile: Tile) -> None:
    for item in range(0, tile.items, _STRIP):
        sizes = tile.rows, minimum(_STRIP, (tile.items - item + LANES - 1) & -LANES), a.width
        queries, keys = (a.queries + tile.row * a.width, a.width, 1), (tile.room + item * (a.width + LANES), _STRIP)
        multiply((tile.scores + item, STRIDE), queries, keys, sizes, False)


@inlined
def dot_gradients(a: Arguments, tile: Tile, sums: Sums) -> None:
    queries, keys = (a.queries + tile.row * a.width, a.width), (tile.keys, a.width)
    multiply(
        (sums.queries, a.width), (tile.scores, STRIDE, 1), keys, (tile.rows, a.width, tile.items), sums.keep_queries
    )
    multiply((sums.keys, a.width), (tile.scores, 1, STRIDE), queries, (tile.items, a.width, tile.rows), sums.keep_keys)


@staged
def leave_keys(a: Any, keys: Any, count: Any, room: Any) -> None:
    """The additive pointer reads its keys where they are."""


@inlined
def additive_scores(a: Arguments, tile: Tile) -> None:
    """Only those of allowed items."""
    for row in range(tile.rows):
        query = a.queries + (tile.row + row) * a.width
        for start in range(0, tile.items, 64):
            bits = allowed_bits(a.mask, a.packed, tile.row + row, a.items, tile.first + start)
            while bits:
                item, bits, score = start + lowest_bit(bits), bits & bits - 1, splat(0)
                for at in range(0, a.width, LANES):
                    left = a.width - at
                    hidden = tanh(load_first(query + at, left) + load_first(tile.keys + (item * a.width + at), left))
                    score = fma(hidden, load_first(a.score_vector + at, left), score)
                tile.scores[row * STRIDE + item] = total(score)


@inlined
def additive_gradients(a: Arguments, tile: Tile, sums: Sums) -> None:
    clear(sums.queries, 0 if sums.keep_queries else tile.rows * a.width)
    clear(sums.keys, 0 if sums.keep_keys else tile.items * a.width)
    for row in range(tile.rows):
        d_scores = tile.scores + row * STRIDE
        for start in range(0, tile.items, 64):
            wanted = 0
            for item in range(start, minimum(start + 64, tile.items), LANES):
                wanted |= to_bits(load_first(d_scores + item, tile.items - item) != 0) << item - start
            for at in range(0, a.width, LANES):
                left, bits, d_query, d_vector = a.width - at, wanted, splat(0), splat(0)
                query, vector = (
                    load_first(a.queries + ((tile.row + row) * a.width + at), left),
                    load_first(a.score_vector + at, left),
                )
                while bits:
                    item, bits = start + lowest_bit(bits), bits & bits - 1
                    hidden = tanh(query + load_first(tile.keys + (item * a.width + at), left))
                    weighted = hidden * d_scores[item]
                    d_hidden = (d_scores[item] - weighted * hidden) * vector
                    d_query, d_vector = d_query + d_hidden, d_vector + weighted
                    add_first(sums.keys + (item * a.width + at), left, d_hidden, True)
                add_first(sums.queries + (row * a.width + at), left, d_query, True)
                add_first(sums.vector + at, left, d_vector, True)
