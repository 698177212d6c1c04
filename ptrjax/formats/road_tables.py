"""Reads roads from a table: a square, or rows of from, to and cost."""

import dataclasses
import itertools
import json
import re

import numpy as np

from ptrjax.formats.cells import MOST_TITLE_ROWS, Row, Table, check_rows, one_reading
from ptrjax.formats.clocks import CLOCK, to_time
from ptrjax.formats.headings import simplified
from ptrjax.formats.matrices import find_square, likely_fault, shape_fault, square_costs
from ptrjax.formats.measures import Measure, measure_of
from ptrjax.formats.names import key_of
from ptrjax.formats.numerals import is_number
from ptrjax.formats.osrm import read_osrm
from ptrjax.formats.problem import MAX_MATRIX_NODES, check_size
from ptrjax.formats.roads import Roads
from ptrjax.formats.sources import Source
from ptrjax.formats.text import assumed, reading, skipped

MAX_ROADS = 2**20  # rows of a list, as in a sheet
_OF_CLOCKS = Measure("duration", "min")
_FIRST_ROW = re.compile(r'"(?:distances|durations)"\s*:\s*\[\s*\[([^\]]*)')
_FILLED = re.compile(r"\w.*")  # one match in each line that is not blank
_NODE = "(stop|node|place|location|city|customer)?(id|name|index|no)?"
_FROM, _TO = (
    re.compile(rf"(from|origin|source|src|start|von){_NODE}"),
    re.compile(rf"(to|destination|dest|dst|target|end|nach){_NODE}"),
)


def read_table(source: Source) -> list[Roads]:
    with reading(source.place):
        if isinstance(source.content, str) and source.content.lstrip()[:1] in ("{", "["):
            if row := _FIRST_ROW.search(source.content):  # before the parser takes memory for every number
                check_size(row[1].count(",") + 1, is_matrix=True)
            return read_osrm(json.loads(source.content), source.place)
        if isinstance(source.content, str) and source.content.count("\n") > MAX_ROADS:
            check_rows(sum(1 for _ in itertools.islice(_FILLED.finditer(source.content), 2 * MAX_ROADS)), MAX_ROADS)
        options = dataclasses.replace(source.options, layout="matrix")
        found, notes = one_reading(source.content, options, lambda table: _read(table, source), _same, MAX_ROADS)
    if notes:
        skipped(f"these columns of {source.place}, which do not affect the answer: {', '.join(notes)[:200]}")
    if any(one_way := list(map(_is_one_way, found))):
        assumed(f"the same cost both ways, since {source.place} lists each road once")
    return [_both_ways(roads) if is_one_way else roads for roads, is_one_way in zip(found, one_way, strict=True)]


def _same(a: tuple[list[Roads], list[str]], b: tuple[list[Roads], list[str]]) -> bool:
    return all(np.array_equal(x.values, y.values, equal_nan=True) for x, y in zip(a[0], b[0], strict=False))


def _minutes(cell: str) -> str:
    """Writes a cell such as 0:12:30 as minutes."""
    return f"{to_time(cell).value:.6f}" if CLOCK.fullmatch(cell) else cell


def _read(table: Table, source: Source) -> tuple[list[Roads], list[str]]:
    for top, row in enumerate(table.rows[:MOST_TITLE_ROWS]):
        ends = [[x for x, cell in enumerate(row.cells) if end.fullmatch(simplified(cell))] for end in (_FROM, _TO)]
        if all(ends) and len(row.cells) < 20:
            return _listed(table, source, row.cells, table.rows[top + 1 :], ends[0][0], ends[1][0])
    may_be_square = len(table.rows) <= MAX_MATRIX_NODES + MOST_TITLE_ROWS
    if may_be_square and (roads := _square(table, source)):
        return [roads], []
    if len(table.rows) > 1 and all(len(row.cells) == 3 for row in table.rows) and is_number(table.rows[1].cells[2]):
        has_header = not is_number(table.rows[0].cells[2])
        header = table.rows[0].cells if has_header else ["from", "to", "cost"]
        return _listed(table, source, header, table.rows[has_header:], 0, 1)
    if not may_be_square:
        raise ValueError(f"it has no columns headed from and to, and a square has at most {MAX_MATRIX_NODES:,} nodes")
    raise ValueError(likely_fault(table) or f"{shape_fault(table)}; nor has it columns headed from and to")


