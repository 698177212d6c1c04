"""Problems in TSPLIB's syntax, which CVRPLIB shares."""

import dataclasses
import re
from collections.abc import Callable

import numpy as np

from ptrjax.formats.distances import DISTANCES
from ptrjax.formats.problem import MAX_NODES, Problem, check_size
from ptrjax.formats.text import lines_of, printable

_KEYWORD = re.compile(r"[ \t]*(?!(?:inf|infinity|nan)\b)([A-Z_][A-Z_0-9]*)\s*+:?(.*)", re.IGNORECASE | re.DOTALL)
_CHOICES = {
    "TYPE": ("TSP", "ATSP", "CVRP", "ACVRP", "OP"),
    "EDGE_WEIGHT_TYPE": (*DISTANCES, "EXPLICIT"),
}
_HEADERS = (
    "COST_LIMIT",
    "NAME",
    "COMMENT",
    "DIMENSION",
    "CAPACITY",
    "EDGE_WEIGHT_FORMAT",
    "NODE_COORD_TYPE",
    "DISPLAY_DATA_TYPE",
)
_SECTIONS = ("NODE_COORD", "DISPLAY_DATA", "EDGE_WEIGHT", "DEMAND", "DEPOT", "FIXED_EDGES", "NODE_SCORE")
# Any other keyword may state a constraint, and is refused by name.
_UNDERSTOOD = {*_CHOICES, *_HEADERS, *(f"{name}_SECTION" for name in _SECTIONS)}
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
    """Parses a TSP, ATSP or CVRP. A keyword that it does not support is an error, and is never ignored."""
    file = _split(text)
    metric = file.word("EDGE_WEIGHT_TYPE")
    explicit = metric == "EXPLICIT"
    if explicit != ("EDGE_WEIGHT_SECTION" in file.header):
        raise ValueError("EDGE_WEIGHT_TYPE EXPLICIT and an EDGE_WEIGHT_SECTION must come together")
    drawn_only = explicit and "NODE_COORD_SECTION" not in file.header
    section = "DISPLAY_DATA_SECTION" if drawn_only else "NODE_COORD_SECTION"
    points = file.by_node(section, 2, "two coordinates") if not explicit or section in file.header else {}
    demands = file.by_node("DEMAND_SECTION", 1, "a demand") if "DEMAND_SECTION" in file.header else {}
    if not demands and "CVRP" in file.header.get("TYPE", "").upper():
        raise ValueError("there is no DEMAND_SECTION")
    if demands and "VEHICLES" in file.header:
        raise ValueError("VEHICLES is not supported together with demands")
    scores = file.by_node("NODE_SCORE_SECTION", 1, "a score") if "COST_LIMIT" in file.header else {}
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
    if demands and (missing := set(nodes) - set(demands) or set(demands) - set(nodes)):
        raise ValueError(f"DEMAND_SECTION and {section} disagree about node {min(missing)}")
    rows = {node: row for row, node in enumerate(nodes)}  # `row_of` would search all nodes for each
    depots, fixed = (
        [rows[node] if node in rows else problem.row_of(node) for node in file.node_list(name)]
        for name in ("DEPOT", "FIXED_EDGES")
    )
    if len(depots) > 1:
        raise ValueError("several depots are not supported")
    if len(fixed) % 2:
        raise ValueError("FIXED_EDGES_SECTION must list pairs of nodes")
    return dataclasses.replace(
        problem,
        demands=np.array([demands[node][0] for node in nodes]) if demands else None,
        capacity=_converted(float, file.header["CAPACITY"], "a CAPACITY") if "CAPACITY" in file.header else None,
        start=depots[0] if depots else None,
        prizes=np.array([scores[node][0] for node in nodes]) if scores else None,
        budget=_converted(float, file.word("COST_LIMIT"), "a COST_LIMIT") if scores else None,
        fixed_edges=tuple(zip(fixed[::2], fixed[1::2], strict=True)),
    )


