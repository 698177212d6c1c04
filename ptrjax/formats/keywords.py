"""Splits a file in TSPLIB's syntax into its keywords and sections."""

import dataclasses
import re
from collections.abc import Callable

import numpy as np

from ptrjax.formats.distances import DISTANCES
from ptrjax.formats.problem import MAX_NODES, check_size
from ptrjax.formats.text import lines_of

_KEYWORD = re.compile(r"[ \t]*(?!(?:inf|infinity|nan)\b)([A-Z_][A-Z_0-9]*)\s*+:?(.*)", re.IGNORECASE | re.DOTALL)
_CHOICES = {
    "TYPE": (
        "TSP",
        "ATSP",
        "CVRP",
        "ACVRP",
        "OP",
        "OVRP",
        "DCVRP",
        "TSPTW",
        "VRPTW",
        "CVRPTW",
        "VRPB",
        "VRPBTW",
        "MDVRP",
        "MDVRPTW",
    ),
    "EDGE_WEIGHT_TYPE": (*DISTANCES, "EXPLICIT"),
}
_REMARKS = ("NAME", "COMMENT", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE", "TSPSOL")
_HEADERS = ("DIMENSION", "EDGE_WEIGHT_FORMAT", "CAPACITY", "COST_LIMIT", "VEHICLES", "DISTANCE", "SERVICE_TIME")
_SECTIONS = (
    "NODE_COORD",
    "DISPLAY_DATA",
    "EDGE_WEIGHT",
    "DEMAND",
    "DEPOT",
    "FIXED_EDGES",
    "NODE_SCORE",
    "TIME_WINDOW",
    "SERVICE_TIME",
    "BACKHAUL",
)
# Any other keyword may state a constraint, and is refused by name.
_UNDERSTOOD = {*_CHOICES, *_REMARKS, *_HEADERS, *(f"{name}_SECTION" for name in _SECTIONS)}


@dataclasses.dataclass(frozen=True)
class File:
    header: dict[str, str]  # every keyword that is present
    sections: dict[str, list[tuple[int, str]]]  # line numbers and lines

    def word(self, keyword: str) -> str:
        if keyword not in self.header:
            raise ValueError(f"there is no {keyword}")
        return self.header[keyword].upper()

    @property
    def type(self) -> str:
        return self.header.get("TYPE", "").partition("(")[0].strip().upper()

    def number(self, keyword: str) -> float | None:
        return converted(float, self.header[keyword], f"a {keyword}") if keyword in self.header else None

    def values(self, name: str, nodes: list[int], width: int, what: str) -> np.ndarray | None:
        """Returns a section's numbers in the order of `nodes`, as [N] or [N, width]; or None if it is absent."""
        if (section := f"{name}_SECTION") not in self.header:
            return None
        found = self.by_node(section, width, what)
        if missing := set(nodes) - set(found) or set(found) - set(nodes):
            raise ValueError(f"{section} and the other sections disagree about node {min(missing)}")
        values = np.array([found[node] for node in nodes])
        return values[:, 0] if width == 1 else values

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
            node, values = converted(parse, line, f"a node's number and {what}", number)
            if node in found:
                raise ValueError(f"line {number}: node {node} is listed twice")
            found[node] = values
        return found

    def node_list(self, name: str) -> list[int]:
        lines = self.sections.get(f"{name}_SECTION", [])
        nodes = [converted(int, word, "a node's number", number) for number, line in lines for word in line.split()]
        return nodes[:-1] if nodes[-1:] == [-1] else nodes


def converted[T](convert: Callable[[str], T], text: str, expected: str, line_number: int | None = None) -> T:
    try:
        return convert(text)
    except ValueError:
        place = f"line {line_number}: " if line_number else ""
        raise ValueError(f"{place}expected {expected}, found {text.strip()[:60]!r}") from None


def split(text: str) -> File:
    file, keyword = File({}, {}), ""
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
    if keyword not in _UNDERSTOOD:
        return f"{keyword[:40]} is not supported in a TSPLIB file"
    # si175 has a remark after its TYPE.
    choice = value.partition("(")[0].strip() if keyword == "TYPE" else value
    if keyword in _CHOICES and choice.upper() not in _CHOICES[keyword]:
        return f"{keyword} {value[:40]!r} is not supported, only {', '.join(_CHOICES[keyword])}"
    if keyword == "DIMENSION" and not value.isdecimal():
        return f"DIMENSION must be a whole number, not {value[:40]!r}"
    return f"{keyword} must stand alone on its line" if keyword.endswith("_SECTION") and value else None
