"""Reads a table that has a row for each node."""

import collections

import numpy as np

from ptrjax.formats.cells import Row, Table, refuse_totals, which_decimal
from ptrjax.formats.columns import GLOBE, PLANE, Nodes, check_roles
from ptrjax.formats.depots import called_depot
from ptrjax.formats.names import to_names
from ptrjax.formats.numerals import is_ambiguous, to_numbers, whole_numbers
from ptrjax.formats.options import Question
from ptrjax.formats.problem import Column, Problem, check_size


def nodes_problem(table: Table, nodes: Nodes, name: str) -> Problem:
    check_size(len(nodes.rows))
    refuse_totals(nodes.rows[-1])
    _check_widths(nodes, table.delimiter)
    node_ids, labels, aliases = _identities(nodes, "name" in (table.options.columns or ()))
    check_roles(nodes, table.options, _start_words(node_ids, labels))
    on_globe = set(GLOBE) <= set(nodes.roles)
    if on_globe != (table.options.metric == "GREAT_CIRCLE") and table.options.metric:
        raise ValueError("--metric GREAT_CIRCLE goes with latitude and longitude, and any other with x and y")
    values = _numbers(table, nodes, GLOBE if on_globe else PLANE)
    capacities = set(values[~np.isnan(values[:, 3]), 3].tolist())
    if len(capacities) > 1:
        raise ValueError("vehicles of different capacities are not supported. Give one for all with --capacity")
    unused = nodes.unused()
    demands = nodes.column(nodes.roles["demand"][0]) if "demand" in nodes.roles else []
    problem = Problem(
        name,
        node_ids,
        values[:, :2],
        "GREAT_CIRCLE" if on_globe else "EXACT_2D",
        labels=labels,
        demands=values[:, 2] if "demand" in nodes.roles else None,
        capacity=capacities.pop() if capacities else None,
        aliases=aliases,
        columns=tuple(
            Column(heading, tuple("".join(row.written[x : x + 1]) for row in nodes.rows), x in unused)
            for x, heading in enumerate(nodes.headings)
        ),
        blank_demands=tuple(row for row, cell in enumerate(demands) if not cell),
    )
    _check_blanks(problem, nodes)
    return problem


def _start_words(node_ids: np.ndarray, labels: tuple[str, ...] | None) -> list[str]:
    """What to give --start for each node."""
    uses = collections.Counter(labels or ())
    return [
        repr(name) if uses[name] == 1 and name and not name.isdecimal() else f"number={number}"
        for name, number in zip(labels or [""] * len(node_ids), node_ids, strict=True)
    ]


def _check_blanks(problem: Problem, nodes: Nodes) -> None:
    """Raises for a blank demand, unless it is the only node without a demand or is called the depot."""
    if not problem.blank_demands or np.count_nonzero(problem.demands == 0) == 1:
        return
    called = set(called_depot(problem))
    if gaps := [row for row in problem.blank_demands if row not in called]:
        row = gaps[1] if gaps[0] == 0 and len(gaps) > 1 else gaps[0]  # the first row is the likeliest depot
        line = nodes.rows[row].line
        raise ValueError(f"line {line}: expected a number as the demand of {problem.describe(row)}, found a blank")


def _check_widths(nodes: Nodes, delimiter: str) -> None:
    width, usual = len(nodes.headings), min(len(row.written) for row in nodes.rows)
    last_is_unused = width - 1 in nodes.unused()
    for row in nodes.rows:
        # An unquoted 1,200 pushes its end into a last column of remarks, and that column's blank beyond it.
        is_pushed = last_is_unused and len(row.written) > usual == width and delimiter == ","
        if len(row.cells) > width or (is_pushed and all(cell.isdecimal() for cell in row.cells[-2:])):
            count = max(len(row.cells), width + 1)
            raise ValueError(f"line {row.line} has {count} columns, not {width}. Is a {delimiter!r} in it unquoted?")


def _numbers(table: Table, nodes: Nodes, pair: tuple[str, str]) -> np.ndarray:
    """[N, 4]: two coordinates, the demand, and the capacity or NaN."""
    blank = [""] * len(nodes.rows)
    first, second, demands, capacities = (
        nodes.column(nodes.roles[role][0]) if role in nodes.roles else blank for role in (*pair, "demand", "capacity")
    )
    demands = [cell or "0" for cell in demands]
    capacities = [cell or "nan" for cell in (capacities if table.options.capacity is None else blank)]
    rows = [Row(row.line, cells) for row, *cells in zip(nodes.rows, first, second, demands, capacities, strict=True)]
    places, loads = ([Row(row.line, row.cells[part]) for row in rows] for part in (slice(2), slice(2, 4)))
    # Coordinates are often pasted in with decimal points, so except in plain CSV the loads may still use commas.
    cells, given = demands + capacities, table.options.decimal
    is_pasted = to_numbers(first + second, ",") is None and to_numbers(first + second, ".") is not None
    if is_pasted and not table.is_plain() and any(map(is_ambiguous, cells)) and to_numbers(cells, ",") is not None:
        if not given and to_numbers(cells, ".") is not None:
            raise which_decimal(loads)
        return np.hstack([table._replace(decimal=".").numbers(places), table.numbers(loads)])
    return table.numbers(rows)


def _identities(
    nodes: Nodes, name_is_chosen: bool
) -> tuple[np.ndarray, tuple[str, ...] | None, tuple[tuple[str, ...], ...]]:
    """The nodes' numbers, the names that are shown, and the other columns by which a user may call them."""
    ids, names, places = ([nodes.column(x) for x in nodes.roles.get(role, ())] for role in ("id", "name", "place"))
    count = len(nodes.rows)
    texts = [
        column for column in names + ids + places if any(column) and (column in names or not whole_numbers(column))
    ]
    # A city that all the stops share is a poor name.
    shown = max(texts, key=lambda x: count if x in names and 2 * len(set(x)) > count else len(set(x)), default=None)
    shown = names[0] if name_is_chosen else shown
    # Stops that are called by numbers are shown by them, so those must be the numbers that --start takes.
    sources = ids[:1] or [column for column in names + places if len(set(whole_numbers(column) or ())) == count]
    numbers = (whole_numbers(sources[0]) if sources else None) or list(range(1, count + 1))
    if len(set(numbers)) < count:
        firsts: dict[int, int] = {}
        twice = next(row for row, number in enumerate(numbers) if firsts.setdefault(number, row) != row)
        raise Question(
            f"line {nodes.rows[twice].line}: node {numbers[twice]} is listed twice",
            f"If the rows are different stops, give --column ignore={nodes.heading(nodes.roles['id'][0])!r}",
        )
    aliases = tuple(to_names(column) or () for column in texts if column is not shown)
    return np.array(numbers), to_names(shown), aliases
