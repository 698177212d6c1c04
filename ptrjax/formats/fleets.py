"""Reads a fleet: a table with a row for each kind of vehicle, or a list of `Vehicle`."""

import dataclasses
import math
import re
from typing import Any, NamedTuple

from ptrjax.formats.cells import MOST_TITLE_ROWS, Row, Table, one_reading, refuse_totals
from ptrjax.formats.clocks import is_window
from ptrjax.formats.columns import Nodes
from ptrjax.formats.day import ANY_DEPOT, Vehicle
from ptrjax.formats.day_checks import MAX_KINDS, vehicle_fault
from ptrjax.formats.headings import role_of, simplified, unit_of
from ptrjax.formats.hours import read_durations, read_hours
from ptrjax.formats.measures import KILOMETRES, length_unit
from ptrjax.formats.names import Finder
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import Problem
from ptrjax.formats.sources import is_table, open_tables
from ptrjax.formats.text import composed, reading, skipped
from ptrjax.formats.times import Times

_MOST, _VEHICLE = "(max|maximum|longest)", "(vehicle|truck|van)"
_LENGTH, _TIME = "(in)?(km|m|mi|miles)?", "(in)?(minutes|mins?|seconds|secs?|s|hours|hrs|h)?"
_ROLES = {
    "count": rf"count|n|number|qty|quantity|available|units|anzahl|(n|num|no|number)?(of)?{_VEHICLE}s"
    rf"|{_VEHICLE}count|num(ber)?available|howmany",
    "capacity": rf".*capacity.*|kapazit(ä|ae)t|({_MOST}|pay)(load|weight)(kg|t|lbs?)?",
    "depot": r"(home|start)?(depot|base)(id|name)?|home|warehouse",
    "opens": r"(shift|work)?(start|starts|begin|from)(time)?|earliest(departure)?|von",
    "closes": r"(shift|work)?(end|ends|finish|to|until)(time)?|latest(return)?|returnby|bis",
    "max_distance": rf"({_MOST}(route)?(distance|length|km|miles)|{_MOST}route|(route)?(distance|length)(limit)?"
    rf"|range){_LENGTH}",
    "shift": rf"({_MOST}?(shift|working|work)(length|duration|time)?|{_MOST}(route)?(duration|time)?|duration|hours)"
    + _TIME,
    "fixed_cost": r"fixedcosts?|fixed|cost|costpervehicle|vehiclecost|fixkosten",
    "name": rf"{_VEHICLE}?(name|type|kind|id|no|nr)|{_VEHICLE}(number)?|label|model|fahrzeug",
    "notes": r"(notes?|comments?|remarks?|description|driver|plate|registration|colou?r|phone|bemerkung).*",
}
_NUMBERS = ("count", "capacity", "max_distance", "fixed_cost")
_NO_LIMIT = ("", "-", "any", "none", "unlimited", "∞")
_LEAST_LABEL = 20  # from here on, a "number" is as likely to be painted on one vehicle as to count them
_KNOWN = "count, capacity, depot, hours, start, end, shift, longest route, fixed cost, name"


class Fleet(NamedTuple):
    """Vehicles, with the times that they get once the unit of bare numbers is known."""

    vehicles: tuple[Vehicle, ...]
    hours: Times | None = None
    shifts: Times | None = None
    load_unit: str | None = None
    is_table: bool = True

    def timed(self, factor: float) -> tuple[Vehicle, ...]:
        """Returns the vehicles, with their times."""
        found = {"max_duration": self.shifts.scaled(factor)} if self.shifts else {}
        found |= dict(zip(("earliest", "latest"), self.hours.scaled(factor).T, strict=True)) if self.hours else {}
        fields: list[dict[str, Any]] = [
            {name: float(times[row]) for name, times in found.items() if not math.isnan(times[row])}
            for row in range(len(self.vehicles))
        ]
        return tuple(dataclasses.replace(x, **own) for x, own in zip(self.vehicles, fields, strict=True))


def read_fleet(source: Any, problem: Problem, options: Options) -> Fleet:
    """Reads the option `fleet`. The problem gives the depots' names and the unit of distance."""
    if not is_table(source):
        vehicles = list(source) if isinstance(source, list | tuple) else [source]
        if not vehicles or not all(isinstance(vehicle, Vehicle) for vehicle in vehicles):
            raise ValueError("a fleet must be a file, a DataFrame or a list of Vehicle")
        return Fleet(tuple(vehicles), is_table=False)
    table, *more = open_tables(source, "fleet", options)
    if more:
        raise ValueError(f"both {table.place} and {more[0].place} are named for a fleet. Rename one")
    with reading(table.place):
        fleet, notes = one_reading(table.content, table.options, lambda x: _read(x, problem), _same, MAX_KINDS)
    if notes:
        skipped(f"these columns of the fleet, which do not affect the answer: {', '.join(notes)[:200]}")
    return fleet


def _same(a: tuple[Fleet, list[str]], b: tuple[Fleet, list[str]]) -> bool:
    return a[0].timed(1) == b[0].timed(1)


def _role(heading: str) -> str | None:
    found = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, simplified(heading))), None)
    return found or (role if (role := role_of(heading)) in ("opens", "closes", "window") else None)


