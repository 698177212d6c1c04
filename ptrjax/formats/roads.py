"""`Roads`: one matrix of distances or durations, before it is matched with the stops."""

from typing import Any, NamedTuple

import numpy as np

from ptrjax.formats.measures import Measure
from ptrjax.formats.problem import check_size, is_frame


class Roads(NamedTuple):
    """One matrix, in its own order and unit."""

    place: str  # where it comes from, for messages
    values: np.ndarray  # inf where there is no road, and NaN where nothing is given
    names: list[str] | None = None
    measure: Measure = Measure()
    form: str = "array"  # or "square", "list" or "osrm"
    points: np.ndarray | None = None  # OSRM's: [N, 3], latitude, longitude, and how many metres it moved the point
    is_cost: bool = False  # whether these durations are also the costs


def as_square(array: Any) -> np.ndarray:
    if np.iscomplexobj(array) or np.ma.is_masked(array) or is_frame(array):
        raise ValueError("a matrix must hold real numbers, none of them masked")
    try:
        values = np.array(array, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("a matrix must be a file, a DataFrame or a square of numbers") from None
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise ValueError(f"a matrix must have a row and a column for each stop, got the shape {values.shape}")
    check_size(len(values), is_matrix=True)
    return values
