"""Times as people write them: 8:30, 5:15 PM, 8h30, 90 min, 9:00-12:00, or a bare number."""

import math
import re
from typing import NamedTuple

from ptrjax.formats.measures import MINUTES, TIME_UNITS
from ptrjax.formats.numerals import is_ambiguous, to_number

DAY = 1440.0
CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_HALF_DAY = re.compile(r"(1[0-2]|0?[1-9])(?:[:.]([0-5]\d)(?::([0-5]\d))?)? ?([ap])\.? ?m?\.?")
_SPOKEN = re.compile(r"(\d{1,2})(?:(?:[.:]([0-5]\d))? ?uhr| ?h ?([0-5]\d))")
_DATED = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2}(?:\d\d)?)(?:[ t]|, |$)(.*)")
_DAYS = re.compile(r"(\d{1,3}) days?,? (.+:.+)")  # as pandas writes a Timedelta
_AMOUNT = re.compile(r"(\d[\d.,]*) ?([a-z]+)\.? ?")
_UNITS = TIME_UNITS | {"min": TIME_UNITS["min"] + "|m"}
_BLANK = re.compile(r"[-\u2013\u2014]*|any( ?time)?|all day|none")
_DASH = re.compile(r" ?[-\u2013\u2014~] ?| (?:to|until|bis) ")
_ONE_SIDED = re.compile(r"(?:(after|from|ab)|before|by|until|bis) (.+)")


class Time(NamedTuple):
    value: float  # minutes, unless it is bare; NaN for a blank
    is_bare: bool = False
    is_clock: bool = False
    date: str = ""


NO_TIME = Time(math.nan)


def _plain(cell: str) -> str:
    return " ".join(cell.lower().split())


def to_time(cell: str, decimal: str = ".") -> Time:
    """Reads a time of day or a duration. Raises a ValueError that says what was expected."""
    text, date = _plain(cell), ""
    if _BLANK.fullmatch(text):
        return NO_TIME
    if match := _DATED.fullmatch(text):
        date, text = match.groups()
    if (minutes := _clock(text)) is not None:
        return Time(minutes, is_clock=True, date=date)
    if date:
        raise ValueError("expected a time of day, without a time zone")
    if (number := _number(text, decimal)) is not None:
        return Time(number, is_bare=True)
    if (minutes := _amount(text, decimal)) is not None:
        return Time(minutes)
    raise ValueError("expected a time such as 8:30 or 15 min")


def _number(text: str, decimal: str) -> float | None:
    number = to_number(text, decimal if is_ambiguous(text) else "," if text.rfind(",") > text.rfind(".") else ".")
    return number if number is not None and number >= 0 else None


def _clock(text: str) -> float | None:
    if match := CLOCK.fullmatch(text):
        return 60 * int(match[1]) + int(match[2]) + float(match[3] or 0) / 60
    if match := _HALF_DAY.fullmatch(text):
        return 60 * (int(match[1]) % 12 + 12 * (match[4] == "p")) + int(match[2] or 0) + int(match[3] or 0) / 60
    if match := _SPOKEN.fullmatch(text):
        return 60.0 * int(match[1]) + int(match[2] or match[3] or 0)
    if (match := _DAYS.fullmatch(text)) and CLOCK.fullmatch(match[2]):
        return DAY * int(match[1]) + (_clock(match[2]) or 0)
    return None


def _amount(text: str, decimal: str) -> float | None:
    """Reads amounts with units, such as 1.5h or 1 h 30 min."""
    parts = list(_AMOUNT.finditer(text[:60]))
    total = 0.0
    for part in parts:
        unit = next((unit for unit, forms in _UNITS.items() if re.fullmatch(forms, part[2])), None)
        if unit is None or (number := _number(part[1], decimal)) is None:
            return None
        total += number * MINUTES[unit]
    return total if parts and "".join(part[0] for part in parts) == text else None


def is_window(cell: str) -> bool:
    """Returns whether a cell has two sides, as 9-17 has."""
    return bool(_DASH.search(_plain(cell))) and not _BLANK.fullmatch(_plain(cell))


def to_window(cell: str, decimal: str = ".") -> tuple[Time, Time]:
    """Reads a cell such as 9:00-12:00, 9-11 AM or before 12:00."""
    text = _plain(cell)[:80].strip("[]()")
    if _BLANK.fullmatch(text):
        return NO_TIME, NO_TIME
    if match := _ONE_SIDED.fullmatch(text):
        text = f"{match[2]}-" if match[1] and not _DASH.search(match[2]) else match[2] if match[1] else f"-{match[2]}"
    for dash in _DASH.finditer(text):  # a date has dashes too
        try:
            return _sides(text[: dash.start()], text[dash.end() :], decimal)
        except ValueError:
            continue
    raise ValueError("expected one window, such as 9:00-12:00")


def _sides(first: str, second: str, decimal: str) -> tuple[Time, Time]:
    """Reads both sides of a window. The first may leave it to the second to say PM, or that they are hours."""
    opens, closes = to_time(first, decimal), to_time(second, decimal)
    if _HALF_DAY.fullmatch(second) and _HALF_DAY.fullmatch(f"{first}am"):
        late, early = to_time(f"{first}pm"), to_time(f"{first}am")
        return late if late.value < closes.value else early, closes
    if opens.is_bare and (closes.is_clock or second.endswith("h")) and (minutes := _clock(f"{first}uhr")) is not None:
        return Time(minutes, is_clock=True), closes
    return opens, closes
