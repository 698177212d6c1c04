"""Rows as vectors, and one query's attention over a block of items, which the decoding step uses on a CPU.

A panel is 64 floats of a row, in four vectors. It is held interleaved: lanes 4g to 4g + 3 of every vector belong to
floats 16g to 16g + 15. So four multiply-adds give a query's products with one key for all of the panel's heads, and the
scores of four items share a vector, in which lane 4g + i belongs to item i.
"""

from typing import Any

from llvmlite import ir

from ptrjax.kernels.attention.cpu import PANEL
from ptrjax.kernels.simd.functions import LOWEST, exp
from ptrjax.kernels.simd.staging import LANES, Value, convert, either, inlined, staged
from ptrjax.kernels.simd.vectors import (
    across,
    constant,
    count_bits,
    fma,
    highest_bit,
    load,
    load_first,
    lowest_bit,
    maximum,
    minimum,
    shuffle,
    splat,
    store,
    store_first,
    where,
)

QUARTERS = range(4)


def _interleaved(panel: list[Any]) -> list[Any]:
    """It is its own inverse."""
    zips = [[half + i // 8 * 4 + i % 4 + i // 4 % 2 * LANES for i in range(LANES)] for half in (0, 8)]
    for _ in range(2):
        panel = [shuffle(panel[i], order, panel[i + 2]) for i in range(2) for order in zips]
    return panel


@staged
def read_row(row: Any, count: Any) -> Any:
    """The panel of a row that has `count` floats left."""
    return _interleaved([load_first(row + LANES * j, count - LANES * j) for j in QUARTERS])


@staged
def write_row(row: Any, count: Any, panel: Any) -> None:
    for j, x in enumerate(_interleaved(panel)):
        store_first(row + LANES * j, count - LANES * j, x)


@staged
def load_panel(pointer: Any) -> Any:
    return [load(pointer + LANES * j) for j in QUARTERS]


@staged
def store_panel(pointer: Any, panel: Any) -> None:
    for j, x in enumerate(panel):
        store(pointer + LANES * j, x)


@staged
def scaled(panel: Any, factor: Any) -> Any:
    return [x * factor for x in panel]


@staged
def zero_panel() -> Any:
    return [splat(0)] * 4


@staged
def next_four(bits: Any) -> Any:
    """The four lowest items, the last one repeated if there are fewer; the lanes of real ones; and the bits left."""
    last, real, items = highest_bit(bits), constant([0, 1, 2, 3] * 4) < count_bits(bits), []
    for _ in range(4):
        items.append(minimum(lowest_bit(bits), last))
        bits &= bits - 1
    return items, real, bits


@staged
def of_items(row: Any, items: Any) -> Any:
    """Four entries of a row, each in its item's lanes."""
    found = Value(convert(row[items[0]], ir.VectorType(row.llvm.type.pointee, LANES)))
    for i in (1, 2, 3):
        found = where(constant([0, 1, 2, 3] * 4) == i, row[items[i]], found)
    return found


def add_products(total: Any, first: list[Any], second: list[Any]) -> Any:
    """Adds two panels' products to `total`, which may be None, lane by lane."""
    for x, y in zip(first, second, strict=True):
        total = x * y if total is None else fma(x, y, total)
    return total


@staged
def products(sums: Any, panel: Any, table: Any, items: Any) -> Any:
    """Adds the panel's products with each item's to that item's sum. `sums` may be None."""
    rows = (load_panel(table + PANEL * item) for item in items)
    return [add_products(total, panel, row) for total, row in zip(sums or [None] * 4, rows, strict=True)]


@staged
def by_item(sums: Any) -> Any:
    """Adds up each four lanes of each item's sum, into that item's lanes."""

    def merged(a: Any, b: Any, orders: tuple[tuple[int, ...], ...]) -> Any:
        low, high = (shuffle(a, [4 * g + lane for g in QUARTERS for lane in order], b) for order in orders)
        return low + high

    pairs = [merged(*sums[i : i + 2], ((0, 16, 1, 17), (2, 18, 3, 19))) for i in (0, 2)]
    return merged(*pairs, ((0, 1, 16, 17), (2, 3, 18, 19)))


@staged
def by_head(x: Any, head_size: Any) -> Any:
    """Adds up the groups of four lanes that share a head."""

    def wide() -> Any:
        pairs = across(Value.__add__, x, (4,))
        return either(head_size > 32, lambda: across(Value.__add__, pairs, (8,)), lambda: pairs)

    return either(head_size > 16, wide, lambda: x)


def spread(weights: Any, i: int) -> Any:
    """Item i's weights, in all lanes of their heads."""
    return shuffle(weights, [4 * g + i for g in QUARTERS for _ in range(4)])


@staged
def mix(sums: Any, weights: Any, table: Any, items: Any) -> Any:
    """The four items are added up first, which shortens the chain from one call to the next."""
    factors, rows = [spread(weights, i) for i in QUARTERS], [load_panel(table + PANEL * item) for item in items]
    return [total + add_products(None, factors, [row[j] for row in rows]) for j, total in enumerate(sums)]


@staged
def greatest_of_four(x: Any) -> Any:
    return across(maximum, x, (1, 2))


@staged
def total_of_four(x: Any) -> Any:
    return across(Value.__add__, x, (1, 2))


@staged
def resume(memory: Any, first: Any) -> Any:
    """A query's running softmax before the block that starts at item `first`: its sums, peak and total."""
    fresh = [*zero_panel(), splat(LOWEST), splat(0)]
    state = [either(first > 0, lambda j=j: load(memory + LANES * j), lambda x=x: x) for j, x in enumerate(fresh)]  # type: ignore[misc]
    return state[:4], *state[4:]


@staged
def suspend(memory: Any, state: Any) -> None:
    store_panel(memory, [*state[0], *state[1:]])


@staged
def conclude(state: Any) -> Any:
    """The weighted mean of the values, and the weights' total; zeros and 1 if nothing was allowed."""
    total = total_of_four(state[2])
    total = where(total == 0, 1.0, total)
    return scaled(state[0], 1 / total), total


@inlined
def attend(state: Any, query: Any, tables: Any, bits: int, head_size: int, scores: Any) -> Any:
    """Takes the items of `bits` into the running softmax.

    `tables` are the block's keys and values, and `scores` room for 256 floats.
    """
    sums, old_peak, total = state
    peak, left, place = old_peak, bits, scores
    while left:
        items, real, left = next_four(left)
        found = by_head(by_item(products(None, query, tables[0], items)), head_size)
        peak = maximum(peak, found)
        store(place, found)
        place += LANES
    peak = greatest_of_four(peak)
    fade = exp(old_peak - peak)
    sums, total, left, place = scaled(sums, fade), total * fade, bits, scores
    while left:
        items, real, left = next_four(left)
        weights = where(real, exp(load(place) - peak), 0.0)
        sums, total = mix(sums, weights, tables[1], items), total + weights
        place += LANES
    return sums, peak, total
