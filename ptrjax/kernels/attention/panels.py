"""How the CPU kernels hold a row of heads in vectors.

A panel is 64 floats of a row, in four vectors. It is held interleaved: lanes 4g to 4g + 3 of every vector belong to
floats 16g to 16g + 15. So four multiply-adds give a query's products with one key for all of the panel's heads, and
four such products, of four items or of four queries, share a vector, in which lane 4g + i belongs to the i-th.
"""

from typing import Any

from llvmlite import ir

from ptrjax.kernels.simd.staging import LANES, Value, convert, either, staged
from ptrjax.kernels.simd.vectors import (
    across,
    constant,
    fma,
    load,
    load_first,
    shuffle,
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
def by_item(sums: Any) -> Any:
    """Adds up each four lanes of each item's sum, into that item's lanes."""

    def merged(a: Any, b: Any, orders: tuple[tuple[int, ...], ...]) -> Any:
        low, high = (shuffle(a, [4 * g + lane for g in QUARTERS for lane in order], b) for order in orders)
        return low + high

    pairs = [merged(sums[i], sums[i + 1], ((0, 16, 1, 17), (2, 18, 3, 19))) for i in (0, 2)]
    return merged(pairs[0], pairs[1], ((0, 1, 16, 17), (2, 3, 18, 19)))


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


def by_quarter(parts: list[Any]) -> Any:
    """Adds up the quarters of four vectors. Quarter k of the result comes from the k-th."""
    orders = [[8 * (lane // 4) + lane % 4 + odd for lane in range(LANES)] for odd in (0, 4)]
    for _ in range(2):
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(x, orders[0], y) + shuffle(x, orders[1], y) for x, y in pairs]
    return parts[0]