@dataclasses.dataclass(frozen=True)
class _File:
    header: dict[str, str]  # every keyword that is present
    sections: dict[str, list[tuple[int, str]]]  # line numbers and lines

    def word(self, keyword: str) -> str:
        if keyword not in self.header:
            raise ValueError(f"there is no {keyword}")
        return self.header[keyword].upper()

    def by_node(self, section: str, width: int, what: str) -> dict[int, list[float]]:
        def parse(line: str) -> tuple[int, list[float]]:
            node, *values = line.split()
            if len(values) != width or len(node) > 18:
                raise ValueError
            return int(node), list(map(float, values))

        self.word(section)
        lines, found = self.sections[section], {}
        if int(self.header.get("DIMENSION", len(lines))) != len(lines):
            raise ValueError(f"DIMENSION is {self.header['DIMENSION']}, but {len(lines)} nodes are listed in {section}")
        check_size(len(lines))
        for number, line in lines:
            node, values = _converted(parse, line, f"a node's number and {what}", number)
            if node in found:
                raise ValueError(f"line {number}: node {node} is listed twice")
            found[node] = values
        return found

    def node_list(self, name: str) -> list[int]:
        lines = self.sections.get(f"{name}_SECTION", [])
        nodes = [_converted(int, word, "a node's number", number) for number, line in lines for word in line.split()]
        return nodes[:-1] if nodes[-1:] == [-1] else nodes


def _converted[T](convert: Callable[[str], T], text: str, expected: str, line_number: int | None = None) -> T:
    try:
        return convert(text)
    except ValueError:
        place = f"line {line_number}: " if line_number else ""
        raise ValueError(f"{place}expected {expected}, found {text.strip()[:60]!r}") from None


def _split(text: str) -> _File:
    file, keyword = _File({}, {}), ""
    for number, line in enumerate(lines_of(text), start=1):
        if match := _KEYWORD.fullmatch(line):
            keyword, value = match[1].upper(), match[2].strip()
            if keyword == "EOF":
                break
            if keyword in file.header and keyword != "COMMENT":
                raise ValueError(f"line {number}: {keyword} is given twice")
            if fault := _fault(keyword, value):
                raise ValueError(f"line {number}: {fault}")
            file.header[keyword] = value
            if "DIMENSION" in file.header:
                check_size(int(file.header["DIMENSION"]), "EDGE_WEIGHT_SECTION" in file.header)
            if keyword.endswith("_SECTION"):
                file.sections[keyword] = []
        elif line.strip() and keyword in file.sections:
            file.sections[keyword].append((number, line))
            if keyword != "EDGE_WEIGHT_SECTION" and len(file.sections[keyword]) > MAX_NODES + 1:
                raise ValueError(f"{keyword} lists more than the limit of {MAX_NODES:,} nodes")
        elif line.strip():
            raise ValueError(f"line {number}: expected a TSPLIB keyword, found {line.strip()[:40]!r}")
    return file


def _fault(keyword: str, value: str) -> str | None:
    if keyword not in _UNDERSTOOD and (keyword, value) != ("VEHICLES", "1"):
        return f"{keyword[:40]} is not supported in a TSPLIB file"
    # si175 has a remark after its TYPE.
    choice = value.partition("(")[0].strip() if keyword == "TYPE" else value
    if keyword in _CHOICES and choice.upper() not in _CHOICES[keyword]:
        return f"{keyword} {value[:40]!r} is not supported, only {', '.join(_CHOICES[keyword])}"
    if keyword == "DIMENSION" and not value.isdecimal():
        return f"DIMENSION must be a whole number, not {value[:40]!r}"
    return f"{keyword} must stand alone on its line" if keyword.endswith("_SECTION") and value else None


def _matrix(file: _File) -> np.ndarray:
    size, layout = int(file.word("DIMENSION")), file.word("EDGE_WEIGHT_FORMAT")
    if layout != "FULL_MATRIX" and layout not in _TRIANGLES:
        raise ValueError(
            f"EDGE_WEIGHT_FORMAT {layout[:40]!r} is not supported, only FULL_MATRIX, {', '.join(_TRIANGLES)}"
        )
    rows = [
        _converted(lambda text: np.array(text.split(), np.float64), line, "costs", number)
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
