"""Reads a problem from a table, which lists either nodes or the costs between them."""

from typing import Any

import numpy as np

from ptrjax.formats import columns
from ptrjax.formats.cells import Row, Table, one_reading
from ptrjax.formats.completing import completed
from ptrjax.formats.drafts import Draft
from ptrjax.formats.matrices import find_square, likely_fault, matrix_problem, shape_fault
from ptrjax.formats.nodes import nodes_draft
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import skipped


def parse_table(text: str | list[Row], name: str, options: Options | None = None) -> Problem:
    """Reads CSV text or a sheet's rows, together with the fleet and the roads that the options name."""
    options = options or Options()
    draft = one_reading(text, options, lambda table: _draft(table, name), _same)
    unused = [column.heading.strip() for column in draft.problem.columns if column.is_unused]
    if any(unused):
        skipped(f"these columns of {name}, which do not affect the answer: {', '.join(filter(None, unused))[:200]}")
    return completed(draft, options)


def _same(a: Draft, b: Draft) -> bool:
    def numbers(draft: Draft) -> list[Any]:
        fields = ("node_ids", "coordinates", "matrix", "demands", "capacity", "prizes")
        times = [each and np.nan_to_num(each.values) for each in (draft.windows, draft.service)]
        return [*(getattr(draft.problem, field) for field in fields), *times, draft.pickups, draft.pairs]

    return all(map(np.array_equal, numbers(a), numbers(b)))


def _draft(table: Table, name: str) -> Draft:
    options = table.options
    if options.layout == "matrix":
        options.refuse("a matrix", "columns")
        if not (square := find_square(table)):
            raise ValueError(likely_fault(table) or shape_fault(table))
        return Draft(matrix_problem(table, square, name))
    square = None if options.layout or options.columns else find_square(table)
    nodes = columns.headed(table)
    if nodes and square and not square.targets and (len(square.rows) <= 3 or not nodes.unused()):
        square = None  # its headings are roles, and not the names of nodes
    if not square:
        return nodes_draft(table, nodes or _unheaded(table), name)
    matrix = matrix_problem(table, square, name)
    if not (square.targets and nodes) and _fits_as_nodes(table, nodes):
        raise Question("it can be read as points or as a matrix of costs", "Give --layout points or --layout matrix")
    return Draft(matrix)


def _unheaded(table: Table) -> columns.Nodes:
    """Calls `columns.unheaded`. If that fails and the table looks like a faulty matrix, reports that fault."""
    try:
        return columns.unheaded(table)
    except ValueError as error:
        is_settled = isinstance(error, Question) or table.options.layout or table.options.columns
        if is_settled or not (fault := likely_fault(table)):
            raise
        raise ValueError(fault) from None


def _fits_as_nodes(table: Table, nodes: columns.Nodes | None) -> bool:
    try:
        nodes_draft(table, nodes or columns.unheaded(table), "")
    except ValueError as error:
        return isinstance(error, Question)
    return True
