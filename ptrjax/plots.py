"""Arrays -> figures. They are made without pyplot, so they need no screen and leave no global state."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes

from ptrjax.base import Instance
from ptrjax.formats.files import write_atomically
from ptrjax.formats.text import printable
from ptrjax.tasks import Task


class Figure(matplotlib.figure.Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def learning_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    """A panel for each metric. One whose name extends another's, such as a subset's, joins that one's panel."""
    series = sorted({name for record in history for name in record} - {"step", "seconds"})
    names = sorted(set(map(_metric, series)), key=lambda name: (name != "loss", name))
    always_1 = {name for name in names if all(x[key] == 1 for x in history for key in x if _metric(key) == name)}
    names = [name for name in names if not (name in always_1 and name.startswith("feasible"))]
    panels = [name for name in names if not any(name.startswith(f"{other}_") for other in names)]
    figure = Figure(figsize=(4.5 * len(panels), 3.5), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name in series:
            if f"{_metric(name)}_".startswith(f"{panel}_"):
                steps, values = np.array([(record["step"], record[name]) for record in history if name in record]).T
                label = name.replace(panel, "") if name != _metric(name) else f"training {name.removeprefix(panel)}"
                axes.plot(steps, values, label=" ".join(label.replace("_", " ").split()), linewidth=1.2)
        low, high = axes.dataLim.intervaly
        axes.set(xlabel="step", title=panel.replace("_", " "), yscale="log" if 0 < 30 * low < high > 1 else "linear")
        axes.legend(frameon=False)
        axes.grid(alpha=0.3)
    return figure


def _metric(name: str) -> str:
    return name.removeprefix("test_").removeprefix("val_")


def attention_maps(maps: Sequence[tuple[str, Sequence[str], Sequence[str], np.ndarray]]) -> Figure:
    """A panel for each title, source words, summary words and weights [summary, source]."""
    heights = [1.6 + 0.17 * len(summary) for _, _, summary, _ in maps]
    width = 2.5 + 0.16 * max(20, *(len(source) for _, source, _, _ in maps))
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    panels = figure.subplots(len(maps), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, source, summary, weights) in zip(panels, maps, strict=True):
        axes.pcolormesh(weights if weights.size else [[0]], cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(
            np.arange(len(source)) + 0.5, [x[:20] for x in source], rotation=90, fontsize=8, parse_math=False
        )
        axes.set_yticks(np.arange(len(summary)) + 0.5, [x[:20] for x in summary], fontsize=8, parse_math=False)
        axes.invert_yaxis()
        axes.set_title(printable(title)[-80:], fontsize=10, parse_math=False)
    return figure


def answer(task: Task, instance: Instance, choices: np.ndarray, title: str) -> Figure:
    """A task's own drawing of one instance and its path."""
    figure, axes = _map(title)
    task.draw(axes, instance, choices)
    return figure


def trips(
    points: np.ndarray,
    paths: Sequence[np.ndarray],
    title: str,
    labels: Sequence[str] | None = None,
    space: Literal["plane", "globe", "none"] = "plane",
) -> Figure:
    """Lines through points [N, 2], with a square at their start. Labels are drawn if there is room for them.

    On the globe, the points are degrees of longitude and latitude. In no space, their positions have no units to show.
    """
    figure, axes = _map(title)
    for path in paths:
        axes.plot(*points[path].T, "o-", markersize=3 if len(points) < 300 else 1.5, linewidth=1)
    axes.plot(*points[[path[0] for path in paths]].T, "ks")
    for label, point in zip(labels or (), points, strict=False) if len(points) <= 60 else ():
        axes.annotate(label[:30], point, xytext=(3, 3), textcoords="offset points", fontsize=7, parse_math=False)
    if space == "globe":
        axes.set(xlabel="longitude (degrees)", ylabel="latitude (degrees)")
        axes.set_aspect(1 / max(0.1, np.cos(np.radians(points[:, 1].mean()))), adjustable="datalim")
        axes.xaxis.set_major_formatter(lambda x, _: f"{round(180 - (180 - x) % 360, 7):.10g}")
        axes.yaxis.set_major_formatter(lambda y, _: f"{round(y, 7):.10g}")
    elif space == "none":
        axes.set(xticks=[], yticks=[], xlabel="positions are estimated from the costs")
    else:
        axes.set(xlabel="x", ylabel="y")
    return figure


def save(figure: matplotlib.figure.Figure, path: Path) -> None:
    """Whole or not at all, in the format of the path's suffix."""
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower())
    write_atomically(path, image.getvalue())


def _map(title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 6), layout="compressed")
    axes = figure.subplots()
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_title(title, parse_math=False)
    return figure, axes
