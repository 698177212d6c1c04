"""What tours and plain vehicle routes share: either decoder proposes for them."""

import abc
import contextlib
import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ptrjax.base import Instance
from ptrjax.decoding.rebuilding import rebuild
from ptrjax.devices.memory import BUCKETS, bucket
from ptrjax.formats.plane import in_plane
from ptrjax.formats.problem import Problem
from ptrjax.nets import Policy
from ptrjax.progress import Progress
from ptrjax.solver.solution import Solution
from ptrjax.solver.variants.base import Variant
from ptrjax.solver.views import Model, Scene, propose_in_views, scene_from
from ptrjax.tasks import Graph, Task

_SMALL_BEFORE_POLISH, _SMALL_ALONE = 104, 56  # nodes
_FEWEST_CUTS_ALONE, _AMPLE_PASSES_PER_NODE = 8_000, 4
_MOST_CUTS = {False: 600_000, True: 1_800_000}
_SHRINKING = 0.35  # the power of trained size / size that scales the costs of a larger problem; found by trial


class Plain[A](Variant[Problem, A]):
    """A proposal is a path of rows, in which the depot's row ends a route.

    Attributes:
        passes: the window decoder's, before polish and alone. A small problem gets more, and a huge one fewer.
    """

    passes: ClassVar[tuple[int, int]]

    @classmethod
    def weights(cls, problem: Problem, polish: bool) -> str:
        """The glimpse decoder is far faster on a small problem, and as good a start, but makes little of directions."""
        is_small = len(problem) <= (_SMALL_BEFORE_POLISH if polish else _SMALL_ALONE * (problem.matrix is None))
        return cls.task + ("" if is_small and not problem.is_directed() else "_window")

    @classmethod
    def check_model(cls, problem: Problem, net: Policy, task: Task) -> None:
        super().check_model(problem, net, task)
        if net.reencodes:
            return
        if not task.multi_start:
            raise ValueError("solve tries every start, so it needs a model trained without fixed_start")
        if len(problem) > (most := BUCKETS[-1]):
            raise ValueError(f"{problem.name} has over {most:,} nodes, so it needs a model with the window decoder")

    @classmethod
    def propose(
        cls, model: Model, problems: Sequence[Problem], deadline: float | None, seed: int, alone: bool
    ) -> list[list[np.ndarray]]:
        rows = [problem.rows_from_start() for problem in problems]
        if model.net.reencodes:
            graphs, seeds = list(map(cls.graph, problems, rows)), [seed] * len(rows)
            passes = [math.inf if deadline and alone else cls._passes(len(problem), alone) for problem in problems]
            with contextlib.closing(Progress("Decoding")) as progress:
                paths = rebuild(
                    model.net, model.params, graphs, [None] * len(rows), seeds, passes, deadline, progress.advance
                )
            return [[order[path]] for order, path in zip(rows, paths, strict=True)]
        slots, size = bucket(len(problems[0])), model.task.settings()["size"]

        def instance(problem: Problem, order: np.ndarray) -> Instance:
            # The bias counts in gaps between neighbours. Far above the trained size, long ways look too long.
            shrinking = min(1, size / len(order)) ** _SHRINKING
            scene = scene_from(in_plane(problem)[order], problem.costs(order), slots, shrinking)
            return cls.instance(problem, order, scene)

        found = propose_in_views(model, list(map(instance, problems, rows)), deadline, seed, alone)
        return [[order[path] for path in paths] for order, paths in zip(rows, found, strict=True)]

    @classmethod
    @abc.abstractmethod
    def instance(cls, problem: Problem, rows: np.ndarray, scene: Scene) -> Instance:
        """The problem as the glimpse decoder sees it, with its nodes in the order of `rows`."""

    @classmethod
    def graph(cls, problem: Problem, rows: np.ndarray) -> Graph:
        """The same for the window decoder."""
        points = in_plane(problem)[rows] if problem.matrix is None else None
        return Graph(
            np.arange(len(rows)), lambda a, b: problem.between(rows[a], rows[b]), problem.is_directed(), points
        )

    @abc.abstractmethod
    def paths(self, answer: A, /) -> list[np.ndarray]:
        """An answer as `Solution.paths`."""

    def solution(self, answer: A, proposed: A) -> Solution:
        return Solution(self.problem, self.paths(answer), self.paths(proposed))

    @classmethod
    def _passes(cls, size: int, alone: bool) -> float:
        fewest = alone * min(_FEWEST_CUTS_ALONE / size, _AMPLE_PASSES_PER_NODE * size)
        return min(max(cls.passes[alone], fewest), _MOST_CUTS[alone] / size)
