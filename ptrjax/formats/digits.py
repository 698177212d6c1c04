"""Numbers and clock times in as many digits as a reader needs."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

MINUTES_A_DAY = 24 * 60
_MOST_DIGITS = 9


def tidy(value: float) -> float:
    """Drops the error of floating-point sums, so that arcs of one decimal add up to 827.3 and not 827.3000000000001."""
    return float(f"{value:.14g}")


class Scale(NamedTuple):
    """How finely a quantity is shown.

    Attributes:
        digits: the number of decimals. For a clock, 0 shows minutes, 1 seconds, 2 tenths of a second, and so on.
        is_clock: whether values are minutes, shown as 8:05.
    """

    digits: int = 0
    is_clock: bool = False

    def rounded(self, value: float) -> float:
        """Halves go up: to the even side, a whole difference between two values could grow by a step."""
        return math.floor(tidy(value * self._steps) + 0.5) / self._steps

    def rounded_down(self, value: float) -> float:
        return math.floor(tidy(value * self._steps)) / self._steps

    @property
    def _steps(self) -> int:
        return int(6 * 10**self.digits if self.is_clock and self.digits else 10**self.digits)

    def text(self, value: float) -> str:
        """Hours go on past midnight, as in 25:10, so that times keep their order."""
        if not self.is_clock:
            return f"{self.rounded(value):.{self.digits}f}"
        minutes, seconds = divmod(round(60 * self.rounded(value), _MOST_DIGITS), 60)
        text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        return text + (f":{seconds:0{self.digits + 1 + (self.digits > 1)}.{self.digits - 1}f}" if self.digits else "")


class Amount(NamedTuple):
    """A number in a table, which each format writes in its own way."""

    value: float
    scale: Scale

    def __str__(self) -> str:
        return self.scale.text(self.value)


def exact(value: float) -> Amount:
    """A load or a fixed cost, with all its decimals."""
    value = tidy(value)
    return Amount(value, Scale(next((n for n in range(15) if round(value, n) == value), 15)))


def usual_digits(steps: Sequence[float]) -> int:
    """The decimals for sums of these steps: none if they are whole or large, or else two significant digits."""
    mean = sum(steps) / max(1, len(steps))
    if mean >= 100 or not any(step % 1 for step in steps):
        return 0
    return min(_MOST_DIGITS, max(1, 1 - math.floor(math.log10(mean))))


def coarsest(least: Scale, is_faithful: Callable[[Scale], bool]) -> Scale:
    """Adds digits to `least` until no limit that is kept looks broken."""
    scales = [least._replace(digits=digits) for digits in range(least.digits, _MOST_DIGITS + 1)]
    return next(filter(is_faithful, scales), scales[-1])
