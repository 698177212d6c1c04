"""The loops of attention on a CPU. The backward pass recomputes the weights."""

from typing import Any

from ptrjax.kernels.attention import panels, quads
from ptrjax.kernels.attention.cpu import PANEL, Arguments
from ptrjax.kernels.simd.staging import LANES, fold, staged
from ptrjax.kernels.simd.vectors import clear, load_first, present, where


@staged
def _read(source: Any, a: Any, rows: Any, column: Any) -> Any:
    return [x for row in rows for x in panels.read_row(source + (row * a.width + column), a.width - column)]


@staged
def _write(target: Any, a: Any, rows: Any, column: Any, quad: Any) -> None:
    """The last row first, so that a real one overwrites its repeats."""
    for i in (3, 2, 1, 0):
        panels.write_row(target + (rows[i] * a.width + column), a.width - column, quad[4 * i : 4 * i + 4])


@staged
def _fetch(source: Any, a: Any, example: Any, column: Any, table: Any) -> None:
    def copy(item: Any, _: Any) -> None:
        panels.store_panel(table + PANEL * item, _read(source, a, [example * a.items + item], column))

    fold(a.items, copy)


@staged
def _put_back(target: Any, a: Any, share: Any, column: Any, table: Any) -> None:
    def copy(item: Any, _: Any) -> None:
        row = target + ((share * a.items + item) * a.width + column)
        panels.write_row(row, a.width - column, panels.load_panel(table + PANEL * item))

    fold(a.items, copy)


@staged
def _list(a: Any, rows: Any, real: Any, room: Any) -> Any:
    distances = [(a.distances + row * a.items, present(a.distances)) for row in rows]
    return quads.list_items(a.mask, a.packed, rows, real, a.items, distances, room)


def attention(a: Arguments, task: int, scratch: Any) -> None:
    count, split = (a.width + PANEL - 1) // PANEL, task % a.splits
    example, column, size = task // a.splits // count, task // a.splits % count * PANEL, a.items * PANEL
    slopes = load_first(a.slopes + column // 4, where(present(a.slopes), LANES, 0))
    asked, weights, keys = scratch, scratch + 4 * PANEL, scratch + (4 * PANEL + 2 * a.items * LANES)
    tables = keys, keys + size, keys + 2 * size, keys + 3 * size
    room = keys + (4 if present(a.d_out) else 2) * size
    _fetch(a.keys, a, example, column, keys)
    _fetch(a.values, a, example, column, tables[1])
    clear(tables[2], 2 * size if present(a.d_out) else 0)
    end = example * a.steps + a.steps * (split + 1) // a.splits
    for row in range(example * a.steps + a.steps * split // a.splits, end, 4):
        rows, real = quads.rows_from(row, end)
        listed, queries = _list(a, rows, real, room), _read(a.queries, a, rows, column)
        panels.store_panel(asked, queries)
        inverse = quads.weigh(queries, keys, listed, a.head_size, slopes, weights)
        if present(a.d_out):
            found = quads.pull_back(
                _read(a.d_out, a, rows, column), asked, tables, listed, a.head_size, weights, inverse
            )
        else:
            found = quads.attend(tables[1], listed, weights, inverse)
        _write(a.out, a, rows, column, found)
    if present(a.d_out):
        _put_back(a.d_keys, a, example * a.splits + split, column, tables[2])
        _put_back(a.d_values, a, example * a.splits + split, column, tables[3])
