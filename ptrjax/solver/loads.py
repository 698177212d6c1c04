"""Demands as whole numbers, so that a route can fill its vehicle exactly and never overfills it."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ptrjax.formats.problem import Problem


def whole_loads(problem: Problem) -> tuple[np.ndarray, int]:
    """The demands and the capacity, in units that give the capacity nine digits. Further digits round the safe way."""
    assert problem.demands is not None
    assert problem.capacity is not None
    demands, (capacity,) = _scaled(problem.demands, [problem.capacity])
    return np.minimum(demands, capacity), capacity


def whole_amounts(loads: np.ndarray, capacities: Sequence[float]) -> tuple[list[int], list[int]]:
    """The same for several capacities. It gives none if each of them could take all the loads at once."""
    ample = 2 * loads.sum()
    if not (binding := [capacity for capacity in capacities if capacity < ample]):
        return [0] * len(loads), []
    # Eleven digits for the largest load keep a small vehicle's exact beside a large one's.
    amounts, limits = _scaled(loads, [min(x, ample) for x in capacities], max(loads.max(), *binding), digits=11)
    if loads.max() in capacities:  # a load that fills its vehicle fits, whatever its digits
        amounts = np.minimum(amounts, limits[capacities.index(loads.max())])
    return amounts.tolist(), limits


def _scaled(
    loads: np.ndarray, capacities: Sequence[float], largest: float | None = None, digits: int = 9
) -> tuple[np.ndarray, list[int]]:
    shift = digits - 1 - Decimal(str(largest or max(capacities))).adjusted()
    amounts = [math.ceil(Decimal(str(x)).scaleb(shift)) for x in loads.tolist()]
    return np.array(amounts), [math.floor(Decimal(str(x)).scaleb(shift)) for x in capacities]
