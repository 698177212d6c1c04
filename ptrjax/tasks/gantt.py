"""The Gantt chart of a job shop's schedule."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FONT = 7.0  # points
_DIGIT = 0.7 * _FONT  # the width of one
_THICKNESS = 0.8


def draw(axes: "Axes", machines: np.ndarray, starts: np.ndarray, durations: np.ndarray) -> None:
    """Draws a row for each machine, and a bar for each operation with its job's colour and, if it fits, its number.

    The arrays are [jobs, operations], with the machine -1 for padding.
    """
    from matplotlib import colormaps, ticker
    from matplotlib.collections import PolyCollection

    real = machines >= 0
    jobs, rows, left, lengths = np.nonzero(real)[0], machines[real], starts[real], durations[real]
    makespan, count = float((left + lengths).max()) or 1.0, rows.max() + 1
    colours = colormaps["tab20"]((2 * jobs + jobs // 10) % 20)  # the strong shades first
    corners = left[:, None] + lengths[:, None] * [0, 1, 1, 0], rows[:, None] + _THICKNESS / 2 * np.array([-1, -1, 1, 1])
    bars = PolyCollection(list(np.stack(corners, -1)), facecolors=colours, edgecolors="white", linewidths=0.3)
    axes.add_collection(bars)
    axes.set(xlim=(0, makespan), ylim=(count - 0.5, -0.5), xlabel="time", ylabel="machine", aspect="auto")
    axes.yaxis.set_major_locator(ticker.MaxNLocator(30, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))

    width, height = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    if _THICKNESS * height / count >= _FONT:
        for job, row, start, length, colour in zip(jobs, rows, left, lengths, colours, strict=True):
            if length / makespan * width >= _DIGIT * len(str(job)):
                ink = "black" if colour[:3] @ [0.3, 0.59, 0.11] > 0.55 else "white"
                axes.text(start + length / 2, row, str(job), ha="center", va="center", size=_FONT, color=ink)
