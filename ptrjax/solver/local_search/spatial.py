"""A k-d tree. SciPy's cannot search a quadrant, and takes longer to import than a small problem takes to polish."""

from typing import NamedTuple

import numpy as np

from ptrjax.solver.local_search.loops import entry, inlined

_LEAF = 12


class Tree(NamedTuple):
    """Box 1 holds all points, and box i is halved into 2i and 2i + 1."""

    points: np.ndarray  # [N, D], leaf by leaf
    rows: np.ndarray  # of each of those, as they were given
    lows: np.ndarray  # [boxes, D]
    highs: np.ndarray

    def nearest(self, count: int, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """[N, count]: for each row, the nearest others between its `lows` and `highs` [N, D]. -1 where they run out."""
        found = np.full((len(self.rows), count), -1)
        _search(self, lows, highs, found, np.zeros(count), np.zeros(64, np.int64))
        return found


def build_tree(points: np.ndarray) -> Tree:
    size, rows, lows, highs = len(points), np.arange(len(points)), [points[:1]], [points[:1]]
    while True:
        count = 2 ** (len(lows) - 1)
        cuts, placed = np.arange(count + 1) * size // count, points[rows]
        lows.append(np.minimum.reduceat(placed, cuts[:-1]))
        highs.append(np.maximum.reduceat(placed, cuts[:-1]))
        if size <= _LEAF * count:
            return Tree(placed, rows, np.concatenate(lows), np.concatenate(highs))
        boxes = np.repeat(np.arange(count), np.diff(cuts))
        widest = (highs[-1] - lows[-1]).argmax(1)[boxes]
        rows = rows[np.lexsort((placed[np.arange(size), widest], boxes))]


@entry
def _search(
    tree: Tree, lows: np.ndarray, highs: np.ndarray, found: np.ndarray, gaps: np.ndarray, stack: np.ndarray
) -> None:
    size, leaves, last = len(tree.rows), len(tree.lows) // 2, len(gaps) - 1
    for own in range(size):
        row, point = tree.rows[own], tree.points[own]
        low, high = lows[row], highs[row]
        for rank in range(last + 1):
            gaps[rank] = np.inf
        stack[0], height = 1, 1
        while height:
            height -= 1
            box = stack[height]
            if _gap(point, low, high, tree.lows[box], tree.highs[box]) >= gaps[last]:
                continue
            if box < leaves:
                left = _gap(point, low, high, tree.lows[2 * box], tree.highs[2 * box])
                right = _gap(point, low, high, tree.lows[2 * box + 1], tree.highs[2 * box + 1])
                # A tie goes to the point's own side, or points at one place would all find the same few.
                middle = 2 * box + 1
                while middle < leaves:
                    middle *= 2
                first = 2 * box + (right < left or (right == left and own >= (middle - leaves) * size // leaves))
                stack[height], stack[height + 1] = first ^ 1, first
                height += 2
                continue
            for other in range((box - leaves) * size // leaves, (box - leaves + 1) * size // leaves):
                gap, rank = _gap(point, low, high, tree.points[other], tree.points[other]), last
                if gap < gaps[last] and other != own:
                    while rank and gaps[rank - 1] > gap:
                        gaps[rank], found[row, rank] = gaps[rank - 1], found[row, rank - 1]
                        rank -= 1
                    gaps[rank], found[row, rank] = gap, tree.rows[other]


@inlined
def _gap(point: np.ndarray, low: np.ndarray, high: np.ndarray, box_low: np.ndarray, box_high: np.ndarray) -> float:
    """The squared distance to the part of a box that lies between `low` and `high`."""
    total = 0.0
    for axis in range(len(point)):
        start, end = max(low[axis], box_low[axis]), min(high[axis], box_high[axis])
        if start > end:
            return np.inf
        gap = min(max(point[axis], start), end) - point[axis]
        total += gap * gap
    return total
