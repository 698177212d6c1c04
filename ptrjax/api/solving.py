"""Solving users' routing problems."""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ptrjax.api.runs import load, pretrained
from ptrjax.devices.memory import BUCKETS
from ptrjax.formats import Problem, read_problem
from ptrjax.formats.options import Columns, Decimal, Layout, Options, Zeros
from ptrjax.formats.problem import is_frame
from ptrjax.formats.text import PathLike, reading
from ptrjax.kernels import Implementation
from ptrjax.nets import PointerNet, Policy, WindowPolicy
from ptrjax.pointing.run import Run
from ptrjax.runs.base import Trained
from ptrjax.tasks import ATSP, BUILT_IN

if TYPE_CHECKING:
    from ptrjax.solver import Solution

_SMALL_BEFORE_POLISH, _SMALL_ALONE = 104, 56  # nodes


def solve(
    problem: Any,
    *,
    demands: Any = None,
    latlon: bool = False,
    capacity: float | None = None,
    start: int | str | None = None,
    open_path: bool = False,
    seconds: float | None = None,
    polish: bool = True,
    seed: int = 0,
    model: PathLike | Run | None = None,
    implementation: Implementation = "auto",
    columns: Columns | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: Decimal | None = None,
    header: bool | None = None,
    layout: Layout | None = None,
    zeros: Zeros | None = None,
    metric: str | None = None,
) -> Any:
    """Finds a short tour or, where the nodes have demands, short vehicle routes.

    A trained network proposes answers, and local search improves them. The arguments from `columns` on are needed only
    for an ambiguous input. A ValueError then names the command-line option to give, which has the same name here.

    Args:
        problem: the path of a TSPLIB, CVRPLIB or CSV file; a DataFrame; coordinates [N, 2] in any units; costs [N, N]
            from row to column; or a `Problem`. A list of any of these, or an array with one more axis, is a batch.
        demands: [N] for an array or a DataFrame, or one such list for each problem of a batch.
        latlon: an array's columns are degrees of latitude and longitude, and its cost is in kilometres.
        capacity: what one vehicle can carry. It replaces a file's own capacity.
        start: the first node or the depot, by its name or its number. An array's rows are numbered from 1.
        open_path: do not return to the start.
        seconds: search each problem for this long. Without it the amount of search is fixed, and so is the answer.
        polish: improve the network's answer by local search.
        seed: the seed of the local search, and of the network's sampling.
        model: a run trained on `tsp` or `cvrp`, or its folder, in place of the weights that come with ptrjax. With the
            window decoder, a run of `atsp` also finds tours.
        implementation: the back end of the kernels. A run that is already open must have been opened with it.
        columns: a table's headings, or its columns' numbers from 1, by role: x, y, latitude, longitude, demand,
            capacity, id and name. Under "ignore", a list of those to solve without.
        encoding: the encoding of a file that is neither Unicode nor Windows-1252.
        delimiter: the character between a file's cells.
        decimal: a table's decimal mark. The other mark may then set thousands apart.
        header: whether a file's first row holds headings.
        layout: whether a table or an array lists points, or is a matrix of costs.
        zeros: whether a cost of 0, or a latitude and longitude of 0, is real or stands for what is missing.
        metric: the rule for distances between coordinates, such as "EXACT_2D", in place of a file's own.

    Returns:
        A `Solution`, or a list of them for a batch.

    Examples:
        >>> import ptrjax
        >>> solution = ptrjax.solve([[0, 0], [3, 4], [3, 0], [0, 4]], polish=False)
        >>> solution.cost, sorted(solution.tour)
        (14.0, [1, 2, 3, 4])
    """
    from ptrjax import solver  # Numba is slow to import, and training does not need it

    check_search(seconds, seed)
    if latlon and metric not in (None, "GREAT_CIRCLE"):
        raise ValueError(f"latlon means the metric GREAT_CIRCLE, and not {metric}")
    metric = "GREAT_CIRCLE" if latlon else metric
    options = Options(columns, encoding, delimiter, decimal, header, layout, zeros, metric, capacity)
    is_batch = _is_batch(problem)
    sources, loads = (problem, demands) if is_batch else ([problem], [demands])
    if loads is not None and len(loads) != len(sources):
        raise ValueError(f"demands must have a list for each of the {len(sources)} problems, got {len(loads)}")
    problems = [
        _stated(source, None if loads is None else loads[index], options, start, open_path)
        for index, source in enumerate(sources)
    ]
    if isinstance(model, Run) and implementation not in ("auto", _implementation_of(model.net)):
        raise ValueError(f"the model is open already; open it with load(..., implementation={implementation!r})")
    run: Any = model if model is None or isinstance(model, Trained) else load(model, implementation=implementation)
    for each in problems:
        check_model(run, each)

    def model_for(problem: Problem) -> Run:
        return run or _shipped(_better_weights(problem, polish), implementation)

    if seed and not polish and seconds is None and not any(_has_window(model_for(each)) for each in problems):
        raise ValueError("a seed has no effect here without polish and without seconds, since the network is greedy")

    def propose(alike: Sequence[Problem], deadline: float | None, seed: int) -> list[list[np.ndarray]]:
        found: dict[Problem, list[np.ndarray]] = {}
        for chosen in dict.fromkeys(map(model_for, alike)):
            some = [each for each in alike if model_for(each) is chosen]
            found |= zip(some, solver.propose(chosen, some, deadline, seed, not polish), strict=True)
        return [found[each] for each in alike]

    solutions: list[Solution] = solver.search(problems, propose, polish=polish, seconds=seconds, seed=seed)
    return solutions if is_batch else solutions[0]


