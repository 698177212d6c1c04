"""Demands as whole numbers, so that a route can fill its vehicle exactly and never overfills it."""

import math
from decimal import Decimal

import numpy as np

from ptrjax.formats.problem import Problem


def whole_loads(problem: Problem) -> tuple[np.ndarray, int]:
    """The demands and the capacity, in units that give the capacity nine digits. Further digits round the safe way."""
    assert problem.demands is not None
    capacity = Decimal(str(problem.capacity))
    shift = 8 - capacity.adjusted()
    whole = math.floor(capacity.scaleb(shift))
    return np.array([min(whole, math.ceil(Decimal(str(x)).scaleb(shift))) for x in problem.demands.tolist()]), whole
