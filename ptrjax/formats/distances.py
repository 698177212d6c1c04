"""Distance rules between float64 points [..., 2], which broadcast. Those that round are TSPLIB's (Reinelt, 1991)."""

from collections.abc import Callable

import numpy as np

_EARTH_RADIUS_KM = 6371.0088  # the mean one
WITHOUT_ROUNDING = {"EUC_2D": "EXACT_2D", "CEIL_2D": "EXACT_2D", "MAN_2D": "EXACT_MAN_2D", "MAX_2D": "EXACT_MAX_2D"}
UNROUNDED = ("GREAT_CIRCLE", *WITHOUT_ROUNDING.values())


def _squared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a[..., 0] - b[..., 0]) ** 2 + (a[..., 1] - b[..., 1]) ** 2


def _nearest(x: np.ndarray) -> np.ndarray:
    return np.floor(x + 0.5)  # halves go up, where np.round sends them to the even side


def geo_radians(coordinates: np.ndarray) -> np.ndarray:
    """Converts TSPLIB's degrees.minutes to radians, with the format's own value of pi."""
    degrees = np.trunc(coordinates)
    return 3.141592 * (degrees + 5 * (coordinates - degrees) / 3) / 180


def _geo(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    (lat_a, lon_a), (lat_b, lon_b) = (np.moveaxis(geo_radians(x), -1, 0) for x in (a, b))
    across = np.cos(lon_a - lon_b)
    cosine = 0.5 * ((1 + across) * np.cos(lat_a - lat_b) - (1 - across) * np.cos(lat_a + lat_b))
    return np.floor(6378.388 * np.arccos(np.clip(cosine, -1, 1)) + 1)


def _great_circle(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Kilometres between degrees of latitude and longitude, by the haversine, which is exact for near points."""
    (lat_a, lon_a), (lat_b, lon_b) = (np.moveaxis(np.radians(x), -1, 0) for x in (a, b))
    haversine = np.sin((lat_a - lat_b) / 2) ** 2 + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_a - lon_b) / 2) ** 2
    return 2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


DISTANCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "EXACT_2D": lambda a, b: np.sqrt(_squared(a, b)),
    "EUC_2D": lambda a, b: _nearest(np.sqrt(_squared(a, b))),
    "CEIL_2D": lambda a, b: np.ceil(np.sqrt(_squared(a, b))),
    "ATT": lambda a, b: np.ceil(np.sqrt(_squared(a, b) / 10)),
    "MAN_2D": lambda a, b: _nearest(np.abs(a - b).sum(-1)),
    "MAX_2D": lambda a, b: _nearest(np.abs(a - b).max(-1)),
    "EXACT_MAN_2D": lambda a, b: np.abs(a - b).sum(-1),
    "EXACT_MAX_2D": lambda a, b: np.abs(a - b).max(-1),
    "GEO": _geo,
    "GREAT_CIRCLE": _great_circle,
}
