"""Finds the role of each column in a table of nodes, such as x or demand, from `--column` or else from its heading."""

import re
from typing import NamedTuple

from ptrjax.formats.cells import MOST_TITLE_ROWS, Row, Table, without_titles
from ptrjax.formats.names import folded
from ptrjax.formats.numerals import counts, is_number, to_number
from ptrjax.formats.options import Options, Question

# These match a whole heading, without its unit, case and punctuation.
_ROLES = {
    "x": r"x|xcoord(inate)?|coordx|xpos|posx|easting",
    "y": r"y|ycoord(inate)?|coordy|ypos|posy|northing",
    "latitude": r"(stop)?lat(itude)?(deg(rees)?)?|breitengrad",
    "longitude": r"(stop)?(lon|lng|long|longitude)(deg(rees)?)?|l(ä|ae?)ngengrad",
    "capacity": r".*capacity.*",
    "demand": r".*(demand|quantity|qty).*|load(kg)?",
    "id": r"(node|stop|city|cust|customer|location)?(id|no|nr|number)|node|index",
    "name": r"(node|stop|city|customer|client|kunden|location|place)?name|label",
}
PLANE, GLOBE = ("x", "y"), ("latitude", "longitude")
_MAY_REPEAT = ("id", "name", "place", "ignore")
# Headings of columns that can stand in for names, the preferred first.
_PLACES = ("customer", "client", "cliente", "kunde", "stop", "site", "place", "location", "city", "town", "address")
_AMOUNT = re.compile(r".*(weight|volume|pallet).*|kg|mass")
_DEPOT_FLAG = re.compile(r"(is)?depot(flag)?")
_UNMARKED = re.compile(r"|0([.,]0+)?|-|no?|non|nein|f|false|falsch|faux", re.IGNORECASE)
_CONSTRAINT = re.compile(
    r".*(window|earliest|latest|deadline|pickup|hours|timeslot|appointment).*|tw(start|end|early|late|open|close|from|to).*"
    r"|(ready|due|service|start|end|open|close|stop|delivery|unload(ing)?)(time|date|duration|min).*"
    r"|max(imum)?(distance|duration|length|time).*|(opens|closes|opening|closing)(at|time.*)?"
    r"|(deliver|visit|arrive|not|open|available)(by|before|after|from|to|until)|until|duration"
    rf"|ready|due|service|open|close|delivery|priority|prize|vehicles?|{_DEPOT_FLAG.pattern}|z|zcoord"
)
_CLOCK = re.compile(r"(?<![\d:])[0-2]?\d(:[0-5]\d|h[0-5]\d\b|\s?([ap]\.?m|uhr)\b)", re.IGNORECASE)
_HOURS = re.compile(r"([\d.]{1,5}) ?(?:[-\u2013]|to) ?([\d.]{1,5}) ?h?")
_BOUNDS = ("from", "to", "start", "end", "begin", "finish", "early", "late", "von", "bis")
_UNIT = re.compile(
    r"[(\[]\s*(?:in )?(.*?)\s*[)\]]|[\s_/](kg|g|t|lbs?|tons?|tonnes?|l|m3|m³|pallets?|pcs|litres|liters)$"
    r"|(?:demand|quantity|qty|load|capacity)[\s_/-]*(?:in[\s_])?(?!capacity|demand)([^\W_]{2,}|t|g|l)$"
)
_SAME_UNITS = {"kilogram": "kg", "kilo": "kg", "tonne": "t", "litre": "l", "liter": "l", "m³": "m3"}
HINT = (
    "Name the columns x and y, or latitude and longitude, in a header row or with --column x=HEADING "
    "--column y=HEADING; or give a square matrix of costs, if need be with --layout matrix"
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

    def unused(self) -> list[int]:
        taken = {index for indices in self.roles.values() for index in indices}
        return [index for index in range(len(self.headings)) if index not in taken and any(self.column(index))]


def role_of(heading: str) -> str | None:
    word = _simplified(heading)
    found = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None)
    return "place" if word in _PLACES else found


