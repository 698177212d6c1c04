"""Asks about the columns of a table of stops: rivals for one role, units that differ, and unread constraints."""

import re

from ptrjax.formats.columns import GLOBE, PLANE, Nodes
from ptrjax.formats.headings import BOUNDS, DELIVERY, DEPOT_FLAG, simplified, unit_of
from ptrjax.formats.marks import PICKUP
from ptrjax.formats.measures import measure_of
from ptrjax.formats.numerals import is_number, to_number
from ptrjax.formats.options import DAY_ROLES, Options, Question

_MAY_REPEAT = ("id", "name", "place", "ignore")
_AMOUNT = re.compile(r".*(weight|volume|pallet).*|kg|mass")
_CONSTRAINT = re.compile(
    r".*(window|earliest|latest|deadline|pickup|hours|timeslot|appointment).*|tw(start|end|early|late|open|close|from|to).*"
    r"|(ready|due|service|start|end|open|close|stop|delivery|unload(ing)?)(time|date|duration|min).*"
    r"|max(imum)?(distance|duration|length|time).*|(opens|closes|opening|closing)(at|time.*)?"
    r"|(deliver|visit|arrive|not|open|available)(by|before|after|from|to|until)|until|duration"
    rf"|ready|due|service|open|close|delivery|priority|prize|vehicles?|{DEPOT_FLAG.pattern}|z|zcoord"
    r"|(required)?(skills?|vehicle(type|id)?)|.*backhaul.*|(service|dwell|wait|loading|setup).*(time|min|sec).*"
    r"|home(depot)|depot(id|name)|(delivery|visit)days?|returns?|collect(ion)?s?"
    r"|.*(preced|wait).*|predecessor|successor|must.*"
)
_CLOCK = re.compile(r"(?<![\d:])[0-2]?\d(:[0-5]\d|h[0-5]\d\b|\s?([ap]\.?m|uhr)\b)", re.IGNORECASE)
_PART_OF_DAY = re.compile(r"[ap]\.?m\.?|morning|afternoon|evening|(vor|nach)mittags?", re.IGNORECASE)
_DATE = re.compile(r"(delivery|visit|route|planned|scheduled|liefer)?(date|day|datum)|weekday|dayofweek|wochentag")
_HOURS = re.compile(r"([\d.]{1,5}) ?(?:[-\u2013]|to) ?([\d.]{1,5}) ?h?")


def check_roles(nodes: Nodes, options: Options) -> None:
    """Raises a `Question` if two columns compete for a role, or an unused column may state a constraint."""
    roles, chosen = nodes.roles, options.columns or {}
    if {*PLANE, *GLOBE} <= set(roles):
        raise Question(
            "it has both x, y and latitude, longitude",
            f"Choose a pair, as with --column latitude={nodes.heading(roles['latitude'][0])!r}",
        )
    unused = nodes.unused()
    rivals = {role: list(indices) for role, indices in roles.items() if role not in _MAY_REPEAT}
    if "demand" in roles and "demand" not in chosen and "demand" not in nodes.heading(roles["demand"][0]).lower():
        rivals["demand"] += [index for index in unused if _AMOUNT.fullmatch(simplified(nodes.heading(index)))]
    for role, (first, *others) in rivals.items():
        if others:
            a, b = nodes.heading(first), nodes.heading(others[0])
            raise Question(
                f"the columns {a!r} and {b!r} may both give the {role}", f"Choose, as with --column {role}={a!r}"
            )
    guessed = [index for role in ("demand", "capacity") if role not in chosen for index in roles.get(role, ())]
    guessed = [index for index in guessed if not DELIVERY.fullmatch(simplified(nodes.heading(index)))]
    if constraints := [index for index in unused + guessed if _is_constraint(nodes, index)]:
        first, ignore = constraints[0], " ".join(f"--column ignore={nodes.heading(index)!r}" for index in constraints)
        loads = " ".join(f"--column {role}={nodes.heading(index)!r}" for role, index in _possible_loads(nodes).items())
        raise Question(
            f"the column {nodes.heading(first)!r} is not read, and may state a constraint",
            (f"If the table has loads, name them, as with {loads}. " if loads else "")
            + _offer_hours(nodes, constraints)
            + f"To solve without it, give {ignore}",
        )
    _check_units(nodes, options)


def _offer_hours(nodes: Nodes, constraints: list[int]) -> str:
    """Guesses roles for the columns that are asked about, if they hold times."""
    timed = [x for x in constraints if any(_CLOCK.search(cell) or _HOURS.fullmatch(cell) for cell in nodes.column(x))]
    timed = timed or [x for x in constraints if _is_window(nodes, x) or _is_window(nodes, x - 1) or _is_bound(nodes, x)]
    if not timed and (lengths := [x for x in constraints if _is_length(nodes, x)]):
        return f"If it is the time that a stop takes, give --column service={nodes.heading(lengths[0])!r}. "
    if not timed or "window" in nodes.roles or {"opens", "closes"} <= set(nodes.roles):
        return "If it has a role, give --column ROLE=HEADING. "
    lacking = [role for role in ("opens", "closes") if role not in nodes.roles]
    roles = lacking if len(timed) > 1 or len(lacking) == 1 else ["window"]
    named = " ".join(f"--column {role}={nodes.heading(x)!r}" for role, x in zip(roles, timed, strict=False))
    return f"If these are hours, name them, as with {named}. "


