"""Reads a table that has a row for each node."""

import dataclasses

import numpy as np

from ptrjax.formats import marks
from ptrjax.formats.cells import Row, Table, refuse_totals, which_decimal
from ptrjax.formats.column_checks import check_roles
from ptrjax.formats.columns import GLOBE, PLANE, Nodes
from ptrjax.formats.day import check_nodes
from ptrjax.formats.depots import called_depot
from ptrjax.formats.drafts import Draft
from ptrjax.formats.headings import unit_of
from ptrjax.formats.hours import read_durations, read_hours
from ptrjax.formats.names import to_names
from ptrjax.formats.numerals import is_ambiguous, to_numbers, whole_numbers
from ptrjax.formats.options import DAY_ROLES, Question
from ptrjax.formats.pairs import read_loads
from ptrjax.formats.problem import Column, Problem, check_size

_AMOUNTS = {"demand": "0", "capacity": "nan", "pickup": "0", "prize": "0"}  # and what a blank means
_IGNORE = ". To solve without the column, give --column ignore={!r}"


def nodes_draft(table: Table, nodes: Nodes, name: str) -> Draft:
    """Reads the stops, and what the table says of their day."""
    options = table.options
    check_size(len(nodes.rows))
    refuse_totals(nodes.rows[-1])
    if table.is_sheet:  # where a cell beyond the header is a remark, and not the sign of a stray delimiter
        width = max(len(row.cells) for row in nodes.rows)
        nodes = nodes._replace(
            headings=[*nodes.headings, *(f"column {x + 1}" for x in range(len(nodes.headings), width))]
        )
    _check_widths(nodes, table.delimiter)
    nodes = marks.with_roles_by_cells(nodes, options)
    if set(DAY_ROLES).intersection(nodes.roles) - {"depot", "type"}:
        check_nodes(len(nodes.rows))
    node_ids, labels, aliases = _identities(nodes, "name" in (options.columns or ()))
    check_roles(nodes, options)
    on_globe = set(GLOBE) <= set(nodes.roles)
    if on_globe != (options.metric == "GREAT_CIRCLE") and options.metric:
        raise ValueError("--metric GREAT_CIRCLE goes with latitude and longitude, and any other with x and y")
    points, amounts = _numbers(table, nodes, GLOBE if on_globe else PLANE)
    capacities = set(amounts["capacity"][~np.isnan(amounts["capacity"])].tolist())
    if len(capacities) > 1:
        raise ValueError("the stops' table has different capacities. Give one with --capacity, or several in a --fleet")
    unused = nodes.unused()
    problem = Problem(
        name,
        node_ids,
        points,
        "GREAT_CIRCLE" if on_globe and points is not None else "EXACT_2D",
        labels=labels,
        capacity=capacities.pop() if capacities else None,
        aliases=aliases,
        columns=tuple(
            Column(heading, tuple("".join(row.written[x : x + 1]) for row in nodes.rows), x in unused)
            for x, heading in enumerate(nodes.headings)
        ),
        prizes=amounts["prize"] if "prize" in nodes.roles else None,
    )
    demands, pickups, pairs = read_loads(problem, nodes, amounts["demand"], amounts["pickup"])
    depots = marks.marked_depots(nodes, demands + pickups)
    if "demand" in nodes.roles:
        others = {*depots, *np.flatnonzero(pickups), *(row for *rows, _ in pairs for row in rows)}
        blanks = [row for row, cell in enumerate(nodes.cells("demand")) if not cell and row not in others]
        problem = dataclasses.replace(problem, demands=demands, blank_demands=tuple(blanks))
        _check_blanks(problem, nodes, others)
    headings = {role: nodes.heading(indices[0]) for role, indices in nodes.roles.items()}
    timed = [headings[role] for role in ("opens", "closes", "window", "service") if role in headings]
    return Draft(
        problem,
        windows=read_hours(nodes, table.decimal, _IGNORE),
        service=read_durations(nodes, "service", "service", table.decimal, _IGNORE),
        pickups=pickups if pickups.any() else None,
        pairs=pairs,
        depots=depots,
        load_unit=unit_of(headings.get("demand") or headings.get("pickup", "")),
        without_times=" ".join(f"--column ignore={heading!r}" for heading in timed),
    )


def _check_blanks(problem: Problem, nodes: Nodes, others: set[int]) -> None:
    """Raises for a blank demand, unless it is the only node without a load or is called the depot."""
    if not problem.blank_demands or len(set(np.flatnonzero(problem.demands == 0)) - others) == 1:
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


def _numbers(table: Table, nodes: Nodes, pair: tuple[str, str]) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """The coordinates [N, 2], if all nodes have them, and the amounts [N] by their roles."""
    places = [nodes.cells(role) for role in pair]
    if table.options.matrix is not None and not all(places[0] + places[1]):
        for role in pair:  # a map needs them all, so they are listed as unused
            nodes.roles.pop(role, None)
        places = []
    given = [
        role for role in _AMOUNTS if role in nodes.roles and (role != "capacity" or table.options.capacity is None)
    ]
    loads = [[cell or _AMOUNTS[role] for cell in nodes.cells(role)] for role in given]
    values = _converted(table, nodes, places, loads)
    amounts = {role: np.full(len(values), float(blank)) for role, blank in _AMOUNTS.items()}
    return values[:, :2] if places else None, amounts | dict(zip(given, values.T[len(places) :], strict=True))


def _converted(table: Table, nodes: Nodes, places: list[list[str]], loads: list[list[str]]) -> np.ndarray:
    def rows(columns: list[list[str]]) -> list[Row]:
        return [Row(row.line, cells) for row, *cells in zip(nodes.rows, *columns, strict=True)]

    if not places + loads:
        return np.zeros((len(nodes.rows), 0))
    # Coordinates are often pasted in with decimal points, so except in plain CSV the loads may still use commas.
    points, cells = ([cell for column in columns for cell in column] for columns in (places, loads))
    is_pasted = not table.is_plain() and to_numbers(points, ",") is None and to_numbers(points, ".") is not None
    if is_pasted and any(map(is_ambiguous, cells)) and to_numbers(cells, ",") is not None:
        if not table.options.decimal and to_numbers(cells, ".") is not None:
            raise which_decimal(rows(loads))
        return np.hstack([table._replace(decimal=".").numbers(rows(places)), table.numbers(rows(loads))])
    return table.numbers(rows(places + loads))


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
