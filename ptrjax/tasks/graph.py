"""`Graph`: a routing problem on the host, in the one form that is cut into pieces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Graph(NamedTuple):
    """A round trip through nodes or, if they have demands, vehicle routes from node 0. It is made of NumPy arrays.

    Attributes:
        nodes: the indices of the real nodes, in rising order.
        between: gives the costs from one array of nodes to another, which broadcast.
        directed: whether any cost differs from that of the way back.
        points: optional: a point for each index, near to those that are cheap to reach. A large graph needs them.
        demands: a whole number for each index, or None for a round trip.
        capacity: what one vehicle can carry.
    """

    nodes: Int[np.ndarray, " N"]
    between: Callable[[np.ndarray, np.ndarray], np.ndarray]
    directed: bool
    points: Float[np.ndarray, "slots dimensions"] | None = None
    demands: Int[np.ndarray, " slots"] | None = None
    capacity: int = 0

    @classmethod
    def of(cls, mask: Any, costs: Any = None, points: Any = None, demands: Any = None, capacity: Any = 0) -> "Graph":
        """Makes a graph from an instance's arrays.

        Args:
            mask: [N], true for the real nodes.
            costs: [N, N], from row to column; or None for straight lines between the points.
            points: [N, 2].
            demands: [N] whole numbers, for vehicle routes from node 0.
            capacity: what one vehicle can carry.
        """
        size, nodes = len(mask), np.flatnonzero(mask)
        geometry = ("points", points, (size, 2)) if costs is None else ("costs", costs, (size, size))
        for name, given, shape in [("mask", mask, (size,)), geometry] + [("demands", demands, (size,))] * bool(
            capacity
        ):
            if np.shape(given) != shape:
                raise ValueError(f"A graph's {name} must have the shape {list(shape)}, not {list(np.shape(given))}")
        if demands is not None and not capacity:
            raise ValueError("A graph with demands needs a capacity")
        loads = None if demands is None else np.array(demands), int(capacity)
        if costs is not None:
            matrix = np.array(costs)
            is_directed = bool(np.any(matrix != matrix.T))
            return cls(nodes, lambda a, b: matrix[a, b].astype(np.float64), is_directed, None, *loads)
        x, y = (places := np.array(points, np.float64)).T
        return cls(nodes, lambda a, b: np.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2), False, places, *loads)
