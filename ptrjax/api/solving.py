"""Solving a user's routing problem with a trained network."""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.api.runs import PathLike, load
from ptrjax.formats import Problem, read_tsplib
from ptrjax.nets import PointerNet
from ptrjax.tasks import TSP
from ptrjax.tasks.tsp import Cities
from ptrjax.training import Run
from ptrjax.training.sharding import over_instances

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Rollouts x steps x items for one symmetric view. It allows every start up to 256 nodes.
_SEARCH_BUDGET = 2**24


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A round trip that has passed a check independent of the network."""

    problem: Problem
    order: np.ndarray  # row indices from 0, so `coordinates[order]` is the tour

    @property
    def name(self) -> str:
        return self.problem.name

    @property
    def tour(self) -> list[int]:
        """Each node once, numbered as the file numbers them, or by row from 1."""
        return self.problem.node_ids[self.order].tolist()

    @property
    def cost(self) -> int | float:
        """In the problem's units, by its rounding rule."""
        return self.problem.tour_length(self.order)

    def plot(self) -> "Figure":
        from ptrjax import plots

        cities: Any = Cities(self.problem.plane(), np.ones(len(self.order), bool))  # type: ignore[arg-type]
        return plots.answer(TSP(), cities, self.order, f"{self.name}: length {self.cost:,.10g}")

    def __repr__(self) -> str:
        return f"Solution({self.name!r}, {len(self.order)} nodes, cost {self.cost})"


def solve(problem: PathLike | Problem | Any, *, model: PathLike | Run) -> Solution:
    """Finds a short round trip: the best greedy rollout from many starts, in the 8 symmetric views.

    Args:
        problem: the path of a TSPLIB file with coordinates, or an array [N, 2] in any units.
        model: a run trained on `tsp`, or its folder.
    """
    if isinstance(problem, str | os.PathLike):
        problem = read_tsplib(problem)
    elif not isinstance(problem, Problem):
        problem = Problem.from_array(problem)
    run = model if isinstance(model, Run) else load(model)
    if not isinstance(run.task, TSP):
        raise ValueError(f"solve needs a model trained on tsp, and this one was trained on {type(run.task).__name__}")
    count = len(problem.node_ids)
    if count <= 3:
        return Solution(problem, np.arange(count))
    slots = _bucket(count)
    cities: Any = Cities(np.pad(problem.unit_square(), ((0, slots - count), (0, 0))), np.arange(slots) < count)  # type: ignore[arg-type]
    best = _searcher(run.net, run.task, slots)(run.params, run.task.symmetries(cities))
    tours = [choices[:count] for choices in best.choices if run.task.is_valid(cities, choices)]
    if not tours:
        raise ValueError(f"The model found no valid tour of {problem.name}; its parameters may not be finite")
    order = min(tours, key=problem.tour_length)
    return Solution(problem, np.roll(order, -order.argmin()))


def _bucket(count: int) -> int:
    """Sizes are padded to 32, 48, 64, 96, 128 and so on, so that a new input rarely compiles."""
    power = max(32, 2 ** (count - 1).bit_length())
    return power * 3 // 4 if 32 < count <= power * 3 // 4 else power


@functools.lru_cache(maxsize=32)
def _searcher(net: PointerNet, task: TSP, slots: int) -> Callable[..., decoding.Best]:
    num_starts = int(np.clip(_SEARCH_BUDGET // slots**2, 1, slots))
    # The encoder's attention takes about 100 bytes per pair of items, so large problems go few views at a time.
    views_at_once = int(np.clip(2**25 // slots**2, 1, 8))
    search = functools.partial(decoding.best_path, net, num_starts=num_starts)
    chunk_size, most_devices = (1, views_at_once) if jax.default_backend() == "cpu" else (views_at_once, 1)
    return over_instances(lambda params, views: search(params, task, views), chunk_size, most_devices)
