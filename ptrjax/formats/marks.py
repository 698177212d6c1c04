"""Columns whose role shows in their cells: those that mark depots or pickups, and those with vague headings."""

import re
from collections.abc import Callable

import numpy as np

from ptrjax.formats import headings
from ptrjax.formats.columns import Nodes
from ptrjax.formats.names import BASE
from ptrjax.formats.numerals import is_number
from ptrjax.formats.options import DAY_ROLES, Options, Question

PICKUP = re.compile(r"pick[- _]?ups?|collect(ion)?|backhaul|abholung", re.IGNORECASE)
_MAYBE_PICKUP = re.compile(r"(returns?|ret|retoure?n?|p[/.]?u|pick|coll|empties|take[- ]?back|rücknahme)\b.*", re.I)
_DELIVERY = re.compile(r".*(deliver|drop|linehaul|liefer|unload).*|d|del|d/?o", re.IGNORECASE)
_YES = re.compile(r"1([.,]0+)?|x|y|yes|ja|oui|t|true|wahr|vrai|✓", re.IGNORECASE)
_NO = re.compile(r"|0([.,]0+)?|-|no?|non|nein|f|false|falsch|faux", re.IGNORECASE)


def with_roles_by_cells(nodes: Nodes, options: Options) -> Nodes:
    """Adds the roles that a heading alone does not settle, and drops those of a day whose column is empty."""
    roles = {role: list(indices) for role, indices in nodes.roles.items()}
    for role in set(DAY_ROLES).intersection(roles):
        if filled := [index for index in roles.pop(role) if any(nodes.column(index))]:
            roles[role] = filled
    nodes = nodes._replace(roles=roles)
    flags = nodes.cells("pickup")
    if "pickup" in roles and "type" not in roles and _is_flag(flags) and not any(map(is_number, flags)):
        roles["type"] = roles.pop("pickup")  # yes or no, with the load under demand
    free = {index: headings.simplified(nodes.heading(index)) for index in nodes.unused()}

    def claim(role: str, pattern: re.Pattern[str], fits: Callable[[list[str]], bool]) -> None:
        if role not in roles and (found := [x for x in free if pattern.fullmatch(free[x]) and fits(nodes.column(x))]):
            roles[role] = found

    claim("depot", headings.DEPOT_FLAG, lambda cells: _is_flag(cells) and any(map(_NO.fullmatch, cells)))
    claim("type", headings.TYPE, lambda cells: any(_are_pickups(cells)) or sum(map(_is_depot, cells)) > 1)
    if {"pickup", "type", "pair", "deliver_to", "pickup_from"} & set(roles):
        claim("demand", headings.DELIVERY, lambda cells: all(map(is_number, filter(None, cells))))
    if "pickup" in roles or "type" in roles or any(cell.startswith("-") for cell in nodes.cells("demand")):
        claim("pair", headings.ORDER, lambda cells: _joins_sides(cells, pickup_sides(nodes)))
    if options.max_distance is not None and "demand" not in roles:
        claim("prize", headings.SCORE, lambda cells: all(map(is_number, filter(None, cells))))
    clocked = {word: x for x, word in free.items() if all(":" in cell for cell in nodes.column(x) if cell)}
    for first, second in headings.BOUNDS:
        if first in clocked and second in clocked and not {"opens", "closes", "window"} & set(roles):
            roles["opens"], roles["closes"] = [clocked[first]], [clocked[second]]
    _check_types(nodes)
    return nodes


def _check_types(nodes: Nodes) -> None:
    """Asks about a load whose type may mean a pickup, since it would pass for a delivery."""
    unread = [x for x in nodes.unused() if headings.TYPE.fullmatch(headings.simplified(nodes.heading(x)))]
    for index in nodes.roles.get("type", []) + unread:
        cells = nodes.column(index)
        picks_up, has_deliveries = _are_pickups(cells), any(map(_DELIVERY.fullmatch, set(cells)))
        has_sides = has_deliveries and any(picks_up)
        for row, cell, load, is_pickup in zip(nodes.rows, cells, nodes.cells("demand"), picks_up, strict=True):
            if not cell or is_pickup or not re.search("[1-9]", load) or _DELIVERY.fullmatch(cell) or _is_depot(cell):
                continue
            if has_sides or _MAYBE_PICKUP.fullmatch(cell) or (has_deliveries and cell.lower() == "p"):
                raise Question(
                    f"line {row.line}: {cell[:40]!r} may be a pickup or a delivery",
                    f"Write pickup or delivery; or, to deliver all, give --column ignore={nodes.heading(index)!r}",
                )


