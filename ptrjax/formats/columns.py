"""Finds the role of each column in a table of nodes, such as x or demand, from `--column` or else from its heading."""

import re
from typing import NamedTuple

from ptrjax.formats.cells import MOST_TITLE_ROWS, Row, Table, without_titles
from ptrjax.formats.headings import PLACES, role_of, simplified
from ptrjax.formats.names import folded
from ptrjax.formats.numerals import counts, is_number, to_number
from ptrjax.formats.options import Options, Question

PLANE, GLOBE = ("x", "y"), ("latitude", "longitude")
HINT = (
    "Name the columns x and y, or latitude and longitude, in a header row or with --column x=HEADING "
    "--column y=HEADING; or give a square matrix of costs, if need be with --layout matrix, or roads with --matrix"
)


class Nodes(NamedTuple):
    """A table with a row for each node."""

    headings: list[str]  # as written; made up where the table has none
    rows: list[Row]
    roles: dict[str, list[int]]  # the columns of each. A `place` may serve as a name.

    def column(self, index: int) -> list[str]:
        return [row.cell(index) for row in self.rows]

    def heading(self, index: int) -> str:
        return self.headings[index].strip() or str(index + 1)

    def cells(self, role: str) -> list[str]:
        """The column of this role, or blanks if there is none."""
        return self.column(self.roles[role][0]) if role in self.roles else [""] * len(self.rows)

    def unused(self) -> list[int]:
        taken = {index for indices in self.roles.values() for index in indices}
        return [index for index in range(len(self.headings)) if index not in taken and any(self.column(index))]


def _find(heading: str, header: list[str], width: int) -> int:
    """Finds a column by its heading or, failing that, by its number from 1."""
    for key in str.strip, folded:
        found = [index for index, cell in enumerate(header) if key(cell) == key(heading)]
        if len(found) > 1:
            raise ValueError(f"several columns are headed {heading!r}; give --column the number of one, from 1")
        if found:
            return found[0]
    if not (heading.isdecimal() and 1 <= int(heading) <= width):
        known = f"its headings are {', '.join(header)[:200]}" if header else f"they are numbered 1 to {width}"
        raise ValueError(f"it has no column {heading!r}; {known}")
    return int(heading) - 1


def _roles(header: list[str], width: int, options: Options) -> dict[str, list[int]]:
    """The columns of each role: those that the user chose and, for the other roles, those with a known heading."""
    roles: dict[str, list[int]] = {}
    taken: set[int] = set()
    for role, heading in options.chosen_columns():
        if (index := _find(heading, header, width)) in taken:
            raise ValueError(f"--column gives {heading!r} two roles")
        roles.setdefault(role, []).append(index)
        taken.add(index)
    settled = set(roles) - {"ignore"}
    settled |= {role for pair, other in ((PLANE, GLOBE), (GLOBE, PLANE)) if settled & set(pair) for role in other}
    for index, heading in enumerate(header):
        if (found := role_of(heading)) and found not in settled and index not in taken:
            roles.setdefault(found, []).append(index)
    roles.get("place", []).sort(key=lambda index: PLACES.index(simplified(header[index])))
    return roles


def _has_coordinates(roles: dict[str, list[int]]) -> bool:
    return set(PLANE) <= set(roles) or set(GLOBE) <= set(roles)


def headed(table: Table) -> Nodes | None:
    """Reads a table whose header names the coordinates' columns. Returns None if it has no such header.

    Where a road matrix gives the costs, any known heading will do, and the row with the most is the header.
    """
    found: list[tuple[Nodes, list[str]]] = []
    for index, row in enumerate(table.rows[: 0 if table.options.header is False else MOST_TITLE_ROWS]):
        skip = table.delimiter == " " and row.cells[0] == "#"  # as numpy.savetxt writes it
        try:
            roles = _roles(header := row.cells[skip:], len(header), table.options)
        except ValueError:
            continue
        nodes = Nodes(list(row.written[skip : len(row.cells)]), table.rows[index + 1 :], roles)
        places = [header[roles[role][0]] for role in (*PLANE, *GLOBE) if role in roles]
        if _has_coordinates(roles) and all(cell and not is_number(cell) for cell in places):
            return _with_index(nodes, header)
        if table.options.matrix is not None and roles and not places and _is_whole_header(table, header):
            found.append((nodes, header))
    return _with_index(*max(found, key=lambda x: (len(x[0].roles), len(x[1])))) if found else None


