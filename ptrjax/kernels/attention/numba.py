"""The loops of attention on a CPU. The backward pass recomputes the weights."""

from typing import Any

from ptrjax.kernels.attention import cpu_tiles, panels, quads
from ptrjax.kernels.attention.cpu import BLOCK, PANEL, Arguments
from ptrjax.kernels.simd.staging import LANES, fold, staged
from ptrjax.kernels.simd.vectors import clear, load, minimum, present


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


@staged
def _share(a: Any, task: Any) -> Any:
    """The task's example, its copy of the items' gradients, its share of the heads, and its range of rows."""
    copy, example = task // a.head_splits, task // (a.head_splits * a.splits)
    return example, copy, task - copy * a.head_splits, a.steps * copy // a.splits, a.steps * (copy + 1) // a.splits


def attention(a: Arguments, task: int, scratch: Any) -> None:
    example, copy, panel, start, end = _share(a, task)
    column, size = panel * PANEL, a.items * PANEL
    slopes = load(a.slopes + panel * LANES)
    asked, weights, keys = scratch, scratch + 4 * PANEL, scratch + (4 * PANEL + 2 * a.items * LANES)
    tables = keys, keys + size, keys + 2 * size, keys + 3 * size
    room = keys + (4 if present(a.d_out) else 2) * size
    _fetch(a.keys, a, example, column, keys)
    _fetch(a.values, a, example, column, tables[1])
    clear(tables[2], 2 * size if present(a.d_out) else 0)
    for row in range(start, end, 4):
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
        _write(a.d_queries if present(a.d_out) else a.out, a, rows, column, found)
    if present(a.d_out):
        _put_back(a.d_keys, a, copy, column, tables[2])
        _put_back(a.d_values, a, copy, column, tables[3])


def in_tiles(a: Arguments, task: int, scratch: Any) -> None:
    example, copy, share, start, end = _share(a, task)
    size = BLOCK * BLOCK
    heads, memory = a.width // a.head_size, scratch + 3 * size
    for row in range(start, end, BLOCK):
        for first in range(0, a.items, BLOCK):
            rows, items = minimum(BLOCK, end - row), minimum(BLOCK, a.items - first)
            tile = cpu_tiles.Tile(example, row, rows, first, items, scratch, scratch + size, scratch + 2 * size)
            cpu_tiles.find_biases(a, tile)
            for head in range(heads * share // a.head_splits, heads * (share + 1) // a.head_splits):
                if first == 0:
                    cpu_tiles.begin(a, tile, head, memory)
                if present(a.d_out):
                    cpu_tiles.pull_back(a, tile, head, memory, copy, row > start)
                else:
                    cpu_tiles.attend(a, tile, head, memory)