def _simplified(heading: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", heading.lower())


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
    roles.get("place", []).sort(key=lambda index: _PLACES.index(_simplified(header[index])))
    return roles


def _has_coordinates(roles: dict[str, list[int]]) -> bool:
    return set(PLANE) <= set(roles) or set(GLOBE) <= set(roles)


def headed(table: Table) -> Nodes | None:
    """Reads a table whose header names the coordinates' columns. Returns None if it has no such header."""
    for index, row in enumerate(table.rows[: 0 if table.options.header is False else MOST_TITLE_ROWS]):
        skip = table.delimiter == " " and row.cells[0] == "#"  # as numpy.savetxt writes it
        try:
            roles = _roles(header := row.cells[skip:], len(header), table.options)
        except ValueError:
            continue
        places = [header[roles[role][0]] for role in (*PLANE, *GLOBE) if role in roles]
        if _has_coordinates(roles) and all(cell and not is_number(cell) for cell in places):
            return _with_index(Nodes(list(row.written[skip : len(row.cells)]), table.rows[index + 1 :], roles), header)
    return None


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
        raise ValueError(f"line {top.line}: it is not clear what the columns hold. {HINT}")
    named = {index: role for role, indices in roles.items() for index in indices if role != "ignore"}
    headings = list(top.written[:width]) if header else [named.get(x, f"column {x + 1}") for x in range(width)]
    return _with_index(Nodes(headings, rows, roles), header)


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


def check_roles(nodes: Nodes, options: Options, starts: list[str]) -> None:
    """Raises a `Question` if two columns compete for a role, or an unused column may state a constraint.

    `starts` holds, for each row, the value of `--start` that would select it.
    """
    roles, chosen = nodes.roles, options.columns or {}
    if {*PLANE, *GLOBE} <= set(roles):
        raise Question(
            "it has both x, y and latitude, longitude",
            f"Choose a pair, as with --column latitude={nodes.heading(roles['latitude'][0])!r}",
        )
    unused = nodes.unused()
    rivals = {role: list(indices) for role, indices in roles.items() if role not in _MAY_REPEAT}
    if "demand" in roles and "demand" not in chosen and "demand" not in nodes.heading(roles["demand"][0]).lower():
        rivals["demand"] += [index for index in unused if _AMOUNT.fullmatch(_simplified(nodes.heading(index)))]
    for role, (first, *others) in rivals.items():
        if others:
            a, b = nodes.heading(first), nodes.heading(others[0])
            raise Question(
                f"the columns {a!r} and {b!r} may both give the {role}", f"Choose, as with --column {role}={a!r}"
            )
    guessed = [index for role in ("demand", "capacity") if role not in chosen for index in roles.get(role, ())]
    if constraints := [index for index in unused + guessed if _is_constraint(nodes, index)]:
        first, ignore = constraints[0], " ".join(f"--column ignore={nodes.heading(index)!r}" for index in constraints)
        for index in constraints:
            if (row := _flagged_depot(nodes, index)) is not None:
                line = nodes.rows[row].line
                raise Question(
                    f"the column {nodes.heading(index)!r} is not read, and marks line {line} as the depot",
                    f"Give --start {starts[row]} {ignore}",
                )
        loads = " ".join(f"--column {role}={nodes.heading(index)!r}" for role, index in _possible_loads(nodes).items())
        raise Question(
            f"the column {nodes.heading(first)!r} is not supported, and may state a constraint",
            (f"If the table has loads, name them, as with {loads}. " if loads else "")
            + f"To solve without it, give {ignore}",
        )
    _check_units(nodes, options)


def _flagged_depot(nodes: Nodes, index: int) -> int | None:
    """The row that a column such as is_depot marks, if it marks exactly one."""
    marked = [row for row, cell in enumerate(nodes.column(index)) if not _UNMARKED.fullmatch(cell)]
    return marked[0] if len(marked) == 1 and _DEPOT_FLAG.fullmatch(_simplified(nodes.heading(index))) else None


def _possible_loads(nodes: Nodes) -> dict[str, int]:
    """Guesses roles for unused numeric columns: demand if the numbers vary, and capacity if they do not."""
    found: dict[str, int] = {}
    for index in nodes.unused():
        cells = set(nodes.column(index)) - {""}
        if all(map(is_number, cells)) and not _CONSTRAINT.fullmatch(_simplified(nodes.heading(index))):
            found.setdefault("demand" if len(cells) > 1 else "capacity", index)
    return {role: index for role, index in found.items() if role not in nodes.roles}


def _is_constraint(nodes: Nodes, index: int) -> bool:
    """Whether a column may state a constraint, judged by its heading or by times of day in its cells.

    A time next to a year is taken for a timestamp, not a constraint.
    """
    cells = [cell for cell in nodes.column(index) if cell]
    times = sum(bool(_CLOCK.search(cell)) and not re.search(r"(19|20)\d\d", cell) for cell in cells)
    times += sum(_is_span(*match.groups()) for match in map(_HOURS.fullmatch, cells) if match)
    word = _simplified(nodes.heading(index))
    is_bound = word in _BOUNDS and all(cell[0].isdigit() for cell in cells)
    is_pair = any(_is_window(nodes, first) for first in (index - 1, index))
    return bool(_CONSTRAINT.fullmatch(word)) or 2 * times > len(cells) or is_bound or is_pair


def _is_window(nodes: Nodes, first: int) -> bool:
    """Whether this column and the next have no role, and hold what may be the hours of opening and closing."""
    pairs = [pair for pair in zip(nodes.column(first), nodes.column(first + 1), strict=True) if any(pair)]
    return len(pairs) > 1 and all(_is_span(*pair) for pair in pairs) and {first, first + 1} <= set(nodes.unused())


def _is_span(start: str, end: str) -> bool:
    a, b = (to_number(cell.replace(",", "."), ".") for cell in (start, end))
    return a is not None and b is not None and 0 <= a < b and 8 <= b <= 24


def _check_units(nodes: Nodes, options: Options) -> None:
    headings = {role: nodes.heading(indices[0]) for role, indices in nodes.roles.items()}
    units = {role: unit for role, heading in headings.items() if (unit := _unit(heading))}

    def differ(a: str, b: str) -> bool:
        return a in units and b in units and units[a] != units[b]

    if differ("demand", "capacity") and options.capacity is None:
        raise Question(
            f"{headings['demand']!r} and {headings['capacity']!r} are in different units",
            "Give --capacity in the unit of the demands",
        )
    odd = [role for role in GLOBE if units.get(role, "").startswith("rad")]
    odd += PLANE if differ(*PLANE) and {units["x"], units["y"]} <= {"m", "km", "cm", "mm", "mi", "mile", "ft"} else ()
    if odd and not set(odd) <= set(options.columns or ()):
        raise Question(
            f"the unit of {headings[odd[0]]!r} does not suit. Coordinates must be in degrees, or both in one unit",
            "Convert them or, if they are, give " + " ".join(f"--column {role}={headings[role]!r}" for role in odd),
        )


def _unit(heading: str) -> str | None:
    match = _UNIT.search(heading.lower())
    unit = (match[1] or match[2] or match[3] or "").removesuffix("s") if match else ""
    return _SAME_UNITS.get(unit, unit) or None
