"""Solving users' routing problems and job shops."""

import functools
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ptrjax.api.runs import load, pretrained
from ptrjax.api.stating import stated
from ptrjax.formats import Problem
from ptrjax.formats.options import Columns, Decimal, HiddenRows, Layout, Options, TimeUnit, Zeros
from ptrjax.formats.problem import is_frame
from ptrjax.formats.shops import Shop
from ptrjax.formats.text import PathLike
from ptrjax.kernels import Implementation
from ptrjax.nets import PointerNet, Policy
from ptrjax.pointing.run import Run
from ptrjax.runs.base import Trained


def solve(
    problem: Any,
    *,
    demands: Any = None,
    latlon: bool = False,
    capacity: float | None = None,
    start: int | str | None = None,
    open_path: bool = False,
    matrix: Any = None,
    fleet: Any = None,
    speed: float | None = None,
    vehicles: int | None = None,
    max_duration: float | str | None = None,
    max_distance: float | None = None,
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
    sheet: str | None = None,
    hidden_rows: HiddenRows | None = None,
    time_unit: TimeUnit | None = None,
) -> Any:
    """Finds a short tour, vehicle routes, a plan for a day of deliveries, a trip for prizes, or a shop's schedule.

    A trained network proposes answers, and local search improves them. The arguments from `columns` on are needed only
    for an ambiguous input. A ValueError then names the command-line option to give, which has the same name here.

    Args:
        problem: the path of a TSPLIB, CVRPLIB, Solomon, OPLib, job-shop, CSV or Excel file; a DataFrame; coordinates
            [N, 2] in any units; costs [N, N] from row to column; a `Problem`; or a `Shop`. A list of any of these, or
            an array with one more axis, is a batch.
        demands: [N] for an array or a DataFrame, or one such list for each problem of a batch.
        latlon: an array's columns are degrees of latitude and longitude, and its cost is in kilometres.
        capacity: what one vehicle can carry. It replaces a file's own capacity.
        start: the first node or the depot, by its name or its number. An array's rows are numbered from 1.
        open_path: do not return to the start.
        matrix: road distances or travel times between the stops: a file, a DataFrame, an array or OSRM's reply; a list
            of two of these; or a dict of them by unit, such as {"km": ..., "minutes": ...}.
        fleet: the kinds of vehicle: a file or a DataFrame with a row for each, or a list of `Vehicle`.
        speed: turns distances into travel times. Where times have a unit, it is in distance units an hour.
        vehicles: how many vehicles there are.
        max_duration: the longest shift, with waiting and service, such as "8h".
        max_distance: the longest route, or the longest trip for prizes.
        seconds: search each problem for this long. Without it the amount of search is fixed, and so is the answer.
        polish: improve the network's answer by local search.
        seed: the seed of the local search, and of the network's sampling.
        model: a run or its folder, in place of the weights that come with ptrjax. It is trained on the problem's task:
            `tsp`, `cvrp`, `vrp`, `orienteering` or `jobshop`. With the window decoder, a run of `atsp` finds tours too.
        implementation: the back end of the kernels. A run that is already open must have been opened with it.
        columns: a table's headings, or its columns' numbers from 1, by role: x, y, latitude, longitude, demand,
            capacity, id, name, and those of a day, such as opens, closes and service. Under "ignore", a list of those
            to solve without.
        encoding: the encoding of a file that is neither Unicode nor Windows-1252.
        delimiter: the character between a file's cells.
        decimal: a table's decimal mark. The other mark may then set thousands apart.
        header: whether a file's first row holds headings.
        layout: whether a table or an array lists points, or is a matrix of costs.
        zeros: whether a cost of 0, or a latitude and longitude of 0, is real or stands for what is missing.
        metric: the rule for distances between coordinates, such as "EXACT_2D", in place of a file's own.
        sheet: the workbook's sheet that lists the stops.
        hidden_rows: whether a workbook's hidden or filtered rows are read or skipped.
        time_unit: the unit of times that are written as bare numbers.

    Returns:
        A `Solution`, or a `Schedule` for a job shop; or a list of them for a batch.

    Raises:
        ValueError: if the input is malformed or ambiguous, or no plan is found. It then says which stops cannot be
            served, and why.

    Examples:
        >>> import ptrjax
        >>> solution = ptrjax.solve([[0, 0], [3, 4], [3, 0], [0, 4]], polish=False)
        >>> solution.cost, sorted(solution.tour)
        (14.0, [1, 2, 3, 4])
    """
    check_search(seconds, seed)
    if latlon and metric not in (None, "GREAT_CIRCLE"):
        raise ValueError(f"latlon means the metric GREAT_CIRCLE, and not {metric}")
    metric = "GREAT_CIRCLE" if latlon else metric
    options = Options.among(locals())
    is_batch = _is_batch(problem)
    sources, loads = (problem, demands) if is_batch else ([problem], [demands])
    if loads is not None and len(loads) != len(sources):
        raise ValueError(f"demands must have a list for each of the {len(sources)} problems, got {len(loads)}")
    problems = [
        stated(source, options, start, open_path, None if loads is None else loads[index])
        for index, source in enumerate(sources)
    ]
    if isinstance(model, Run) and implementation not in ("auto", _implementation_of(model.net)):
        raise ValueError(f"the model is open already; open it with load(..., implementation={implementation!r})")
    run: Any = model if model is None or isinstance(model, Trained) else load(model, implementation=implementation)
    for each in problems:
        check_solvable(each, run)
    solutions = solve_checked(problems, run, seconds, polish, seed, implementation)
    return solutions if is_batch else solutions[0]


