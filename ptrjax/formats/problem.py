"""A routing problem in its own units."""

import dataclasses
from typing import Any, Self

import numpy as np

from ptrjax.formats.distances import DISTANCES, geo_radians

MAX_NODES = 4096


def check_size(count: int) -> None:
    if not 1 <= count <= MAX_NODES:
        raise ValueError(f"a problem must have from 1 to {MAX_NODES:,} nodes, and this one has {count:,}")


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    name: str
    node_ids: np.ndarray  # [N], as the file numbers them
    coordinates: np.ndarray  # float64 [N, 2]
    metric: str = "EXACT_2D"  # a key of DISTANCES

    def __post_init__(self) -> None:
        check_size(len(self.node_ids))
        # Beyond this, a sum of rounded distances would no longer be exact.
        bad = ~(np.abs(self.coordinates) <= 1e11).all(-1)
        if bad.any():
            node = bad.argmax()
            raise ValueError(
                f"node {self.node_ids[node]} is at {self.coordinates[node]}; it must be finite and within 1e11 of 0"
            )

    @classmethod
    def from_array(cls, coordinates: Any) -> Self:
        points = np.array(coordinates, np.float64)
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"coordinates must be [nodes, 2], got {points.shape}")
        return cls("array", np.arange(1, len(points) + 1), points)

    def tour_length(self, order: np.ndarray) -> int | float:
        """Of the round trip through these rows."""
        stops = self.coordinates[order]
        total = float(DISTANCES[self.metric](stops, np.roll(stops, 1, axis=0)).sum()) if len(stops) > 1 else 0.0
        return total if self.metric == "EXACT_2D" else int(total)

    def plane(self) -> np.ndarray:
        """Points whose straight-line distances follow the problem's. Latitude and longitude become a map."""
        if self.metric != "GEO":
            return self.coordinates
        latitude, longitude = geo_radians(self.coordinates).T
        # Cut the globe at the widest gap between longitudes, so that a route across the date line stays whole.
        ordered = np.sort(longitude % (2 * np.pi))
        west = ordered[np.diff(ordered, prepend=ordered[-1] - 2 * np.pi).argmax()]
        east = (longitude % (2 * np.pi) - west) % (2 * np.pi)
        return np.degrees(np.stack([east * np.cos(latitude.mean()), latitude], axis=-1))

    def unit_square(self) -> np.ndarray:
        """`plane()`, moved and scaled to fit the unit square, in float32."""
        points = self.plane() - self.plane().min(0)
        return (points / (points.max() or 1)).astype(np.float32)
