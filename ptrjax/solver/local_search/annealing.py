"""What the two local searches share: their budget, and their rule for keeping a change."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ptrjax.solver.local_search.loops import inlined, uniform

Map = Callable[..., Iterable[Any]]  # `map`, or that of a pool

ROUNDS_PER_SLICE = 1000  # between slices, Python looks at the clock


class Effort(NamedTuple):
    """How long a search runs: until the deadline if there is one, a reading of `time.monotonic`; else for `rounds`."""

    rounds: int = 0
    deadline: float | None = None
    seed: int = 0
    cancelled: threading.Event | None = None
    report: Callable[[float], None] | None = None  # is given each further share of the search that is done

    def slices(self) -> Iterator[tuple[float, int]]:
        """The share of the budget that is spent, and the rounds to make next. There is at least one slice."""
        started, spent = time.monotonic(), 0.0
        rounds = ROUNDS_PER_SLICE if self.deadline is not None else min(ROUNDS_PER_SLICE, -(-self.rounds // 20))
        for count in itertools.count(1):
            yield spent, rounds
            if self.deadline is None:
                now = count * rounds / self.rounds if self.rounds else 1
            else:
                now = (time.monotonic() - started) / max(self.deadline - started, 1e-9)
            if self.report:
                self.report(min(now, 1) - spent)
            if (spent := now) >= 1 or self.is_cancelled():
                return

    def stages(self, shares: Sequence[float]) -> Iterator["Effort"]:
        """The budget in parts that follow each other. Those for which no time is left are dropped."""
        started = time.monotonic()
        for stage, (share, end) in enumerate(zip(shares, itertools.accumulate(shares), strict=True)):
            deadline = self.deadline and started + (self.deadline - started) * end
            seed = self.seed * len(shares) + stage
            yield Effort(int(self.rounds * share), deadline, seed, self.cancelled, self._reporting(share))
            if self.is_cancelled() or (self.deadline is not None and time.monotonic() > self.deadline):
                return

    def lanes(self, count: int) -> list["Effort"]:
        """The whole budget for each of several searches that run side by side."""
        report = self._reporting(1 / count)
        return [self._replace(seed=self.seed * count + lane, report=report) for lane in range(count)]

    def expected_rounds(self, per_second: float) -> float:
        return self.rounds if self.deadline is None else max(0, self.deadline - time.monotonic()) * per_second

    def is_cancelled(self) -> bool:
        return bool(self.cancelled and self.cancelled.is_set())

    def _reporting(self, share: float) -> Callable[[float], None] | None:
        report = self.report
        return None if report is None else lambda done: report(done * share)


class Cooling(NamedTuple):
    """Temperatures, in the units of the costs."""

    hottest: float
    coldest: float

    def at(self, spent: float) -> float:
        return self.hottest ** (1 - spent) * self.coldest**spent


@inlined
def allowance(random: np.ndarray, temperature: float) -> float:
    """The most that a round may add to the cost and still be kept."""
    return -temperature * np.log(1 - uniform(random))


def is_dwarfed(legs: np.ndarray) -> bool:
    """Whether an answer takes a road so long that it is likely to be a missing one."""
    return bool(legs.max() > 100 * len(legs) * np.median(legs) > 0)


def tolerance(total: float) -> float:
    """Gains below this, in an answer that costs `total`, may be rounding. Following them could go round in circles."""
    return 2e-13 * total
