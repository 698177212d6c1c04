"""Sorts a table's loads into deliveries from the depot, pickups for the depot, and pairs of stops."""

import collections
from collections.abc import Iterator

import numpy as np

from ptrjax.formats import headings, marks
from ptrjax.formats.columns import Nodes
from ptrjax.formats.names import Finder, folded
from ptrjax.formats.options import Question
from ptrjax.formats.problem import Problem

Pairs = tuple[tuple[int, int, float], ...]


def read_loads(
    problem: Problem, nodes: Nodes, demands: np.ndarray, pickups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Pairs]:
    """Returns the demands, pickups and pairs as `Day` has them, from the numbers in the first two's columns."""
    if not {"type", "pair", "deliver_to", "pickup_from"} & set(nodes.roles):
        return demands, pickups, ()
    demands, pickups, pairs = demands.copy(), pickups.copy(), []
    links = list(dict.fromkeys([*_shared(problem, nodes), *_named(problem, nodes)]))
    typed = marks.typed_pickups(nodes)
    for pickup, delivery in links:
        loads = {abs(float(load)) for load in (demands[pickup], pickups[pickup], demands[delivery])} - {0}
        both = f"{problem.describe(pickup)} and {problem.describe(delivery)}"
        if len(loads) > 1 or pickups[delivery] or typed[delivery]:
            raise ValueError(f"{both} are a pair, so the second must deliver just what the first picks up")
        pairs.append((pickup, delivery, max(loads, default=0.0)))
    paired = [row for link in links for row in link]
    demands[paired], pickups[paired], typed[paired] = 0, 0, False
    moved = typed & (pickups == 0)
    if (empty := moved & (demands == 0)).any():
        raise Question(
            f"{problem.describe(int(empty.argmax()))} is a pickup, but has neither a load nor a delivery of its own",
            "Name their column, with --column demand=HEADING or --column pair=HEADING",
        )
    pickups[moved], demands[moved] = np.abs(demands[moved]), 0
    return demands, pickups, tuple(pairs)


def _shared(problem: Problem, nodes: Nodes) -> Iterator[tuple[int, int]]:
    """The pairs whose rows share a value in the column of pairs."""
    if "pair" not in nodes.roles:
        return
    groups = collections.defaultdict(list)
    for row, cell in enumerate(nodes.cells("pair")):
        if cell not in ("", "-"):
            groups[folded(cell)].append(row)
    picks_up, heading = marks.pickup_sides(nodes), nodes.heading(nodes.roles["pair"][0])
    if not picks_up.any():
        raise Question(
            f"{heading!r} pairs stops, but nothing says which of them picks up",
            f"Add a column headed type, with pickup or delivery; or give --column ignore={heading!r}",
        )
    is_reference = headings.ORDER.fullmatch(headings.simplified(heading))  # which plain deliveries have too
    for key, rows in groups.items():
        sides = picks_up[rows].tolist()
        if sorted(sides) == [False, True]:
            yield rows[sides.index(True)], rows[sides.index(False)]
        elif len(set(sides)) > 1 or not (is_reference or (key == "0" and not any(sides))):
            raise ValueError(
                f"line {nodes.rows[rows[0]].line}: {heading} {key[:40]!r} must be on one pickup and one delivery, "
                f"but is on {sum(sides)} and {len(sides) - sum(sides)}"
            )


def _named(problem: Problem, nodes: Nodes) -> Iterator[tuple[int, int]]:
    """The pairs in which one row names the other."""
    # In Li and Lim's tables 0 means no partner, and is the depot's number.
    none = {"", "-", "-1"} | (set() if 0 in problem.node_ids[1:] else {"0", "0.0"})
    finder = Finder(problem.node_ids.tolist(), (problem.labels or (), *problem.aliases))
    for role in "deliver_to", "pickup_from":
        for row, cell in enumerate(nodes.cells(role)):
            if cell in none:
                continue
            if len(found := finder.rows(cell)) != 1 or found == [row]:
                heading = nodes.heading(nodes.roles[role][0])
                raise ValueError(
                    f"line {nodes.rows[row].line}: {heading} {cell[:40]!r} must be the name or number of one other "
                    f"stop. To solve without the column, give --column ignore={heading!r}"
                )
            yield (row, found[0]) if role == "deliver_to" else (found[0], row)