def _is_bound(nodes: Nodes, index: int) -> bool:
    is_named = any(simplified(nodes.heading(index)) in pair for pair in BOUNDS)
    return is_named and all(cell[0].isdigit() for cell in nodes.column(index) if cell)


def _possible_loads(nodes: Nodes) -> dict[str, int]:
    """Guesses roles for unused numeric columns: demand if the numbers vary, and capacity if they do not."""
    found: dict[str, int] = {}
    for index in nodes.unused():
        cells, word = set(nodes.column(index)) - {""}, simplified(nodes.heading(index))
        if all(map(is_number, cells)) and not (_CONSTRAINT.fullmatch(word) or _is_length(nodes, index)):
            is_amount = _AMOUNT.fullmatch(word) and not re.search("max|limit", word)
            found.setdefault("demand" if len(cells) > 1 or is_amount else "capacity", index)
    return {role: index for role, index in found.items() if role not in nodes.roles}


def _is_constraint(nodes: Nodes, index: int) -> bool:
    """Whether a column may state a constraint, judged by its heading or by times of day in its cells.

    A time next to a year is taken for a timestamp, not a constraint.
    """
    cells = [cell for cell in nodes.column(index) if cell]
    times = sum(bool(_CLOCK.search(cell)) and not re.search(r"(19|20)\d\d", cell) for cell in cells)
    times += sum(_is_span(*match.groups()) for match in map(_HOURS.fullmatch, cells) if match)
    word = simplified(nodes.heading(index))
    is_bound = _is_bound(nodes, index) or any(map(PICKUP.fullmatch, cells))
    is_timed = 2 * times > len(cells) or _is_length(nodes, index) or _splits_day(nodes, word, cells)
    is_pair = any(_is_window(nodes, first) for first in (index - 1, index))
    return bool(_CONSTRAINT.fullmatch(word)) or is_timed or is_bound or is_pair


def _is_length(nodes: Nodes, index: int) -> bool:
    is_named = measure_of(nodes.heading(index)).what == "duration"
    return is_named and all(is_number(cell) for cell in nodes.column(index) if cell)


def _splits_day(nodes: Nodes, word: str, cells: list[str]) -> bool:
    """Whether the cells give parts of the day or several dates. In a plain tour's table they are only remarks."""
    if not {"demand", *DAY_ROLES} & set(nodes.roles):
        return False
    dates = {re.sub(r"[ T]\d\d?:.*", "", cell).lower() for cell in cells} if _DATE.fullmatch(word) else set()
    return len(dates) > 1 or 2 * sum(bool(_PART_OF_DAY.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)


def _is_window(nodes: Nodes, first: int) -> bool:
    """Whether this column and the next have no role, and hold what may be the hours of opening and closing."""
    pairs = [pair for pair in zip(nodes.column(first), nodes.column(first + 1), strict=True) if any(pair)]
    return len(pairs) > 1 and all(_is_span(*pair) for pair in pairs) and {first, first + 1} <= set(nodes.unused())


def _is_span(start: str, end: str) -> bool:
    a, b = (to_number(cell.replace(",", "."), ".") for cell in (start, end))
    return a is not None and b is not None and 0 <= a < b and 8 <= b <= 24


def _check_units(nodes: Nodes, options: Options) -> None:
    headings = {role: nodes.heading(indices[0]) for role, indices in nodes.roles.items()}
    units = {role: unit for role, heading in headings.items() if (unit := unit_of(heading))}

    def differ(a: str, b: str) -> bool:
        return a in units and b in units and units[a] != units[b]

    load = "demand" if "demand" in units else "pickup"
    if differ(load, "capacity") and options.capacity is None:
        raise Question(
            f"{headings[load]!r} and {headings['capacity']!r} are in different units",
            "Give --capacity in the unit of the demands",
        )
    if differ("demand", "pickup"):
        raise ValueError(f"{headings['demand']!r} and {headings['pickup']!r} are in different units. Convert one")
    odd = [role for role in GLOBE if units.get(role, "").startswith("rad")]
    odd += PLANE if differ(*PLANE) and {units["x"], units["y"]} <= {"m", "km", "cm", "mm", "mi", "mile", "ft"} else ()
    if odd and not set(odd) <= set(options.columns or ()):
        raise Question(
            f"the unit of {headings[odd[0]]!r} does not suit. Coordinates must be in degrees, or both in one unit",
            "Convert them or, if they are, give " + " ".join(f"--column {role}={headings[role]!r}" for role in odd),
        )
