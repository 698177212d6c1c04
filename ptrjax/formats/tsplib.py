"""TSPLIB files: problems with coordinates in, tours out."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ptrjax.formats.distances import DISTANCES
from ptrjax.formats.problem import MAX_NODES, Problem, check_size
from ptrjax.formats.text import printable

_KEYWORD = re.compile(r"([A-Za-z_]+)\s*:?\s*(.*)")
# Any other keyword or section may state a constraint, and is refused by name.
_UNDERSTOOD = {
    "NAME",
    "COMMENT",
    "TYPE",
    "DIMENSION",
    "EDGE_WEIGHT_TYPE",
    "EDGE_WEIGHT_FORMAT",
    "NODE_COORD_TYPE",
    "DISPLAY_DATA_TYPE",
    "NODE_COORD_SECTION",
    "DISPLAY_DATA_SECTION",
}


def read_tsplib(path: str | os.PathLike[str]) -> Problem:
    """Reads a symmetric TSP with coordinates. Anything else in the file is an error, never ignored."""
    with open(path, encoding="utf-8-sig", errors="replace") as lines:
        try:
            return _parse(lines, Path(path).stem)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _parse(lines: Iterable[str], default_name: str) -> Problem:
    header: dict[str, str] = {}
    nodes: dict[int, tuple[float, float]] = {}
    keyword = ""
    for number, line in enumerate(map(str.strip, lines), start=1):
        try:
            if match := _KEYWORD.fullmatch(line):
                keyword = match[1].upper()
                if keyword == "EOF":
                    break
                _check_entry(keyword, match[2])
                header[keyword] = match[2]
            elif line and keyword == "NODE_COORD_SECTION":
                _add_node(nodes, line)
            elif line and keyword != "DISPLAY_DATA_SECTION":
                raise ValueError(f"expected a TSPLIB keyword, found {line[:40]!r}")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    for required in ("EDGE_WEIGHT_TYPE", "NODE_COORD_SECTION"):
        if required not in header:
            raise ValueError(f"there is no {required}")
    if int(header.get("DIMENSION", len(nodes))) != len(nodes):
        raise ValueError(f"DIMENSION is {header['DIMENSION']}, but {len(nodes)} nodes are listed")
    coordinates = np.array(list(nodes.values())).reshape(-1, 2)
    return Problem(
        printable(header.get("NAME") or default_name),
        np.array(list(nodes)),
        coordinates,
        header["EDGE_WEIGHT_TYPE"].upper(),
    )


def _check_entry(keyword: str, value: str) -> None:
    if keyword not in _UNDERSTOOD:
        raise ValueError(f"{keyword[:40]} is not supported in a TSPLIB file")
    if keyword == "TYPE" and value.upper().split()[:1] != ["TSP"]:
        raise ValueError(f"TYPE {value[:40]!r} is not supported, only TSP")
    if keyword == "EDGE_WEIGHT_TYPE" and value.upper() not in DISTANCES:
        raise ValueError(f"EDGE_WEIGHT_TYPE {value[:40]!r} is not supported, only {', '.join(DISTANCES)}")
    if keyword == "DIMENSION":
        if not value.isdecimal():
            raise ValueError(f"DIMENSION must be a whole number, not {value[:40]!r}")
        check_size(int(value))
    if keyword.endswith("_SECTION") and value:
        raise ValueError(f"{keyword} must stand alone on its line")


def _add_node(nodes: dict[int, tuple[float, float]], line: str) -> None:
    try:
        label, x, y = line.split()
        node, point = int(label), (float(x), float(y))
    except ValueError:
        raise ValueError(f"expected a node's number and two coordinates, found {line[:60]!r}") from None
    if node in nodes:
        raise ValueError(f"node {node} is listed twice")
    if len(nodes) == MAX_NODES:
        raise ValueError(f"a problem may have at most {MAX_NODES:,} nodes")
    nodes[node] = point


def format_tour(name: str, tour: Sequence[int], length: float) -> str:
    header = [f"NAME : {name}", f"COMMENT : Length {length}", "TYPE : TOUR", f"DIMENSION : {len(tour)}", "TOUR_SECTION"]
    return "\n".join([*header, *map(str, tour), "-1", "EOF", ""])
