"""Checks that padded examples agree with the lengths that they state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_FEWEST = 5  # examples that must agree before they show a convention


class Cut(NamedTuple):
    """An example whose `lengths` or `mask` cuts some rows off its items."""

    number: int
    real: np.ndarray
    padding: np.ndarray
    output: np.ndarray


def check_padding(cuts: Sequence[Cut]) -> None:
    """Raises a ValueError if the lengths or masks seem to be off.

    Padding may hold anything. But if it is one value throughout, the real items must end just where that value begins.
    """
    if len(cuts) < _FEWEST:
        return
    filler = _only_value([np.concatenate([x.real, x.padding])[: len(x.padding)] for x in cuts])
    if filler is not None and _only_value([x.padding for x in cuts]) is None:
        raise ValueError(
            f"the items are padded in front with {filler:g}, as in example {cuts[0].number}, but lengths and masks "
            "count from the start. Put the real items first, and count `output` from there"
        )
    # Under a length that is one short, the last row is still padding if two or more are cut off.
    last_rows = [x.padding[-1] for x in cuts if len(x.padding) > 1] or [x.padding[-1] for x in cuts]
    if len(last_rows) < _FEWEST or (filler := _only_value(last_rows)) is None:
        return
    if cut := next((x for x in cuts if not _is_all(x.padding, filler)), None):
        raise ValueError(
            f"example {cut.number}: its length, {len(cut.real)}, cuts off items that are not {filler:g} as the "
            "padding is. Correct its `lengths` or `mask`, or remove those items"
        )
    is_named = any(len(x.real) - 1 in x.output for x in cuts)  # then it is an item such as "end", and no padding
    if not is_named and all(_is_all(x.real[-1], filler) for x in cuts):
        raise ValueError(
            f"every length counts a row of padding ({filler:g}) as an item, as in example {cuts[0].number}. Correct "
            "the `lengths` or `mask`, or pad with another value"
        )


def _only_value(arrays: Sequence[np.ndarray]) -> float | None:
    first = float(next(iter(arrays[0].flat), 0))
    return first if all(_is_all(x, first) for x in arrays) else None


def _is_all(array: np.ndarray, value: float) -> bool:
    return bool((np.isnan(array) if np.isnan(value) else array == value).all())