def _is_depot(cell: str) -> bool:
    return bool(BASE.fullmatch(cell.lower()))


def _is_flag(cells: list[str]) -> bool:
    return all(_YES.fullmatch(cell) or _NO.fullmatch(cell) or _is_depot(cell) for cell in set(cells))


def _are_pickups(cells: list[str]) -> list[bool]:
    words = {cell.lower() for cell in set(cells) if cell and not _is_depot(cell)}
    found = {cell for cell in set(cells) if PICKUP.search(cell) or (words == {"p", "d"} and cell in ("p", "P"))}
    return [cell in found for cell in cells]


def typed_pickups(nodes: Nodes) -> np.ndarray:
    """Returns which rows the column of types calls a pickup."""
    cells = nodes.cells("type")
    marked = [bool(_YES.fullmatch(cell)) for cell in cells] if _is_flag(cells) else _are_pickups(cells)
    for row, cell in zip(nodes.rows, cells, strict=True):
        if PICKUP.search(cell) and not PICKUP.fullmatch(cell):
            heading = nodes.heading(nodes.roles["type"][0])
            raise ValueError(
                f"line {row.line}: {cell[:40]!r} is neither a pickup nor a delivery. Give each a row of its own, "
                f"or give --column ignore={heading!r}"
            )
    return np.array(marked)


def pickup_sides(nodes: Nodes) -> np.ndarray:
    """Returns which rows pick up: by their type, their pickup, or a positive demand where others are negative."""
    has_load = {
        role: np.array([bool(re.search("[1-9]", x)) for x in nodes.cells(role)]) for role in ("pickup", "demand")
    }
    is_negative = np.array([cell.startswith(("-", "\u2212")) for cell in nodes.cells("demand")]) & has_load["demand"]
    if (typed := typed_pickups(nodes)).any() or has_load["pickup"].any():
        return typed | has_load["pickup"]
    return has_load["demand"] & ~is_negative & is_negative.any()


def _joins_sides(cells: list[str], picks_up: np.ndarray) -> bool:
    picked, delivered = ({cell for cell, side in zip(cells, picks_up, strict=True) if side == x} for x in (True, False))
    return any(picked & delivered)


def marked_depots(nodes: Nodes, loads: np.ndarray) -> tuple[int, ...]:
    """Returns the rows that a column of flags marks or, among those without a load, that have the type "depot"."""
    if "depot" not in nodes.roles:
        typed = tuple(row for row, cell in enumerate(nodes.cells("type")) if _is_depot(cell) and not loads[row])
        has_more = any(role in nodes.roles for role in ("demand", *DAY_ROLES) if role != "type")
        if not has_more or len(typed) < 2:
            return ()
        _check_depot_types(nodes, typed, has_loads=bool(loads.any()))
        return typed
    if not _is_flag(cells := nodes.cells("depot")):
        heading = nodes.heading(nodes.roles["depot"][0])
        raise ValueError(
            f"the column {heading!r} must mark each depot with 1, x or yes, and leave the stops blank or 0"
        )
    return tuple(row for row, cell in enumerate(cells) if not _NO.fullmatch(cell))


def _check_depot_types(nodes: Nodes, typed: tuple[int, ...], has_loads: bool) -> None:
    """Asks about a warehouse or a hub that may be a customer: beside another type of depot, or without loads."""
    cells = nodes.cells("type")
    words = {row: cells[row].lower().rstrip("0123456789 ") for row in typed}
    others = [row for row, word in words.items() if not re.search("d[eé]p[oô]t", word)]
    if others and (len(set(words.values())) > 1 or not has_loads):
        raise Question(
            f"line {nodes.rows[others[-1]].line}: {cells[others[-1]]!r} may be a depot or a stop",
            "Give each depot the type depot, and no stop the type warehouse, hub or base; or, for one depot, give "
            f"--start and --column ignore={nodes.heading(nodes.roles['type'][0])!r}",
        )