def check_search(seconds: float | None, seed: int) -> None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be positive, not {seconds}")
    if seed < 0:
        raise ValueError(f"seed must be zero or more, not {seed}")


def _stated(source: Any, demands: Any, options: Options, start: int | str | None, open_path: bool) -> Problem:
    """A problem with all that the user has said of it. An error names the file."""
    is_named = isinstance(source, str | os.PathLike | Problem)
    if is_named and demands is not None:
        raise ValueError("demands describe an array or a DataFrame; a file or a Problem states its own")
    if isinstance(source, Problem):
        options.refuse("a Problem, which is read already", *(x for x in vars(options) if x != "capacity"))
    problem = source if isinstance(source, Problem) else read_problem(source, **vars(options))
    if demands is not None:
        problem = _with_demands(problem, demands, source)
    with reading(problem.name if isinstance(source, Problem) else source) if is_named else contextlib.nullcontext():
        return problem.stated(capacity=options.capacity, start=start, open_path=open_path)


def _with_demands(problem: Problem, demands: Any, source: Any) -> Problem:
    if problem.demands is not None or isinstance(demands, Mapping):
        raise ValueError("give the demands once: as a column of the DataFrame, or as a list in the order of the rows")
    if is_frame(source) and hasattr(demands, "reindex") and set(demands.index) == set(source.index):
        demands = demands.reindex(source.index)  # a Series goes by its labels
    return dataclasses.replace(problem, demands=demands)


def check_model(run: Trained | None, problem: Problem) -> None:
    if run is None:
        return
    # The window decoder sees only costs, so either kind of tour will do.
    is_tour = _has_window(run) and isinstance(run.task, ATSP) and problem.demands is None
    if not (is_tour or isinstance(run.task, BUILT_IN[_kind(problem)])):
        trained = type(run.task).__name__
        raise ValueError(
            f"{problem.name} needs a model trained on {_kind(problem)}, and this one was trained on {trained}"
        )
    if _has_window(run):
        return
    if not run.task.multi_start:
        raise ValueError("solve tries every start, so it needs a model trained without fixed_start")
    if len(problem) > BUCKETS[-1]:
        raise ValueError(f"{problem.name} has over {BUCKETS[-1]:,} nodes, so it needs a model with the window decoder")


def _has_window(run: Trained) -> bool:
    return isinstance(run.net, WindowPolicy)


def _implementation_of(net: Policy) -> Implementation:
    return getattr(net.pointer if isinstance(net, PointerNet) else net, "implementation", "auto")


def _kind(problem: Problem) -> str:
    return "tsp" if problem.demands is None else "cvrp"


def _better_weights(problem: Problem, polish: bool) -> str:
    """The glimpse decoder is far faster on a small problem, and as good a start, but it makes little of directions."""
    is_small = len(problem) <= (_SMALL_BEFORE_POLISH if polish else _SMALL_ALONE * (problem.matrix is None))
    return _kind(problem) + ("" if is_small and not problem.is_directed() else "_window")


@functools.cache
def _shipped(kind: str, implementation: Implementation) -> Run:
    return pretrained(kind, implementation=implementation)


def _is_batch(problem: Any) -> bool:
    if not isinstance(problem, list | tuple):
        return not isinstance(problem, Problem) and not is_frame(problem) and np.ndim(problem) == 3
    return (
        not problem
        or isinstance(problem[0], str | os.PathLike | Problem)
        or is_frame(problem[0])
        or np.ndim(problem[0]) == 2
    )
