"""The loops of the gather on a CPU."""

from typing import Any

from ptrjax.kernels.gather.cpu import Arguments
from ptrjax.kernels.simd.staging import LANES
from ptrjax.kernels.simd.vectors import add_first, clear, load_first, maximum, minimum, store_first


def forward(a: Arguments, task: int, scratch: Any) -> None:
    for row in range(task * a.steps, (task + 1) * a.steps):
        item = minimum(a.index[row], a.items - 1)
        source, target = a.table + (task * a.items + maximum(item, 0)) * a.width, a.rows + row * a.width
        for at in range(0, a.width, LANES):
            store_first(target + at, a.width - at, load_first(source + at, a.width - at if item >= 0 else 0))


def backward(a: Arguments, task: int, scratch: Any) -> None:
    size = a.items * a.width
    clear(a.table + task * size, size)
    for row in range(task * a.steps, (task + 1) * a.steps):
        item = minimum(a.index[row], a.items - 1)
        source, target = a.rows + row * a.width, a.table + (task * size + item * a.width)
        for at in range(0, a.width if item >= 0 else 0, LANES):
            add_first(target + at, a.width - at, load_first(source + at, a.width - at), True)