def solve_checked(
    problems: Sequence[Problem | Shop],
    run: Run | None,
    seconds: float | None,
    polish: bool,
    seed: int,
    implementation: Implementation,
) -> list[Any]:
    """The search of `solve`, for what has passed `check_search` and `check_solvable`."""
    from ptrjax import solver  # Numba is slow to import, and training does not need it

    def model_for(problem: Problem | Shop) -> Run:
        return run or _shipped(solver.variant_of(problem).weights(problem, polish), implementation)

    def uses_seed(problem: Problem | Shop) -> bool:
        return solver.variant_of(problem).uses_seed(model_for(problem).net)

    if seed and not polish and seconds is None and not any(map(uses_seed, problems)):
        raise ValueError("a seed has no effect here without polish and without seconds, since the network is greedy")

    def propose(alike: Sequence[Problem | Shop], deadline: float | None, seed: int) -> list[list[Any]]:
        found: dict[Problem | Shop, list[Any]] = {}
        for chosen in dict.fromkeys(map(model_for, alike)):
            some = [each for each in alike if model_for(each) is chosen]
            found |= zip(some, solver.propose(chosen, some, deadline, seed, not polish), strict=True)
        return [found[each] for each in alike]

    return solver.search(problems, propose, polish=polish, seconds=seconds, seed=seed)


def check_search(seconds: float | None, seed: int) -> None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be positive, not {seconds}")
    if seed < 0:
        raise ValueError(f"seed must be zero or more, not {seed}")


def check_solvable(problem: Any, run: Any) -> None:
    """Raises if the problem plainly has no answer, or if the user's run cannot propose for it."""
    from ptrjax.solver import variant_of

    variant_of(problem).check(problem)
    if run is not None:
        variant_of(problem).check_model(problem, run.net, run.task)


def _implementation_of(net: Policy) -> Implementation:
    return getattr(net.pointer if isinstance(net, PointerNet) else net, "implementation", "auto")


@functools.cache
def _shipped(kind: str, implementation: Implementation) -> Run:
    return pretrained(kind, implementation=implementation)


def _is_batch(problem: Any) -> bool:
    if not isinstance(problem, list | tuple):
        return not isinstance(problem, Problem | Shop) and not is_frame(problem) and np.ndim(problem) == 3
    return (
        not problem
        or isinstance(problem[0], str | os.PathLike | Problem | Shop)
        or is_frame(problem[0])
        or np.ndim(problem[0]) == 2
    )