def _is_whole_header(table: Table, header: list[str]) -> bool:
    """Whether the cells are headings, and were split at the right delimiter. Names alone fit any delimiter."""
    others = r"[\t;|]" if len(header) > 1 else r"[\t;|,]"
    is_split = table.options.delimiter or not (table.delimiter == " " or re.search(others, "".join(header)))
    return bool(is_split) and not any(map(is_number, header))


def unheaded(table: Table) -> Nodes:
    """Reads a table that `headed` cannot, by `--column` or by the columns' positions.

    Position identifies only two coordinates, which may follow a column of names or of row numbers.
    """
    if not (rows := without_titles(table.rows)):
        raise ValueError(f"it holds no table of nodes or costs. {HINT}")
    top, options = rows[0], table.options
    # pandas heads columns that have no names 0, 1, ..., and its index with a blank.
    has_index = top.cells == ["", "0", "1"]
    is_counted = top.cells == ["0", "1"] or (top.cells == ["0", "1", "2"] and counts([row.cells[0] for row in rows]))
    if is_counted and options.header is None and all(map(is_number, rows[-1].cells)):
        raise Question(f"line {top.line} may be a node or the numbers of the columns", "Give --header or --no-header")
    has_header = not any(map(is_number, top.cells)) or has_index if options.header is None else options.header
    header, rows = (top.cells, rows[1:] or rows) if has_header else ([], rows)
    width = len(header) or (max(len(row.cells) for row in rows) if options.columns else len(top.cells))
    roles = _roles(header, width, options)
    if not {*PLANE, *GLOBE} & set(roles) and not any(cell and not is_number(cell) for cell in header):
        taken = {index for indices in roles.values() for index in indices}
        taken |= {0} if has_index and is_number(rows[0].cell(0)) else set()
        roles |= _by_position(table, rows, [index for index in range(width) if index not in taken])
    if not _has_coordinates(roles):
        raise ValueError(f"line {top.line}: {_lacking_coordinate(header, roles)}")
    named = {index: role for role, indices in roles.items() for index in indices if role != "ignore"}
    headings = list(top.written[:width]) if header else [named.get(x, f"column {x + 1}") for x in range(width)]
    return _with_index(Nodes(headings, rows, roles), header)


def _lacking_coordinate(header: list[str], roles: dict[str, list[int]]) -> str:
    for found, lacking in (PLANE, PLANE[::-1], GLOBE, GLOBE[::-1]) if header else ():
        if found in roles:
            return (
                f"it has a column for {found}, but none of its headings ({', '.join(header)[:200]}) "
                f"is known to mean {lacking}. Name that column with --column {lacking}=HEADING"
            )
    return f"it is not clear what the columns hold. {HINT}"


def _with_index(nodes: Nodes, header: list[str]) -> Nodes:
    """Text in a first column that has no heading, such as a DataFrame's index, may name the nodes."""
    if not any(header[:1]) and 0 in nodes.unused() and not any(map(is_number, nodes.column(0))):
        nodes.roles.setdefault("place", []).append(0)
    return nodes


def _by_position(table: Table, rows: list[Row], free: list[int]) -> dict[str, list[int]]:
    if len(free) not in (2, 3) or not all(is_number(rows[0].cell(index)) for index in free[-2:]):
        return {}
    first, metric = [row.cell(free[0]) for row in rows], table.options.metric
    is_named = not any(map(is_number, first))
    roles = dict(zip(GLOBE if metric == "GREAT_CIRCLE" else PLANE, ([free[-2]], [free[-1]]), strict=True))
    if len(free) == 2:
        return {} if counts(first) and len(rows) > 4 and not table.options.layout else roles
    if is_named and not metric and _may_be_degrees([[row.cell(x) for row in rows] for x in free[1:]], table.decimal):
        a, b = (index + 1 for index in free[1:])
        raise Question(
            "it has no header, and its named places may be in degrees or on a plane",
            f"Give --column latitude={a} --column longitude={b}, or the reverse, or --column x={a} --column y={b}",
        )
    return {"name" if is_named else "id": free[:1], **roles} if is_named or counts(first) else {}


def _may_be_degrees(columns: list[list[str]], decimal: str) -> bool:
    sizes = [[abs(x) for cell in column if (x := to_number(cell, decimal)) is not None] for column in columns]
    if list(map(len, sizes)) != list(map(len, columns)):
        return False
    smaller, larger = sorted(map(max, sizes))
    return smaller <= 90 and larger <= 180 and any(size % 1 for column in sizes for size in column)
