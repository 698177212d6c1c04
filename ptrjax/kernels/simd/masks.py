"""Reads a mask, boolean or packed, 64 items at a time."""

import functools
import operator
from typing import Any

from ptrjax.kernels.simd.staging import I32, I64, LANES, Value, convert, either, staged
from ptrjax.kernels.simd.vectors import load, load_first, minimum, present, reinterpret, to_bits


@staged
def allowed_bits(mask: Any, packed: Any, row: Any, items: Any, first: Any) -> Any:
    """Bit i says whether the row allows item `first + i`. No bit beyond the items is set, whatever the mask holds."""
    count, ones = minimum(items - first, 64), Value(I64(-1))

    def of_words() -> Any:
        words = reinterpret(mask, I32.as_pointer()) + (row * ((items + 31) >> 5) + (first >> 5))
        low, high = (Value(convert(words[i], I64)) for i in (0, count > 32))
        return low & 0xFFFFFFFF | high << 32

    def of_flags() -> Any:
        flags = mask + (row * items + first)

        def many() -> Any:
            starts = [minimum(count - LANES, start) for start in range(0, 64, LANES)]
            return functools.reduce(operator.or_, (to_bits(load(flags + x) != 0) << x for x in starts))

        return either(count < LANES, lambda: to_bits(load_first(flags, count) != 0), many)

    return either(present(mask), lambda: either(packed != 0, of_words, of_flags), lambda: ones) & ones >> 64 - count
