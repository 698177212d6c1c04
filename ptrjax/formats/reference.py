"""Best known costs of a test set."""

import numpy as np

from ptrjax.formats.cells import MOST_TITLE_ROWS, Row, Table, one_reading
from ptrjax.formats.options import Options, Question
from ptrjax.formats.text import PathLike, read_text, reading

_COLUMNS = ("index", "length")


def read_reference_costs(path: PathLike) -> np.ndarray:
    """Reads the best known cost of each instance of a test set.

    Args:
        path: a CSV file with the columns `index` and `length`, and one row for each instance from 0.

    Returns:
        The costs [B], in the order of their indices.
    """
    with reading(path):
        try:
            return one_reading(read_text(path), Options(), _costs, np.array_equal, most_rows=10**6)
        except Question as question:
            raise ValueError(f"{question.cause}. Use commas between cells, and only decimal points") from None


def _costs(table: Table) -> np.ndarray:
    rows = table.rows
    headers = [[cell.lower() for cell in row.cells] for row in rows[:MOST_TITLE_ROWS]]
    start = next((number for number, cells in enumerate(headers) if set(_COLUMNS) <= set(cells)), None)
    if start is None:
        raise ValueError("it must be CSV with the columns index and length")
    width, places = len(headers[start]), [headers[start].index(name) for name in _COLUMNS]
    if wide := next((row for row in rows[start:] if len(row.cells) > width), None):
        raise ValueError(f"line {wide.line} has {len(wide.cells)} columns, not {width}")
    pairs = [Row(row.line, list(map(row.cell, places))) for row in rows[start + 1 :]]
    indices, costs = table.numbers(pairs).reshape(-1, 2).T
    if sorted(indices) != list(range(len(costs))) or not ((costs > 0) & (costs < np.inf)).all():
        raise ValueError("it must give one positive length for each index from 0")
    return costs[np.argsort(indices)]