def _columns(table: Table) -> Nodes:
    """Finds the header, which is the row with the most known headings, and the role of each column."""
    known = [sum(map(bool, map(_role, row.cells))) for row in table.rows[:MOST_TITLE_ROWS]]
    header = table.rows[top := known.index(max(known))] if any(known) else None
    is_unsplit = table.delimiter == " " or (
        header and len(header.cells) == 1 and re.search(r"[\t;|,]", header.cells[0])
    )
    if not header or is_unsplit or re.search(r"[\t;|]", "".join(header.cells)):
        raise ValueError(f"a fleet needs a header, with headings such as {_KNOWN}")
    nodes = Nodes(header.cells, table.rows[top + 1 :], {})
    if not nodes.rows:
        raise ValueError("it lists no vehicles")
    refuse_totals(nodes.rows[-1])
    if wide := [row for row in nodes.rows if len(row.cells) > len(header.cells)]:
        raise ValueError(f"line {wide[0].line} has {len(wide[0].cells)} columns, not {len(header.cells)}")
    for index in nodes.unused():
        role = _role(nodes.headings[index]) or ("name" if not index and not nodes.headings[0] else None)
        if role is None:
            raise Question(
                f"the fleet's column {nodes.heading(index)!r} is not read, and may state a constraint",
                f"Head it with one of {_KNOWN}; or with notes, to do without it",
            )
        # "Hours" and "shift" are said of both 8:00-17:00 and 8h.
        role = "window" if role == "shift" and any(map(is_window, nodes.column(index))) else role
        if role in nodes.roles and role not in ("name", "notes"):
            first = nodes.heading(nodes.roles[role][0])
            raise Question(f"{first!r} and {nodes.heading(index)!r} give the same limit", "Head one of them notes")
        nodes.roles.setdefault(role, []).append(index)
    limits = [index for role, indices in nodes.roles.items() if role not in ("name", "notes") for index in indices]
    if limits and (bare := [row for row in nodes.rows if not any(map(row.cell, limits))]):
        raise ValueError(
            f"line {bare[0].line} says nothing of its vehicle. Remove it, or give a count such as unlimited"
        )
    return nodes


def _read(table: Table, problem: Problem) -> tuple[Fleet, list[str]]:
    nodes = _columns(table)
    headings = {role: nodes.heading(indices[0]) for role, indices in nodes.roles.items()}
    cells = [["nan" if cell.lower() in _NO_LIMIT else cell for cell in nodes.cells(role)] for role in _NUMBERS]
    numbers = table.numbers([Row(row.line, own) for row, *own in zip(nodes.rows, *cells, strict=True)])
    numbers[:, _NUMBERS.index("max_distance")] *= _length_factor(headings.get("max_distance", ""), problem)
    nodes = nodes._replace(rows=[row for row, count in zip(nodes.rows, numbers[:, 0], strict=True) if count != 0])
    if not nodes.rows:
        raise ValueError("every count of vehicles is 0")
    finder = Finder(problem.node_ids.tolist(), (problem.labels or (), *problem.aliases))
    vehicles = []
    for row, values, depot in zip(nodes.rows, numbers[numbers[:, 0] != 0].tolist(), nodes.cells("depot"), strict=True):
        fields: dict[str, Any] = {name: x for name, x in zip(_NUMBERS, values, strict=True) if not math.isnan(x)}
        if (count := fields.pop("count", math.inf)) != math.inf:
            fields["count"] = int(count) if count.is_integer() else count
        if len(depots := finder.rows(depot) if depot else [ANY_DEPOT]) != 1:
            raise ValueError(
                f"line {row.line}: the depot {depot[:40]!r} must be the name or number of one of the stops"
            )
        name = " ".join(filter(None, (row.cell(index) for index in nodes.roles.get("name", ()))))
        vehicles.append(Vehicle(depot=depots[0], name=composed(name), **fields))
        if fault := vehicle_fault(vehicles[-1], len(problem)):
            raise ValueError(f"line {row.line}: {fault}")
    hours, shifts = read_hours(nodes, table.decimal), read_durations(nodes, "shift", "shift", table.decimal)
    fleet = Fleet(tuple(vehicles), hours, shifts, unit_of(headings.get("capacity", "")))
    _check_counts(fleet, headings.get("count"))
    return fleet, list(map(nodes.heading, nodes.roles.get("notes", ())))


def _length_factor(heading: str, problem: Problem) -> float:
    unit = length_unit(heading)
    return KILOMETRES[unit] / KILOMETRES[problem.unit] if unit and problem.unit in KILOMETRES else 1.0


def _check_counts(fleet: Fleet, heading: str | None) -> None:
    """Asks if the table seems to list single vehicles, of each of which a plan would use any number."""
    kinds = {dataclasses.replace(vehicle, name="") for vehicle in fleet.timed(1)}
    counts = [vehicle.count for vehicle in fleet.vehicles]
    numbers = sorted({count for count in counts if count})
    is_numbered = simplified(heading or "") == "number" and len(numbers) == len(counts)
    if is_numbered and (numbers[-1] >= _LEAST_LABEL or 1 < len(numbers) == numbers[-1] - numbers[0] + 1):
        raise Question(
            f"the column {heading!r} may count the vehicles or name single vehicles",
            "Head it count; or head it name, and say how many in a column headed count",
        )
    if heading is None and len(kinds) < len(counts):
        raise Question("its rows may be single vehicles or kinds of vehicle", "Say how many in a column headed count")
