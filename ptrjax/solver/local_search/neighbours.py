"""The few rows that a search tries to put beside each row."""

import numpy as np

from ptrjax.solver.local_search.costs import Costs
from ptrjax.solver.local_search.spatial import build_tree

_ROWS_AT_ONCE = 512


def nearest(costs: Costs, count: int, per_quadrant: int = 0) -> np.ndarray:
    """[N, K]: each row's `count` cheapest others, the cheapest first. -1 fills up a list.

    Points also get their nearest `per_quadrant` in each of four directions, which link a cluster with those around it.
    """
    count = min(count, costs.size - 1)
    found = _in_space(costs, count, per_quadrant) if len(costs.points) else None
    blocks = []
    for rows in np.array_split(np.arange(costs.size)[:, None], -(-costs.size // _ROWS_AT_ONCE)):
        if found is None:
            near = np.broadcast_to(np.arange(costs.size), (len(rows), costs.size))
        else:
            near = np.sort(found[rows[:, 0]], 1)
            near[:, 1:][near[:, 1:] == near[:, :-1]] = -1
        near = np.where(near == rows, -1, near)
        # A whole sort, since a partition breaks ties differently on each processor.
        order = np.where(near < 0, np.inf, costs.between(rows, near)).argsort(1, kind="stable")
        blocks.append(np.take_along_axis(near, order[:, : count if found is None else None], 1))
    near = np.vstack(blocks)
    return near[:, : (near >= 0).sum(1).max()]


def _in_space(costs: Costs, count: int, per_quadrant: int) -> np.ndarray:
    points, rows = costs.points, np.arange(costs.size)
    axes = np.zeros_like(rows), np.ones_like(rows)
    if costs.on_globe:  # chords have the order of arcs, and know no date line
        latitude, longitude = points.T
        radius = np.cos(latitude)
        points = np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)])
        upward = np.abs(points).argmax(1)
        axes = (upward + 1) % 3, (upward + 2) % 3
    tree, far = build_tree(points), np.full(points.shape, np.inf)
    found = [tree.nearest(count, -far, far)]
    for signs in ((1, 1), (-1, 1), (-1, -1), (1, -1)) if per_quadrant else ():
        lows, highs = -far, far.copy()
        for index, (axis, sign) in enumerate(zip(axes, signs, strict=True)):
            edge = points[rows, axis]
            is_open = index == (signs[0] != signs[1])  # each half-axis is in one quadrant, and the point in none
            (lows if sign > 0 else highs)[rows, axis] = np.nextafter(edge, sign * np.inf) if is_open else edge
        found.append(tree.nearest(per_quadrant, lows, highs))
    return np.hstack(found)
