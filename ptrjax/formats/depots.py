"""Finds the depot of a problem that does not name one."""

import re
from typing import TYPE_CHECKING

import numpy as np

from ptrjax.formats import names
from ptrjax.formats.options import Question

if TYPE_CHECKING:
    from ptrjax.formats.problem import Problem


def called_depot(problem: "Problem") -> list[int]:
    """Returns the rows that the table calls a depot, by a cell such as "Depot" or "Depot Berlin"."""
    texts = [cells for cells in (problem.labels, *(column.cells for column in problem.columns)) if cells]
    rows = {row for cells in texts for row, cell in enumerate(cells) if names.BASE.fullmatch(names.folded(cell))}
    return sorted(rows.union(_named(problem, names.BASE_AT)))


def _named(problem: "Problem", pattern: re.Pattern[str]) -> list[int]:
    return [row for row, name in enumerate(problem.labels or ()) if pattern.fullmatch(names.folded(name))]


def find_depot(problem: "Problem", loads: np.ndarray, load: str = "demand") -> int:
    """Finds the depot: the node that is called one, or else the only one without a load.

    If several have no load and the nodes have no names, it is the first. Any other doubt raises a `Question`.
    """
    free, called, describe = np.flatnonzero(loads == 0).tolist(), called_depot(problem), problem.describe
    if not free:
        return (called or [0])[0]
    bases = [row for row in called if not loads[row]]
    # If the first row has no demand, several "warehouses" with demands are its customers, not rival depots.
    rivals = called + _named(problem, names.MAYBE_BASE) if free[0] else called if len(called) == 1 else []
    if not bases and (loaded := [row for row in rivals if loads[row]]):
        raise Question(
            f"{describe(loaded[0])} is called a depot but has a {load}, and {describe(free[0])} has none",
            f"Name the depot with --start, and make its {load} 0",
        )
    choices = bases or free
    if len(choices) > 1 and (problem.labels or bases or problem.node_ids.argmin() or 0 not in choices):
        several = "; or, to use both, mark them in a column headed depot" if bases and load == "demand" else ""
        raise Question(
            f"{' and '.join(map(describe, choices[:2]))} have no {load}, so either may be the depot",
            f"Name it with --start{several}",
        )
    if not bases and choices[0] and choices[0] in problem.blank_demands:
        raise Question(
            f"the demand of {describe(choices[0])} is blank, so it may be the depot or have been left out",
            "If it is the depot, name it with --start; if not, fill in its demand and add a row for the depot",
        )
    return choices[0]
