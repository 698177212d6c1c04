"""Brings all the times of a day to one unit.

If no time has a unit, they are left as they are. Otherwise all become minutes. A bare number then counts as minutes
only where no other unit is likely; if one is, the reader asks.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Literal, Self

import numpy as np

from ptrjax.formats.clocks import DAY, Time
from ptrjax.formats.measures import MINUTES
from ptrjax.formats.options import Question
from ptrjax.formats.text import assumed

Kind = Literal["hours", "service", "shift", "travel"]


@dataclasses.dataclass(frozen=True, eq=False)
class Times:
    """Times of one kind, before it is known what their bare numbers mean.

    Attributes:
        kind: what they are. "hours" are windows, [N, 2].
        source: where they come from, for messages.
        values: minutes, except where they are bare; NaN for a blank.
        is_bare: which have no unit.
        is_clock: whether any is a time of day.
        dates: the dates that came with them.
    """

    kind: Kind
    source: str
    values: np.ndarray
    is_bare: np.ndarray
    is_clock: bool = False
    dates: frozenset[str] = frozenset()

    @classmethod
    def of(cls, kind: Kind, source: str, times: Sequence[Time]) -> Self:
        """Collects single times. For "hours", those of opening and closing alternate."""
        shape = (-1, 2) if kind == "hours" else (-1,)
        values, is_bare = (np.array([time[field] for time in times]).reshape(shape) for field in (0, 1))
        is_clock = kind == "hours" and any(time.is_clock for time in times)
        return cls(kind, source, values, is_bare, is_clock, frozenset(time.date for time in times) - {""})

    @property
    def bare(self) -> np.ndarray:
        """The bare numbers whose unit matters."""
        return self.values[self.is_bare & (self.values > 0) & (self.values < np.inf)]

    @property
    def has_unit(self) -> bool:
        return bool((~self.is_bare & ~np.isnan(self.values)).any())

    def scaled(self, factor: float, blank: float | tuple[float, float] = np.nan) -> np.ndarray:
        """Returns the values, with the bare ones multiplied by `factor`."""
        return np.where(np.isnan(self.values), blank, np.where(self.is_bare, self.values * factor, self.values))


def with_unit(time: Time, unit: str) -> Time:
    """Applies a heading's unit to a bare number."""
    return Time(time.value * MINUTES[unit], is_clock=unit == "h") if time.is_bare and unit else time


def check_decimal_hours(hours: np.ndarray, source: str) -> None:
    """Asks about times of day such as 8.30, which many write for 8:30."""
    if len(odd := hours[np.isin((hours % 1).round(6), (0.15, 0.3, 0.45))]):
        raise Question(f"{odd[0]:.2f} in {source} may be a clock time or decimal hours", "Write it as in 8:30")


def _check_day_fractions(bare: np.ndarray, source: str) -> None:
    """Asks about 0.333333 for 8:00, which is how a spreadsheet's time comes out once it has lost its format."""
    are_minutes = bare.max() <= 2 and np.allclose(bare * DAY, (bare * DAY).round(), rtol=0, atol=1e-3)
    if are_minutes and len(odd := bare[~np.isclose(bare, bare.round(4), rtol=0, atol=1e-7)]):
        raise Question(
            f"{odd[0]:g} in {source} may be a fraction of a day",
            "Format such cells as times, or write them as in 8:00; or give --time-unit if they are not",
        )


def bare_factor(times: Sequence[Times], unit: str | None, is_minutes: bool, doubt: Callable[[Times], bool]) -> float:
    """Returns what to multiply bare numbers by.

    Args:
        times: all of the problem's.
        unit: the option `time_unit`.
        is_minutes: whether anything has a unit, so that all times become minutes.
        doubt: says whether the bare numbers of some times may be other than minutes.
    """
    if len(dates := sorted({date for each in times for date in each.dates})) > 1:
        raise ValueError(
            f"a plan covers one date, but there are hours on {dates[0]} and on {dates[1]}. Plan each by itself; "
            "or leave out the dates, and write 2:00 of the next day as 26:00"
        )
    unsaid = [each for each in times if each.bare.size]
    if unit and not unsaid:
        raise ValueError("--time-unit does not apply, since no time is a bare number")
    for each in unsaid:
        if unit == "h" and each.kind == "hours":
            check_decimal_hours(each.bare, each.source)
        if not unit and each.kind == "hours":
            _check_day_fractions(each.bare, each.source)
    if unit or not is_minutes:
        return MINUTES[unit or "min"]
    for each in filter(doubt, unsaid):
        others = " and ".join(other.source for other in unsaid if other is not each)
        raise Question(
            f"{each.bare.max():g} in {each.source} has no unit, and may not be minutes",
            "Write the unit, as in 8h, 8:00, a heading that ends in (min) or --matrix seconds=FILE; or give "
            "--time-unit h, min or s" + (f", which then also applies to {others}" if others else ""),
        )
    if unsaid:
        assumed(f"minutes in {' and '.join(each.source for each in unsaid)}")
    return 1.0


def may_not_be_minutes(times: Times) -> bool:
    """Judges bare numbers by their size alone."""
    bare = times.bare
    if times.kind == "hours":
        is_military = bare.min() >= 100 and np.isin(bare % 100, (0, 15, 30, 45, 59)).all()  # 830 for 8:30
        return not 48 < bare.max() <= 2 * DAY or bool(is_military) or times.is_clock
    if times.kind == "shift":
        return not 24 < bare.min() <= bare.max() <= DAY
    return bool(bare.max() <= 3 or np.median(bare) >= 120)
