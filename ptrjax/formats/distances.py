"""Distance rules between float64 points. Those that round are TSPLIB's (Reinelt, 1991).

`distance` is written so that NumPy runs it on arrays, and Numba on the scalars of the local search.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

_EARTH_RADIUS_KM = 6371.0088  # the mean one
WITHOUT_ROUNDING = {"EUC_2D": "EXACT_2D", "CEIL_2D": "EXACT_2D", "MAN_2D": "EXACT_MAN_2D", "MAX_2D": "EXACT_MAX_2D"}
UNROUNDED = ("GREAT_CIRCLE", *WITHOUT_ROUNDING.values())
ON_GLOBE = ("GEO", "GREAT_CIRCLE")
METRICS = ("EXACT_2D", "EUC_2D", "CEIL_2D", "ATT", "MAN_2D", "MAX_2D", "EXACT_MAN_2D", "EXACT_MAX_2D", *ON_GLOBE)
_EXACT, _EUC, _CEIL, _ATT, _MAN, _MAX, _EXACT_MAN, _EXACT_MAX, _GEO, _GREAT_CIRCLE = range(len(METRICS))


def geo_radians(coordinates: np.ndarray) -> np.ndarray:
    """Converts TSPLIB's degrees.minutes to radians, with the format's own value of pi."""
    degrees = np.trunc(coordinates)
    return 3.141592 * (degrees + 5 * (coordinates - degrees) / 3) / 180


def prepared(metric: str, coordinates: np.ndarray) -> np.ndarray:
    """Coordinates as `distance` takes them: on the globe, latitude and longitude in radians."""
    return (
        geo_radians(coordinates) if metric == "GEO" else np.radians(coordinates) if metric in ON_GLOBE else coordinates
    )


def distance(rule: int, ax: Any, ay: Any, bx: Any, by: Any) -> Any:
    """From a to b, by the metric that has the place `rule` in `METRICS`."""
    dx, dy = ax - bx, ay - by
    if rule <= _ATT:
        squared = dx * dx + dy * dy
        if rule == _ATT:
            return np.ceil(np.sqrt(squared / 10))
        length = np.sqrt(squared)
    elif rule <= _EXACT_MAX:
        length = np.abs(dx) + np.abs(dy) if rule in (_MAN, _EXACT_MAN) else np.maximum(np.abs(dx), np.abs(dy))
    elif rule == _GEO:
        across = np.cos(dy)
        cosine = 0.5 * ((1 + across) * np.cos(dx) - (1 - across) * np.cos(ax + bx))
        return np.floor(6378.388 * np.arccos(np.minimum(np.maximum(cosine, -1.0), 1.0)) + 1)
    else:  # kilometres by the haversine, which is exact for near points
        haversine = np.sin(dx / 2) ** 2 + np.cos(ax) * np.cos(bx) * np.sin(dy / 2) ** 2
        return 2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))
    if rule == _EXACT or rule >= _EXACT_MAN:
        return length
    return np.ceil(length) if rule == _CEIL else np.floor(length + 0.5)  # np.round would send halves to the even side


def _between(metric: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = prepared(metric, a), prepared(metric, b)
    return distance(METRICS.index(metric), a[..., 0], a[..., 1], b[..., 0], b[..., 1])


# Between points [..., 2] in a file's own units, which broadcast.
DISTANCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    metric: functools.partial(_between, metric) for metric in METRICS
}
