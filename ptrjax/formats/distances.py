"""TSPLIB's distance rules (Reinelt, 1991), between matching rows of two float64 arrays [N, 2]."""

from collections.abc import Callable

import numpy as np


def _squared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return ((a - b) ** 2).sum(-1)


def _nearest(x: np.ndarray) -> np.ndarray:
    return np.floor(x + 0.5)  # halves go up, where np.round sends them to the even side


def geo_radians(coordinates: np.ndarray) -> np.ndarray:
    """From degrees.minutes, with the format's own value of pi."""
    degrees = np.trunc(coordinates)
    return 3.141592 * (degrees + 5 * (coordinates - degrees) / 3) / 180


def _geo(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    (lat_a, lon_a), (lat_b, lon_b) = geo_radians(a).T, geo_radians(b).T
    across = np.cos(lon_a - lon_b)
    cosine = 0.5 * ((1 + across) * np.cos(lat_a - lat_b) - (1 - across) * np.cos(lat_a + lat_b))
    return np.floor(6378.388 * np.arccos(np.clip(cosine, -1, 1)) + 1)


DISTANCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "EXACT_2D": lambda a, b: np.sqrt(_squared(a, b)),
    "EUC_2D": lambda a, b: _nearest(np.sqrt(_squared(a, b))),
    "CEIL_2D": lambda a, b: np.ceil(np.sqrt(_squared(a, b))),
    "ATT": lambda a, b: np.ceil(np.sqrt(_squared(a, b) / 10)),
    "MAN_2D": lambda a, b: _nearest(np.abs(a - b).sum(-1)),
    "MAX_2D": lambda a, b: _nearest(np.abs(a - b).max(-1)),
    "GEO": _geo,
}
