"""The loops of attention on a CPU. The backward pass recomputes the weights from each query's log-total."""

from typing import Any

from ptrjax.kernels.attention import panels
from ptrjax.kernels.attention.cpu import BLOCK, CHUNK, PANEL, STATE, Arguments
from ptrjax.kernels.simd.functions import exp, log
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.staging import LANES, inlined, staged
from ptrjax.kernels.simd.vectors import fma, load, load_first, minimum, present, shuffle, splat, store, where


@staged
def _at(pointer: Any, offset: Any) -> Any:
    """A null pointer stays one."""
    return pointer + where(present(pointer), offset, 0)


@inlined
def _share(a: Arguments, task: int) -> Any:
    """The task's example, first column, range of rows among all queries, offset of its log-totals, and slopes."""
    count = (a.width + PANEL - 1) // PANEL
    example, panel, split = task // a.splits // count, task // a.splits % count, task % a.splits
    start, end = example * a.count + a.count * split // a.splits, example * a.count + a.count * (split + 1) // a.splits
    slopes = load(a.slopes + LANES * panel) if present(a.slopes) else splat(0)
    return example, panel * PANEL, start, end, 4 * (task // a.splits - example) * a.count, slopes


@inlined
def _fetch(a: Arguments, example: int, column: int, first: int, keys: Any, values: Any) -> None:
    for item in range(minimum(BLOCK, a.items - first)):
        at = (example * a.items + first + item) * a.width + column
        panels.store_panel(keys + PANEL * item, panels.read_row(a.keys + at, a.width - column))
        panels.store_panel(values + PANEL * item, panels.read_row(a.values + at, a.width - column))


@staged
def _one_of_four(x: Any) -> Any:
    return shuffle(x, range(0, LANES, 4))


@staged
def _four_of_one(x: Any) -> Any:
    return shuffle(x, [lane // 4 for lane in range(LANES)])


def forward(a: Arguments, task: int, scratch: Any) -> None:
    example, column, start, end, totals, slopes = _share(a, task)
    keys, values, states, scores = (
        scratch,
        scratch + BLOCK * PANEL,
        scratch + 2 * BLOCK * (PANEL + 2),
        scratch + 2 * BLOCK * PANEL,
    )
    for chunk in range(start, end, CHUNK):
        for first in range(0, a.items, BLOCK):
            if chunk == start or a.items > BLOCK:
                _fetch(a, example, column, first, keys, values)
            for row in range(chunk, minimum(chunk + CHUNK, end)):
                at, memory = row * a.width + column, states + (row - chunk) * STATE
                query, bits = (
                    panels.read_row(a.queries + at, a.width - column),
                    allowed_bits(a.mask, a.packed, row, a.items, first),
                )
                bias = _at(a.distances, row * a.items + first), slopes
                state = panels.attend(
                    panels.resume(memory, first), query, (keys, values), bits, a.head_size, bias, scores
                )
                if first + BLOCK < a.items:
                    panels.suspend(memory, state)
                    continue
                mean, total = panels.conclude(state)
                panels.write_row(a.out + at, a.width - column, mean)
                if present(a.log_totals):
                    store(a.log_totals + (totals + 4 * row), _one_of_four(state[1] + log(total)))


@staged
def _dot(a: Any, b: Any, head_size: Any) -> Any:
    products = fma(a[0], b[0], a[1] * b[1]) + fma(a[2], b[2], a[3] * b[3])
    return panels.by_head(panels.total_of_four(products), head_size)


@staged
def _scatter(table: Any, items: Any, weights: Any, panel: Any) -> None:
    """Adds the panel, times each item's weights, to that item's row."""
    for i, item in enumerate(items):
        sums = zip(panel, panels.load_panel(table + PANEL * item), strict=True)
        panels.store_panel(table + PANEL * item, [fma(panels.spread(weights, i), x, y) for x, y in sums])


def backward(a: Arguments, task: int, scratch: Any) -> None:
    example, column, start, end, totals, slopes = _share(a, task)
    size, left_of_row, kept = BLOCK * PANEL, a.width - column, scratch + 4 * BLOCK * PANEL
    keys, values, d_keys, d_values = scratch, scratch + size, scratch + 2 * size, scratch + 3 * size
    for first in range(0, a.items, BLOCK):
        count = minimum(BLOCK, a.items - first)
        _fetch(a, example, column, first, keys, values)
        for item in range(count):
            panels.store_panel(d_keys + PANEL * item, panels.zero_panel())
            panels.store_panel(d_values + PANEL * item, panels.zero_panel())
        for row in range(start, end):
            at, bits = row * a.width + column, allowed_bits(a.mask, a.packed, row, a.items, first)
            d_query = panels.read_row(a.d_queries + at, left_of_row) if first else panels.zero_panel()
            if bits:
                query, d_out = panels.read_row(a.queries + at, left_of_row), panels.read_row(a.d_out + at, left_of_row)
                mean = _dot(d_out, panels.read_row(a.out + at, left_of_row), a.head_size)
                log_total = _four_of_one(load_first(a.log_totals + (totals + 4 * row), 4))
                distances, left, place = _at(a.distances, row * a.items + first), bits, kept
                while left:
                    items, real, left = panels.next_four(left)
                    scores = panels.scores_of(query, keys, items, a.head_size, (distances, slopes))
                    weights = where(real, exp(scores - log_total), 0.0)
                    store(place, weights)
                    store(place + LANES, weights * (panels.products(d_out, values, items, a.head_size) - mean))
                    place += 2 * LANES
                left, place = bits, kept
                while left:
                    items, real, left = panels.next_four(left)
                    d_query = panels.mix(d_query, load(place + LANES), keys, items)
                    _scatter(d_keys, items, load(place + LANES), query)
                    _scatter(d_values, items, load(place), d_out)
                    place += 2 * LANES
            panels.write_row(a.d_queries + at, left_of_row, d_query)
        for item in range(count):
            at = ((example * a.splits + task % a.splits) * a.items + first + item) * a.width + column
            panels.write_row(a.d_keys + at, left_of_row, panels.load_panel(d_keys + PANEL * item))
            panels.write_row(a.d_values + at, left_of_row, panels.load_panel(d_values + PANEL * item))
