"""The costs that a search reads: a matrix, or points and their rule, which need no memory for pairs."""

from typing import Any, NamedTuple

import numpy as np

from ptrjax.formats.distances import METRICS, ON_GLOBE, distance, prepared
from ptrjax.formats.problem import Problem
from ptrjax.solver.local_search.loops import inlined, inner

_NO_MATRIX, _NO_POINTS = np.zeros((0, 0)), np.zeros((0, 2))
# Up to these sizes, a table of points' distances is faster than their rule. It takes at most 8 MB.
_TABLED_ON_PLANE, _TABLED_ON_GLOBE = 256, 1024

inner(distance)


class Costs(NamedTuple):
    """Either array may be empty. Where both are there, the matrix is a table of the points' distances."""

    matrix: np.ndarray
    points: np.ndarray
    rule: int
    directed: bool

    @property
    def size(self) -> int:
        return max(len(self.matrix), len(self.points))

    @property
    def on_globe(self) -> bool:
        return METRICS[self.rule] in ON_GLOBE

    def between(self, sources: Any, targets: Any) -> np.ndarray:
        """The rows broadcast. Row `size`, which closes an open path, is free to reach and to leave."""
        is_free = (sources == targets) | (np.maximum(sources, targets) == self.size)
        sources, targets = sources % self.size, targets % self.size
        if len(self.matrix):
            return np.where(is_free, 0.0, self.matrix[sources, targets])
        x, y = self.points.T
        return np.where(is_free, 0.0, distance(self.rule, x[sources], y[sources], x[targets], y[targets]))

    def around(self, tour: np.ndarray) -> np.ndarray:
        """The legs of a round trip."""
        return self.between(tour, np.roll(tour, -1))

    def length(self, tour: np.ndarray) -> float:
        return float(self.around(tour).sum())

    def among(self, rows: np.ndarray) -> "Costs":
        if len(self.points):
            return self._replace(matrix=_NO_MATRIX, points=self.points[rows])
        return self._replace(matrix=self.matrix[np.ix_(rows, rows)])

    def for_search(self, total: float) -> "Costs":
        """The costs with which to improve an answer that costs `total`.

        Huge ones are capped, lest their rounding hide small gains. No better answer has one, since the cap is above it.
        """
        if not len(self.points):
            return self._replace(matrix=np.minimum(self.matrix, 2 * total or 1))
        if self.size > (_TABLED_ON_GLOBE if self.on_globe else _TABLED_ON_PLANE):
            return self
        return self._replace(matrix=self.between(np.arange(self.size)[:, None], np.arange(self.size)))


def as_costs(source: Costs | Problem | np.ndarray) -> Costs:
    if isinstance(source, Costs):
        return source
    if isinstance(source, Problem):
        if source.matrix is not None:
            return as_costs(source.matrix)
        points = prepared(source.metric, np.array(source.coordinates, np.float64, order="C"))
        return Costs(_NO_MATRIX, points, METRICS.index(source.metric), False)
    return Costs(np.ascontiguousarray(source, np.float64), _NO_POINTS, 0, not np.array_equal(source, source.T))


@inlined
def cost(costs: Costs, source: int, target: int) -> float:
    """`between` for compiled loops, and for two different real rows."""
    a, b, points = np.uint64(source), np.uint64(target), costs.points  # unsigned, so that Numba tests no sign
    if len(costs.matrix):
        return costs.matrix[a, b]
    return distance(costs.rule, points[a, 0], points[a, 1], points[b, 0], points[b, 1])
