"""Figures of training runs and answers. They do not use pyplot, so they need no screen and leave no global state."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import matplotlib.figure
import numpy as np
from jaxtyping import Float, Int
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from ptrjax.base import Instance
from ptrjax.formats.files import write_atomically
from ptrjax.formats.text import printable
from ptrjax.tasks import Task

_MOST_LINES, _MOST_NAMES, _MANY_POINTS = 100, 60, 5000
_LEGEND_ROWS, _LEGEND_INCHES = 30, 2.6  # of one column
_SCREEN_INCHES, _MAPS_IN_A_COLUMN = (19, 10), 3  # within 1920 x 1080


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure that a notebook displays even if pyplot has not been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def learning_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    """Plots each metric of a run against the training step.

    Each metric has a panel. One whose name extends another's, such as `sorted_fraction_seen`, shares that one's panel.

    Args:
        history: a run's `history`: records that each hold a `step` and some metrics.

    Returns:
        The figure.

    Examples:
        >>> from ptrjax import plots
        >>> figure = plots.learning_curves([{"step": 1, "loss": 2.0}, {"step": 2, "loss": 1.5}])
        >>> [axes.get_title() for axes in figure.axes]
        ['loss']
    """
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
    """Plots where a summariser looked as it wrote each word.

    Args:
        maps: for each panel, its title, the source's words, the summary's words, and the weights [summary, source].
            Up to six stay legible, since the figure is no larger than a screen.

    Returns:
        The figure.
    """
    columns = 1 + (len(maps) > _MAPS_IN_A_COLUMN)
    rows = -(-len(maps) // columns)
    width, height = _SCREEN_INCHES[0] if columns > 1 else 12, min(_SCREEN_INCHES[1], 3.4 * rows)
    figure = Figure(figsize=(width, height), dpi=100, layout="constrained")
    for number, (title, source, summary, weights) in enumerate(maps, start=1):
        axes = figure.add_subplot(rows, columns, number)
        mesh = axes.pcolormesh(weights if weights.size else [[0]], cmap="Blues", vmin=0, vmax=1)
        size = min(8, 55 * width / columns / max(1, len(source)))  # points, so that the words do not overlap
        for axis, words, angle in (axes.xaxis, source, 90), (axes.yaxis, summary, 0):
            labels = [word[:14] for word in words]
            axis.set_ticks(np.arange(len(words)) + 0.5, labels, rotation=angle, fontsize=size, parse_math=False)
        axes.invert_yaxis()
        axes.set_title(printable(title)[-80:], fontsize=10, parse_math=False)
    figure.colorbar(mesh, ax=figure.axes, label="attention", aspect=12 * rows, pad=0.01)
    return figure


def answer(task: Task, instance: Instance, choices: Int[np.ndarray, " T"], title: str) -> Figure:
    """Draws an instance and a path through it, by the task's own `draw`.

    Args:
        task: a task that defines `draw`.
        instance: one of its instances, without a batch axis.
        choices: the path, as [T] item indices with -1 after its end.
        title: the figure's title.

    Returns:
        The figure.
    """
    figure, axes = _map(title)
    task.draw(axes, instance, choices)
    return figure


def trips(
    points: Float[np.ndarray, "N 2"],
    paths: Sequence[np.ndarray],
    title: str,
    labels: Sequence[str] | None = None,
    space: Literal["plane", "globe", "none"] = "plane",
    *,
    legend: Sequence[str] = (),
    depots: Sequence[int] = (),
) -> Figure:
    """Draws paths through points, each in a colour of its own. Points on no path are grey.

    Args:
        points: [N, 2].
        paths: the indices of the points on each path. A round trip must repeat its first index at its end.
        title: the figure's title.
        labels: the points' names. They are drawn if there are at most 60 points, and always for several depots.
        space: what the points are: x and y ("plane"), degrees of longitude and latitude ("globe"), or positions that
            were estimated from costs and have no units ("none").
        legend: a few words on each path. The legend lists them if there are at most 60.
        depots: the indices of the depots. With them the paths are numbered, and the legs at a depot are dashed.

    Returns:
        The figure.
    """
    is_listed = len(paths) <= _MOST_NAMES
    num_columns, side = 1 + (is_listed and len(paths) > _LEGEND_ROWS), 8 if len(points) > _MOST_NAMES else 6.5
    figure, axes = _map(title, (side + _LEGEND_INCHES * num_columns, side))
    colors = _distinct_colors(min(len(paths), _MOST_LINES))
    lines = _draw_paths(axes, points, paths, colors, depots)
    texts = [f"{number}: {text}" if depots else text for number, text in enumerate(legend, start=1)]
    keys: list[tuple[Artist, str]] = list(zip(lines, texts, strict=False))
    if not is_listed:
        keys = [(Line2D([], [], color="0.4"), f"{len(paths):,} routes")]
    elif len(points) < _MANY_POINTS:
        for number, (path, color) in enumerate(zip(paths, colors, strict=True), start=1):
            _mark_path(axes, points[path], color, number if depots else None)
    starts = list(depots) or [path[0] for path in paths]
    keys.append((axes.plot(*points[starts].T, "ks", mec="white", ms=9, zorder=5)[0], "depot" if depots else "start"))
    if len(left := points[np.setdiff1d(np.arange(len(points)), np.concatenate([starts, *paths]))]):
        keys.append((axes.scatter(left[:, 0], left[:, 1], 14, "none", edgecolors="0.55"), "not visited"))
    box = axes.legend(*zip(*keys, strict=True), loc="upper left", bbox_to_anchor=(1, 1), ncols=num_columns, fontsize=8)
    box.set_frame_on(False)
    for text in box.get_texts():
        text.set_parse_math(False)
    for row in range(len(points)) if len(points) <= _MOST_NAMES else depots if len(depots) > 1 else ():
        if labels:
            name = axes.annotate(labels[row][:30], points[row], (5, 5), textcoords="offset points", parse_math=False)
            name.set(fontsize=7, zorder=6, in_layout=False, path_effects=[withStroke(linewidth=2, foreground="white")])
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


def _draw_paths(
    axes: Axes, points: np.ndarray, paths: Sequence[np.ndarray], colors: np.ndarray, depots: Sequence[int]
) -> list[Line2D]:
    size, width = (4, 1.4) if len(points) < 300 else (1.5, 1) if len(points) < _MANY_POINTS else (0, 0.3)
    # A line breaks at NaN. The legs at a depot are long and cross the rest, so they are drawn apart, and faintly.
    gapped = np.vstack([points, [np.nan, np.nan]])
    gapped[list(depots)] = np.nan
    lines = []
    for first, color in enumerate(colors):  # thousands of lines would be slow, so paths share them
        shared = paths[first::_MOST_LINES]
        rows = np.concatenate([np.append(-1, path) for path in shared])[1:]
        lines += axes.plot(*gapped[rows].T, "o-" if size else "-", color=color, markersize=size, linewidth=width)
        legs = [points[leg] for path in shared for leg in (path[:2], path[:-3:-1]) if leg[0] in depots]
        axes.add_collection(LineCollection(legs, colors=color, linewidths=width / 2, linestyles="dashed", alpha=0.6))
    return lines


def _mark_path(axes: Axes, trip: np.ndarray, color: np.ndarray, number: int | None) -> None:
    """Puts an arrow on its longest leg between stops. Its number goes on its farthest stop, where there is room."""
    if number and len(trip) > 1:
        badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": color, "linewidth": 1.3}
        x, y = trip[np.linalg.norm(trip - trip[0], axis=1).argmax()]
        axes.text(x, y, str(number), fontsize=7, ha="center", va="center", bbox=badge, zorder=4)
        trip = trip[1 : -1 if (trip[0] == trip[-1]).all() else None]
    if (legs := np.diff(trip, axis=0)).any():
        longest = np.linalg.norm(legs, axis=1).argmax()
        tail, head = (trip[longest] + share * legs[longest] for share in (0.5, 0.6))
        arrow = {"arrowstyle": "-|>", "color": color, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 13}
        axes.annotate("", head, tail, arrowprops=arrow)


def _distinct_colors(count: int) -> np.ndarray:
    """RGB colours that show on white. Each is the farthest from those before it, since stock palettes end at 20."""
    levels = np.linspace(0, 0.95, 10)
    colors = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(-1, 3)
    lightness = colors @ [0.3, 0.59, 0.11]
    colors = np.vstack([to_rgb("tab:blue"), colors[(lightness > 0.2) & (lightness < 0.7)]])
    seen = colors * np.sqrt([3, 4, 2])  # the usual weights for how different two colours look
    chosen, gaps = [], np.full(len(colors), np.inf)
    for _ in range(count):
        chosen.append(gaps.argmax())
        gaps = np.minimum(gaps, np.linalg.norm(seen - seen[chosen[-1]], axis=1))
    return colors[chosen]


def save(figure: matplotlib.figure.Figure, path: Path) -> None:
    """Writes a figure to a file atomically, so that a failure leaves no partial file.

    Args:
        figure: any matplotlib figure.
        path: the file. Its suffix, such as `.png` or `.svg`, selects the format.
    """
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower())
    write_atomically(path, image.getvalue())


def _map(title: str, inches: tuple[float, float] = (6, 6)) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, layout="compressed")
    axes = figure.subplots()
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_title(title, parse_math=False)
    return figure, axes