def _square(table: Table, source: Source) -> Roads | None:
    plain = table
    if is_clock := any(CLOCK.fullmatch(cell) for row in table.rows[-3:] for cell in row.cells):
        plain = table._replace(rows=[Row(row.line, list(map(_minutes, row.cells))) for row in table.rows], decimal=".")
    if not (square := find_square(plain)):
        return None
    above = [
        row.cells[0] for row in table.rows if row.line < square.rows[0].line and square.labels[:1] != row.cells[:1]
    ]
    measure = _OF_CLOCKS if is_clock else _merged([*map(measure_of, above[::-1]), measure_of(source.name)])
    return Roads(source.place, square_costs(plain, square, "nan"), square.labels or None, measure, "square")


def _merged(measures: list[Measure]) -> Measure:
    """The first label that says what is measured, with the unit of the first that agrees and has one."""
    what = next((measure.what for measure in measures if measure.what), "")
    return Measure(what, next((measure.unit for measure in measures if measure.what == what and measure.unit), ""))


def _listed(
    table: Table, source: Source, header: list[str], rows: list[Row], start: int, end: int
) -> tuple[list[Roads], list[str]]:
    """Reads rows of from, to and one or two costs."""
    rest = [x for x in range(len(header)) if x not in (start, end)]
    costs = [x for x in rest if measure_of(header[x]).what] or rest
    # A bare "cost" may be either, so the name of the file may still say which.
    measures = [
        Measure() if simplified(header[x]) == header[x].lower() == "cost" else measure_of(header[x]) for x in costs
    ]
    if not rows or not costs or len({measure.what or "distance" for measure in measures}) < len(costs):
        raise ValueError(
            "a list of roads needs rows of from, to, and one column headed distance or duration, or one of each"
        )
    if wide := [row for row in rows if len(row.cells) > len(header)]:
        raise ValueError(f"line {wide[0].line} has {len(wide[0].cells)} columns, not {len(header)}")
    columns = [_column(table, rows, index) for index in costs]
    names, sources, targets = _ends(rows, start, end)
    found = []
    for (numbers, is_clock), measure in zip(columns, measures, strict=True):
        values = np.full((len(names), len(names)), np.nan)
        values[sources, targets] = numbers
        if len(clash := np.flatnonzero((values[sources, targets] != numbers) & ~np.isnan(numbers))):
            row = rows[clash[0]]
            road = f"from {row.cell(start)[:40]!r} to {row.cell(end)[:40]!r}"
            raise ValueError(f"line {row.line}: the road {road} is listed twice, with different costs")
        measure = _merged([measure, measure_of(source.name)] if len(costs) == 1 else [measure])
        found.append(Roads(source.place, values, names, _OF_CLOCKS if is_clock else measure, "list"))
    return found, [header[x] for x in rest if x not in costs and header[x]]


def _column(table: Table, rows: list[Row], index: int) -> tuple[np.ndarray, bool]:
    """One cost of each road, and whether they are written as clock times."""
    cells = [row.cell(index) or "nan" for row in rows]
    if is_clock := any(map(CLOCK.fullmatch, cells[-3:])):
        table, cells = table._replace(decimal="."), list(map(_minutes, cells))
    return table.column_numbers(rows, cells), is_clock


def _ends(rows: list[Row], start: int, end: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names in a list of roads, and the index among them of each road's start and end."""
    ends = [row.cell(column) for row in rows for column in (start, end)]
    written = dict.fromkeys(ends)
    if "" in written:
        line = next(row.line for row in rows if not (row.cell(start) and row.cell(end)))
        raise ValueError(f"line {line} lacks the start or the end of its road")
    keys: dict[str, int] = {}
    index = {name: keys.setdefault(key_of(name), len(keys)) for name in written}
    check_size(len(keys), is_matrix=True)
    names = list({place: name for name, place in index.items()}.values())
    places = np.array(list(map(index.__getitem__, ends)))
    return names, places[::2], places[1::2]


def _is_one_way(roads: Roads) -> bool:
    """Whether it is a list that gives no road in both directions, and so means each for both."""
    is_given = ~np.isnan(roads.values) & ~np.eye(len(roads.values), dtype=bool)
    return roads.form == "list" and not (is_given & is_given.T).any()


def _both_ways(roads: Roads) -> Roads:
    return roads._replace(values=np.where(np.isnan(roads.values), roads.values.T, roads.values))
