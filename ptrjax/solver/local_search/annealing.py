"""What the two local searches share: their budget, their rule for keeping a change, and their neighbour lists."""

import itertools
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptrjax.devices.compiling import compiled

ROUNDS_PER_SLICE = 250  # between slices, Python looks at the clock


class Effort(NamedTuple):
    """How long a search runs: until the deadline if there is one, a reading of `time.monotonic`; else for `rounds`."""

    rounds: int = 0
    deadline: float | None = None
    seed: int = 0
    cancelled: threading.Event | None = None

    def slices(self, hottest: float, coldest: float, unit: float) -> Iterator[tuple[float, int]]:
        """A temperature, falling from `hottest` to `coldest` times `unit`, and a seed for each slice; at least one."""
        started, random = time.monotonic(), np.random.default_rng(self.seed)
        for done in itertools.count(0, ROUNDS_PER_SLICE):
            if self.deadline is None:
                progress = done / max(self.rounds, 1)
            else:
                progress = (time.monotonic() - started) / max(self.deadline - started, 1e-9)
            if (done and progress >= 1) or (self.cancelled and self.cancelled.is_set()):
                return
            yield unit * hottest * (coldest / hottest) ** min(progress, 1), int(random.integers(2**31))


@compiled
def settle(
    tried: np.ndarray,
    kept: np.ndarray,
    best: np.ndarray,
    change: float,
    excess: float,
    temperature: float,
    least: float,
) -> float:
    """Keeps a round's `change`, or takes it back. `excess`, returned anew, is what `kept` costs more than `best`."""
    if change > -temperature * np.log(1 - np.random.random()):
        _copy(kept, tried)
        return excess
    _copy(tried, kept)
    if excess + change >= -least:
        return excess + change
    _copy(tried, best)
    return 0.0


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """A slice assignment takes Numba seconds to compile."""
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


def nearest(costs: np.ndarray, count: int) -> np.ndarray:
    """[N, count]: each row's cheapest columns but its own, the cheapest first."""
    others = costs.copy()
    np.fill_diagonal(others, np.inf)
    count = min(count, len(costs) - 1)
    near = others.argpartition(count - 1, axis=1)[:, :count]
    return np.take_along_axis(near, np.take_along_axis(others, near, 1).argsort(1, kind="stable"), 1)


def is_dwarfed(legs: np.ndarray) -> bool:
    """Whether an answer takes a road so long that it is likely to be a missing one."""
    return bool(legs.max() > 100 * len(legs) * np.median(legs) > 0)


def tolerance(costs: np.ndarray) -> float:
    """Gains below this may be rounding, and following them could go round in circles."""
    return 1e-13 * float(np.abs(costs).max())
