"""A day's lengths and times as the whole numbers that PyVRP takes.

What a route uses rounds up and its limits round down, so a plan that holds in these numbers holds in the user's.
Numbers with few decimals are not rounded at all, so a plan may meet a limit exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

UNLIMITED = np.iinfo(np.int64).max
_NOISE = 1e-14  # of a float product such as 0.7 * 10, relative to its size


class Ruler(NamedTuple):
    """Converts one quantity. Amounts above `top` are all alike to it, and above any limit that it keeps."""

    scale: float
    top: float

    @classmethod
    def up_to(cls, top: float, ticks: float, factor: int = 1) -> "Ruler":
        """The finest whose scale is `factor` times a power of ten, and that gives `top` at most this many ticks."""
        top = top or 1.0
        return cls(factor * 10.0 ** math.floor(math.log10(ticks / factor / max(top, 1e-200))), top)

    def up(self, amounts: Any) -> Any:
        return np.ceil(np.minimum(amounts, 2 * self.top) * (self.scale * (1 - _NOISE))).astype(np.int64)

    def down(self, limits: Any) -> Any:
        """A limit above `top` is taken as none."""
        whole = np.floor(np.minimum(limits, self.top) * (self.scale * (1 + _NOISE))).astype(np.int64)
        return np.where(np.greater(limits, self.top), UNLIMITED, whole)


def binding(limits: Any, most: float) -> float:
    """The largest of the limits that a route could exceed, if it uses at most `most`; or 0 if there is none."""
    limits = np.asarray(limits, float)
    return float(limits.max(initial=0, where=limits < most * (1 + 1e-9)))


def shortest_ways(costs: np.ndarray, sources: list[int]) -> np.ndarray:
    """Dijkstra's least cost from any of the sources to each row. Road matrices need not hold the shortest ways."""
    least, pending = costs[sources].min(0), np.ones(len(costs), bool)
    for _ in costs:
        row = np.where(pending, least, np.inf).argmin()
        pending[row] = False
        np.minimum(least, least[row] + costs[row], out=least)
    return least
