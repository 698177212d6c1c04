"""The network's answers to users' problems."""

import contextlib
import math
from collections.abc import Sequence

import numpy as np

from ptrjax.decoding.rebuilding import rebuild
from ptrjax.formats.plane import in_plane
from ptrjax.formats.problem import Problem
from ptrjax.nets import WindowPolicy
from ptrjax.solver.loads import whole_loads
from ptrjax.solver.progress import Progress
from ptrjax.solver.views import Model, propose_in_views
from ptrjax.tasks import Graph

# By (vehicles, alone). A small problem gets more passes than these, and a huge one fewer.
_PASSES = {(False, False): 5, (False, True): 22, (True, False): 30, (True, True): 110}
_FEWEST_CUTS_ALONE, _AMPLE_PASSES_PER_NODE = 8_000, 4
_MOST_CUTS = {False: 600_000, True: 1_800_000}


def propose(
    model: Model, problems: Sequence[Problem], deadline: float | None = None, seed: int = 0, alone: bool = False
) -> list[list[np.ndarray]]:
    """One or more paths of rows for each problem. They are of one kind, and in a path the depot's row ends a route.

    A deadline is a reading of `time.monotonic`. `alone` says that no polish follows, so the network gets its time.
    """
    if not isinstance(model.net, WindowPolicy):
        return propose_in_views(model, problems, deadline, seed, alone)
    rows = [problem.rows_from_start() for problem in problems]
    graphs = list(map(_graph, problems, rows))
    passes = [math.inf if deadline and alone else _passes(problem, alone) for problem in problems]
    with contextlib.closing(Progress("Decoding")) as progress:
        paths = rebuild(
            model.net, model.params, graphs, [None] * len(rows), [seed] * len(rows), passes, deadline, progress.advance
        )
    return [[order[path]] for order, path in zip(rows, paths, strict=True)]


def _passes(problem: Problem, alone: bool) -> float:
    fewest = alone * min(_FEWEST_CUTS_ALONE / len(problem), _AMPLE_PASSES_PER_NODE * len(problem))
    return min(max(_PASSES[problem.demands is not None, alone], fewest), _MOST_CUTS[alone] / len(problem))


def _graph(problem: Problem, rows: np.ndarray) -> Graph:
    points = in_plane(problem)[rows] if problem.matrix is None else None
    graph = Graph(np.arange(len(rows)), lambda a, b: problem.between(rows[a], rows[b]), problem.is_directed(), points)
    if problem.demands is None:
        return graph
    demands, capacity = whole_loads(problem)
    return graph._replace(demands=demands[rows], capacity=capacity)
