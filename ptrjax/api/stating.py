"""A problem with all that the user has said of it. It does not import JAX, so a refusal is quick."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ptrjax.formats import Problem, read_problem
from ptrjax.formats.options import Options
from ptrjax.formats.problem import is_frame
from ptrjax.formats.shops import Shop
from ptrjax.formats.text import reading


def stated(source: Any, options: Options, start: int | str | None, open_path: bool, demands: Any = None) -> Any:
    """Reads the source if need be, and applies the options. An error names the file."""
    is_read = isinstance(source, Problem | Shop)
    is_named = is_read or isinstance(source, str | os.PathLike)
    if is_named and demands is not None:
        raise ValueError("demands describe an array or a DataFrame; a file or a Problem states its own")
    if is_read:
        what = f"a {type(source).__name__}, which is read already"
        options.refuse(what, *(x for x in vars(options) if x != "capacity"))
    problem = source if is_read else read_problem(source, **vars(options))
    if demands is not None:
        problem = _with_demands(problem, demands, source)
    with reading(problem.name if is_read else source) if is_named else contextlib.nullcontext():
        if isinstance(problem, Problem):
            return problem.stated(capacity=options.capacity, start=start, open_path=open_path)
        options.refuse("a job shop", "capacity")
        if open_path or start is not None:
            raise ValueError(f"{'--open' if open_path else '--start'} does not apply to a job shop")
        return problem


def _with_demands(problem: Any, demands: Any, source: Any) -> Problem:
    if problem.demands is not None or isinstance(demands, Mapping):
        raise ValueError("give the demands once: as a column of the DataFrame, or as a list in the order of the rows")
    if is_frame(source) and hasattr(demands, "reindex") and set(demands.index) == set(source.index):
        demands = demands.reindex(source.index)  # a Series goes by its labels
    return dataclasses.replace(problem, demands=demands)
