"""Reads a mask, boolean or packed, 64 items at a time."""

from typing import Any

from ptrjax.kernels.simd.staging import I32, inlined, staged
from ptrjax.kernels.simd.vectors import load, load_first, minimum, present, reinterpret, to_bits


@staged
def _word(mask: Any, index: Any) -> Any:
    return reinterpret(mask, I32.as_pointer())[index]


@inlined
def allowed_bits(mask: Any, packed: int, row: int, items: int, first: int) -> int:
    """Bit i says whether the row allows item `first + i`. No bit beyond the items is set, whatever the mask holds."""
    count = minimum(items - first, 64)
    bits = -1
    if present(mask) and packed:
        index = row * ((items + 31) >> 5) + (first >> 5)
        bits = _word(mask, index) & 0xFFFFFFFF | _word(mask, index + (count > 32)) << 32
    elif present(mask):
        flags = mask + (row * items + first)
        if count < 16:
            return to_bits(load_first(flags, count) != 0)
        bits = 0
        for start in range(0, count, 16):
            start = minimum(start, count - 16)
            bits |= to_bits(load(flags + start) != 0) << start
    return bits & ~(-2 << count - 1)
