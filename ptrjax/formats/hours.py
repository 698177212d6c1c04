"""Reads a table's columns of times: windows, service times and shifts."""

import math
import re
from collections.abc import Callable

import numpy as np

from ptrjax.formats.clocks import DAY, NO_TIME, Time, to_time, to_window
from ptrjax.formats.columns import Nodes
from ptrjax.formats.measures import time_unit
from ptrjax.formats.options import Question
from ptrjax.formats.times import Kind, Times, check_decimal_hours, with_unit

_LONGEST_SERVICE = 300  # minutes; beyond it, 10:00 more likely means ten minutes
_MORNING = 7 * 60
_HALF_DAY_UNSAID = re.compile(r"(?!.*(\d ?[ap]|uhr))\D*[1-6]:\d\d.*", re.IGNORECASE)  # 1:00, but not 01:00 or 1:00 AM


def _parsed[T](nodes: Nodes, role: str, parse: Callable[[str], T], hint: str) -> list[T]:
    (index,) = nodes.roles[role]
    known: dict[str, T] = {}
    for row, cell in zip(nodes.rows, nodes.column(index), strict=True):
        try:
            known[cell] = known[cell] if cell in known else parse(cell)
        except Question:
            raise
        except ValueError as error:
            heading = nodes.heading(index)
            raise ValueError(
                f"line {row.line}, column {heading!r}: {error}, found {cell[:40]!r}{hint.format(heading)}"
            ) from None
    return [known[cell] for cell in nodes.column(index)]


def _source(nodes: Nodes, *roles: str) -> str:
    return " and ".join(repr(nodes.heading(nodes.roles[role][0])) for role in roles if role in nodes.roles)


def _unit(nodes: Nodes, role: str) -> str:
    return time_unit(nodes.heading(nodes.roles[role][0]))


def read_durations(nodes: Nodes, role: str, kind: Kind, decimal: str, hint: str = "") -> Times | None:
    """Reads the column of this role, if there is one. `hint` ends an error, with the heading in its braces."""
    if role not in nodes.roles:
        return None
    unit = _unit(nodes, role)

    def parse(cell: str) -> Time:
        time = to_time(cell, decimal)
        if time.date or (time.is_clock and cell.lower().endswith(("m", "m."))):
            raise ValueError("expected a length of time, such as 15 min")
        if kind == "service" and time.is_clock and time.value >= _LONGEST_SERVICE and "h" not in cell:
            raise ValueError("expected hours and minutes as in 0:10, or a unit as in 10 min or 6h")
        return with_unit(time, unit)

    return Times.of(kind, _source(nodes, role), _parsed(nodes, role, parse, hint))


def read_hours(nodes: Nodes, decimal: str, hint: str = "") -> Times | None:
    """Reads windows, from one column or from those of opening and closing."""
    if not (source := _source(nodes, "window", "opens", "closes")):
        return None

    def in_unit(time: Time, unit: str) -> Time:
        if unit == "h" and time.is_bare:
            if time.value > 48:  # "opening hours" need not be counted in hours
                return time
            check_decimal_hours(np.array([time.value]), source)
        return with_unit(time, unit)

    def side(role: str) -> list[Time]:
        if role not in nodes.roles:
            return [NO_TIME] * len(nodes.rows)
        unit = _unit(nodes, role)
        return _parsed(nodes, role, lambda cell: in_unit(to_time(cell, decimal), unit), hint)

    def both(cell: str) -> tuple[Time, Time]:
        opens, closes = (in_unit(time, _unit(nodes, "window")) for time in to_window(cell, decimal))
        return opens, closes

    if "window" not in nodes.roles:
        windows = list(zip(side("opens"), side("closes"), strict=True))
    elif "opens" in nodes.roles or "closes" in nodes.roles:
        raise ValueError(
            f"the hours are given twice, in {source}{hint.format(nodes.heading(nodes.roles['window'][0]))}"
        )
    else:
        windows = _parsed(nodes, "window", both, hint)
    times = [time for row, window in zip(nodes.rows, windows, strict=True) for time in _in_order(*window, row.line)]
    _check_night(nodes, times)
    return Times.of("hours", source, times)


def _check_night(nodes: Nodes, times: list[Time]) -> None:
    """Asks about hours such as 1:00-3:00 among those of the daytime, since they may mean the afternoon."""
    pairs = list(zip(times[::2], times[1::2], strict=True))
    if not any((opens if opens.is_clock else closes).value >= _MORNING for opens, closes in pairs):
        return
    for row, (opens, closes), *cells in zip(
        nodes.rows, pairs, *map(nodes.cells, ("window", "opens", "closes")), strict=True
    ):
        is_night = closes.value < _MORNING or (opens.value < 5 * 60 and not closes.value > 9 * 60)
        if is_night and _HALF_DAY_UNSAID.fullmatch(text := "-".join(filter(None, cells))):
            raise Question(
                f"line {row.line}: {text[:40]!r} may be at night or in the afternoon",
                "Write 1 PM as 13:00, and 1 AM as 01:00",
            )


def _in_order(opens: Time, closes: Time, line: int) -> tuple[Time, Time]:
    if closes.is_clock and closes.value == 0 and opens.value != 0:  # until midnight
        closes = closes._replace(value=DAY, date=opens.date)
    is_comparable = opens.is_bare == closes.is_bare and opens.date == closes.date
    if math.isinf(opens.value) or (is_comparable and closes.value < opens.value):
        hint = ". Write 5 PM as 17:00, and 2:00 of the next day as 26:00" if closes.is_clock else ""
        raise ValueError(f"line {line}: its hours end before they begin{hint}")
    return opens, closes
