"""Numbers as people write them: with a decimal point or comma, and perhaps with their thousands set apart."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

LARGEST = 1e11  # the limit of coordinates and costs; beyond it, a sum of rounded distances would not be exact
_GAPS = " '\u2019\u00a0\u2009\u202f"
_OTHER_MARK = {".": ",", ",": "."}


def _grammar(decimal: str) -> re.Pattern[str]:
    gap = f"[{_OTHER_MARK[decimal]}{_GAPS}]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"  # the last is India's 12,34,567
    digits = rf"({whole})([{decimal}]\d+)?|[{decimal}]\d+" + (r"|\d+\." if decimal == "." else "")
    return re.compile(rf"[-+\u2212]?(({digits})(e[-+\u2212]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


_GRAMMARS = {decimal: _grammar(decimal) for decimal in _OTHER_MARK}
_TO_PLAIN = {
    decimal: str.maketrans({decimal: ".", "\u2212": "-", **dict.fromkeys(other + _GAPS)})
    for decimal, other in _OTHER_MARK.items()
}


def is_number(cell: str) -> bool:
    """Returns whether a cell is a number under either decimal mark."""
    return any(grammar.fullmatch(cell) for grammar in _GRAMMARS.values())


def to_number(cell: str, decimal: str) -> float | None:
    return float(cell.translate(_TO_PLAIN[decimal])) if _GRAMMARS[decimal].fullmatch(cell) else None


def to_numbers(cells: Sequence[str], decimal: str) -> np.ndarray | None:
    """Converts cells, or returns None if one is not a number. Plain numbers take a fast path through NumPy."""
    joined = "\0".join(cells)
    if not any(odd in f"{joined}\0" for odd in (_OTHER_MARK[decimal], "_", ",\0")):
        with contextlib.suppress(ValueError):
            return np.array(joined.replace(",", ".").split("\0") if "," in joined else cells, np.float64)
    values = [to_number(cell, decimal) for cell in cells]
    return None if None in values else np.array(values)


def as_written(numbers: Any) -> np.ndarray:
    """Converts numbers to float64, taking a narrower float as the decimal that it prints as.

    A plain cast would turn a float32's 0.1 into 0.10000000149, and ten such demands would exceed a capacity of 1.
    """
    if isinstance(numbers, list | tuple):
        return np.array(list(map(as_written, numbers)), np.float64)
    array = np.asarray(numbers)
    return (array.astype(str) if array.dtype in (np.float16, np.float32) else array).astype(np.float64)


def is_ambiguous(cell: str) -> bool:
    """Returns whether a cell's value depends on the decimal mark: 1.200 may be 1.2 or 1200."""
    return bool(re.fullmatch(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?", cell))


def is_zero(cell: str) -> bool:
    """Returns whether a cell has no digit but 0, so a blank or a dash counts as zero too."""
    return not re.search("[1-9]", cell)


def whole_numbers(cells: Sequence[str]) -> list[int] | None:
    matches = [re.fullmatch(r"(\d{1,18})([.,]00?)?", cell) for cell in cells]
    return [int(match[1]) for match in matches if match] if all(matches) else None


def counts(cells: Sequence[str], bases: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(whole_numbers(cells) == list(range(base, base + len(cells))) for base in bases)
