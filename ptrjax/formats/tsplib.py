"""Problems in TSPLIB's syntax, which CVRPLIB shares."""

import dataclasses
import re

import numpy as np

from ptrjax.formats.keywords import File, converted, split
from ptrjax.formats.problem import Problem
from ptrjax.formats.text import printable
from ptrjax.formats.tsplib_days import with_day

# A triangle's indices, row by row, and its offset from the diagonal. Column by column is its mirror image's order.
_TRIANGLES = {
    **dict.fromkeys(("UPPER_ROW", "LOWER_COL"), (np.triu_indices, 1)),
    **dict.fromkeys(("LOWER_ROW", "UPPER_COL"), (np.tril_indices, -1)),
    **dict.fromkeys(("UPPER_DIAG_ROW", "LOWER_DIAG_COL"), (np.triu_indices, 0)),
    **dict.fromkeys(("LOWER_DIAG_ROW", "UPPER_DIAG_COL"), (np.tril_indices, 0)),
}


def is_tsplib(text: str) -> bool:
    return bool(re.search(r"^[ \t]*(NODE_COORD_SECTION|EDGE_WEIGHT_[A-Z]+)\b", text[:100_000], re.I | re.M))


def parse_tsplib(text: str, default_name: str) -> Problem:
    """Parses a routing problem. A keyword that it does not support is an error, and is never ignored."""
    file = split(text)
    metric = file.word("EDGE_WEIGHT_TYPE")
    explicit = metric == "EXPLICIT"
    if explicit != ("EDGE_WEIGHT_SECTION" in file.header):
        raise ValueError("EDGE_WEIGHT_TYPE EXPLICIT and an EDGE_WEIGHT_SECTION must come together")
    drawn_only = explicit and "NODE_COORD_SECTION" not in file.header
    section = "DISPLAY_DATA_SECTION" if drawn_only else "NODE_COORD_SECTION"
    points = file.by_node(section, 2, "two coordinates") if not explicit or section in file.header else {}
    demands = file.by_node("DEMAND_SECTION", 1, "a demand") if explicit and "DEMAND_SECTION" in file.header else {}
    needed = {"VRP": "DEMAND", "OP": "NODE_SCORE", "TW": "TIME_WINDOW", "VRPB": "BACKHAUL"}
    for name in (name for part, name in needed.items() if part in file.type):
        file.word(f"{name}_SECTION")
    matrix = _matrix(file) if explicit else None
    # A matrix's rows go by node number, in whatever order a section lists the nodes.
    nodes = list(points) if matrix is None else sorted(points or demands or range(1, len(matrix) + 1))
    problem = Problem(
        printable(file.header.get("NAME") or default_name),
        np.array(nodes),
        np.array([points[node] for node in nodes]) if points else None,
        "EXACT_2D" if explicit else metric,
        matrix,
    )
    rows = {node: row for row, node in enumerate(nodes)}  # `row_of` would search all nodes for each
    depots, fixed = (
        [rows[node] if node in rows else problem.row_of(node) for node in file.node_list(name)]
        for name in ("DEPOT", "FIXED_EDGES")
    )
    if len(fixed) % 2:
        raise ValueError("FIXED_EDGES_SECTION must list pairs of nodes")
    problem = dataclasses.replace(
        problem,
        demands=file.values("DEMAND", nodes, 1, "a demand"),
        capacity=file.number("CAPACITY"),
        start=depots[0] if depots else None,
        open_path=file.type == "OVRP",
        fixed_edges=tuple(zip(fixed[::2], fixed[1::2], strict=True)),
        prizes=file.values("NODE_SCORE", nodes, 1, "a score"),
        budget=file.number("COST_LIMIT"),
    )
    return with_day(problem, file, sorted(set(depots)))


def _matrix(file: File) -> np.ndarray:
    size, layout = int(file.word("DIMENSION")), file.word("EDGE_WEIGHT_FORMAT")
    if layout != "FULL_MATRIX" and layout not in _TRIANGLES:
        raise ValueError(
            f"EDGE_WEIGHT_FORMAT {layout[:40]!r} is not supported, only FULL_MATRIX, {', '.join(_TRIANGLES)}"
        )
    rows = [
        converted(lambda text: np.array(text.split(), np.float64), line, "costs", number)
        for number, line in file.sections["EDGE_WEIGHT_SECTION"]
    ]
    values = np.concatenate([np.zeros(0), *rows])
    triangle, offset = _TRIANGLES.get(layout, (np.triu_indices, -size))
    needed = size * size if layout == "FULL_MATRIX" else size * (size + 1) // 2 - size * abs(offset)
    if len(values) != needed:
        raise ValueError(f"{layout} with DIMENSION {size} needs {needed:,} costs, but {len(values):,} are listed")
    matrix, (sources, targets) = np.zeros((size, size)), triangle(size, offset)
    matrix[targets, sources] = values
    matrix[sources, targets] = values  # last, so that a full matrix keeps its directions
    np.fill_diagonal(matrix, 0)
    return matrix
