"""Reads the JSON of OSRM's table service."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ptrjax.formats.measures import Measure
from ptrjax.formats.roads import Roads, as_square


def is_osrm(reply: Mapping[str, Any]) -> bool:
    return "code" in reply or "sources" in reply


def read_osrm(reply: Any, place: str) -> list[Roads]:
    """Reads a reply of OSRM's table service. Its names are those of streets, so it is matched by order."""
    if isinstance(reply, Mapping) and reply.get("code", "Ok") != "Ok":
        raise ValueError(f"OSRM reports {str(reply['code'])[:40]!r}: {str(reply.get('message', ''))[:100]!r}")
    measures = {"distances": Measure("distance", "m"), "durations": Measure("duration", "s")}
    if not isinstance(reply, Mapping) or not (given := [key for key in measures if reply.get(key) is not None]):
        raise ValueError("JSON must be a reply of OSRM's table service, with distances or durations")
    sources, targets = (_waypoints(reply.get(key)) for key in ("sources", "destinations"))
    found = []
    for key in given:
        values = np.nan_to_num(as_square(reply[key]), nan=np.inf, posinf=np.inf)
        values[(values < 0) & (values > -1)] = 0  # its rounding, between points on one stretch of road
        points = sources if sources is not None and len(sources) == len(values) else None
        found.append(Roads(place, values, None, measures[key], "osrm", points))
    if sources is not None and targets is not None and not np.array_equal(sources[:, :2], targets[:, :2]):
        raise ValueError("its sources and its destinations must be the same points, in the same order")
    return found


def _waypoints(points: Any) -> np.ndarray | None:
    try:
        found = [[point["location"][1], point["location"][0], point.get("distance", 0)] for point in points]
        return np.array(found, np.float64).reshape(len(found), 3)
    except (TypeError, LookupError, ValueError, OverflowError):
        return None  # as with skip_waypoints
