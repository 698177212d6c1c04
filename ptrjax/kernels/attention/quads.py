"""Attention for four queries at once on a CPU, shared by the attention kernels and the scoring of paths.

A quad is four rows' panels: 16 vectors, which stay in registers while the items pass by. It visits the items that any
of its rows allows, and successive steps of a path allow nearly the same ones. In a vector of an item's scores or
weights, lane 4g + i belongs to row i and to floats 16g to 16g + 15 of the panel.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from ptrjax.kernels.attention import panels
from ptrjax.kernels.attention.cpu import PANEL
from ptrjax.kernels.attention.panels import QUARTERS
from ptrjax.kernels.simd.functions import FORBIDDEN, LOWEST, exp
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.staging import I32, I64, LANES, Value, fold, staged
from ptrjax.kernels.simd.vectors import (
    count_bits,
    fma,
    load,
    load_first,
    lowest_bit,
    maximum,
    minimum,
    reinterpret,
    shuffle,
    splat,
    store,
    to_flags,
    where,
    zipped,
)


class Listed(NamedTuple):
    """The items that a quad visits."""

    length: Any
    items: Any
    biases: Any  # [length, 4], by item and row; FORBIDDEN where the row does not allow the item


@staged
def rows_from(row: Any, end: Any) -> Any:
    """Four rows, the last one repeated past the end; and which of them are real."""
    return [minimum(row + i, end - 1) for i in QUARTERS], [row + i < end for i in QUARTERS]


@staged
def list_items(mask: Any, packed: Any, rows: Any, wanted: Any, items: Any, biases: Any, room: Any) -> Any:
    """A row that is not `wanted` allows nothing. `biases` has, for each row, a pointer and whether to read it.

    `room` is for `5 * items + 288` floats.
    """
    numbers, kept = reinterpret(room + 256, I32.as_pointer()), room + (items + 272)

    def block(index: Any, carried: Any) -> Any:
        first = index * 64
        bits = [where(x, allowed_bits(mask, packed, row, items, first), 0) for row, x in zip(rows, wanted, strict=True)]

        def spread_out(index: Any, _: Any) -> None:
            at = index * LANES
            # A load from a null pointer is slow even if it takes no lane.
            found = [load_first(where(y, x + (first + at), room), where(y, items - first - at, 0)) for x, y in biases]
            found = [where(to_flags(y >> at), maximum(x, LOWEST), FORBIDDEN) for x, y in zip(found, bits, strict=True)]
            panels.store_panel(room + 4 * at, zipped(found))

        def append(index: Any, left: Any) -> Any:
            item, place = lowest_bit(left[0]), carried[0] + index
            numbers[place] = first + item
            store(kept + 4 * place, load(room + 4 * item, 4))
            return [left[0] & left[0] - 1]

        union = functools.reduce(operator.or_, bits)
        fold(minimum(items - first + 15, 64) >> 4, spread_out)
        fold(count_bits(union), append, [union])
        return [carried[0] + count_bits(union)]

    (count,) = fold((items + 63) >> 6, block, [Value(I64(0))])
    store(kept + 4 * count, splat(FORBIDDEN))
    return Listed(count, numbers, kept)


def _panel_of(table: Any, listed: Listed, index: Any) -> Any:
    return table + PANEL * listed.items[index]


def _by_row(quad: list[Any]) -> list[list[Any]]:
    return [quad[4 * i : 4 * i + 4] for i in QUARTERS]


def products(quad: list[Any], table: Any, listed: Listed, index: Any) -> Any:
    """The rows' products with one item's panel."""
    panel = panels.load_panel(_panel_of(table, listed, index))
    return panels.by_item([panels.add_products(None, row, panel) for row in _by_row(quad)])


def by_lane(weights: Any) -> Callable[[Any], list[Any]]:
    """The `factors` of `mix` and `scatter`, from a vector for each item."""
    return lambda index: [panels.spread(load(weights + LANES * index), i) for i in QUARTERS]


def mix(table: Any, listed: Listed, factors: Callable[[Any], list[Any]]) -> list[Any]:
    """Each row's sum of the items' panels, times its factor for each."""

    def add(index: Any, sums: list[Any]) -> list[Any]:
        panel, rows = (
            panels.load_panel(_panel_of(table, listed, index)),
            zip(factors(index), _by_row(sums), strict=True),
        )
        return [fma(factor, x, y) for factor, row in rows for x, y in zip(panel, row, strict=True)]

    return fold(listed.length, add, [splat(0)] * 16)


def scatter(table: Any, listed: Listed, factors: Callable[[Any], list[Any]], quad: list[Any]) -> None:
    """The transpose of `mix`: adds the rows, times their factors, to each item's panel."""

    def add(index: Any, _: Any) -> None:
        sums = panels.load_panel(place := _panel_of(table, listed, index))
        for factor, row in zip(factors(index), _by_row(quad), strict=True):
            sums = [fma(factor, x, y) for x, y in zip(row, sums, strict=True)]
        panels.store_panel(place, sums)

    fold(listed.length, add)


@staged
def weigh(queries: Any, keys: Any, listed: Any, head_size: Any, slopes: Any, weights: Any) -> Any:
    """Writes the softmax's weights, and gives the factor that normalises them. With `slopes`, biases are distances."""

    def score(index: Any, peak: Any) -> Any:
        biases = shuffle(load(listed.biases + 4 * index, 4), [0, 1, 2, 3] * 4)
        scores = panels.by_head(products(queries, keys, listed, index), head_size)
        scores = where(biases == FORBIDDEN, FORBIDDEN, scores if slopes is None else scores - slopes * biases)
        store(weights + LANES * index, scores)
        return [maximum(peak[0], scores)]

    def exponentiate(index: Any, total: Any) -> Any:
        store(weights + LANES * index, weight := exp(load(weights + LANES * index) - peak))
        return [total[0] + weight]

    (peak,) = fold(listed.length, score, [splat(LOWEST)])
    (total,) = fold(listed.length, exponentiate, [splat(0)])
    return 1 / where(total == 0, 1.0, total)


def _normalised(quad: list[Any], inverse: Any) -> list[Any]:
    return [x * panels.spread(inverse, i) for i, row in enumerate(_by_row(quad)) for x in row]


@staged
def attend(values: Any, listed: Any, weights: Any, inverse: Any) -> Any:
    return _normalised(mix(values, listed, by_lane(weights)), inverse)


@staged
def pull_back(d_out: Any, queries: Any, tables: Any, listed: Any, head_size: Any, weights: Any, inverse: Any) -> Any:
    """The queries' gradient. `tables` are the keys, the values, and the gradients of those, to which it adds.

    `queries` points to the quad. `weights` has room for as many vectors again, and does not keep its contents.
    """
    keys, values, d_keys, d_values = tables
    d_out, d_weights = _normalised(d_out, inverse), weights + LANES * listed.length

    def to_weights(index: Any, total: Any) -> Any:
        store(d_weights + LANES * index, found := panels.by_head(products(d_out, values, listed, index), head_size))
        return [fma(found, load(weights + LANES * index), total[0])]

    def to_scores(index: Any) -> list[Any]:
        store(weights + LANES * index, load(weights + LANES * index) * (load(d_weights + LANES * index) - mean))
        return by_lane(weights)(index)

    mean = fold(listed.length, to_weights, [splat(0)])[0] * inverse
    scatter(d_values, listed, by_lane(weights), d_out)
    scatter(d_keys, listed, to_scores, load_quad(queries))
    return mix(keys, listed, by_lane(weights))


@staged
def load_quad(pointer: Any) -> Any:
    return [load(pointer + LANES * j) for j in range(16)]
