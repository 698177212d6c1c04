"""`Draft`: a problem as its own file gives it, before a fleet, roads and options are added."""

from typing import NamedTuple

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.formats.times import Times


class Draft(NamedTuple):
    """The fields are those of `Day`, except that times are not yet in one unit."""

    problem: Problem
    windows: Times | None = None
    service: Times | None = None
    pickups: np.ndarray | None = None
    pairs: tuple[tuple[int, int, float], ...] = ()
    depots: tuple[int, ...] = ()  # the rows that a column marks as depots
    load_unit: str | None = None
    without_times: str = ""  # the options that would leave out the windows and the service
