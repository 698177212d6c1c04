"""Reads a problem from a file, a DataFrame or an array."""

import contextlib
import dataclasses
import os
from typing import Any

from ptrjax.formats import doubts
from ptrjax.formats.completing import completed
from ptrjax.formats.drafts import Draft
from ptrjax.formats.options import Options
from ptrjax.formats.problem import Problem, is_frame
from ptrjax.formats.road_sources import Labelled, labelled
from ptrjax.formats.shops import Shop, is_shop, parse_shop
from ptrjax.formats.solomon import is_solomon, parse_solomon
from ptrjax.formats.sources import frame_text
from ptrjax.formats.tables import parse_table
from ptrjax.formats.text import PathLike, decode, plain_name, printable, read_bytes, reading, skipped
from ptrjax.formats.tsplib import is_tsplib, parse_tsplib
from ptrjax.formats.workbooks import Workbook, is_workbook

_OF_TABLES = ("columns", "delimiter", "header")


def read_problem(source: Any, **options: Any) -> Any:
    r"""Reads a routing problem or a job shop.

    Args:
        source: the path of a CSV, Excel, TSPLIB, CVRPLIB, Solomon, OPLib or job-shop file, which may be compressed; a
            pandas or Polars DataFrame; or an array of coordinates [N, 2] or costs [N, N].
        **options: as in `ptrjax.solve`. `capacity`, `matrix`, `fleet`, `speed`, `vehicles`, `max_duration` and
            `max_distance` add to the problem. `columns`, `encoding`, `delimiter`, `decimal`, `header`, `layout`,
            `zeros`, `metric`, `sheet`, `hidden_rows` and `time_unit` are needed only where the input is ambiguous.

    Returns:
        A `Problem`, or a `Shop` for a job-shop file.

    Raises:
        ValueError: if the input is malformed or ambiguous. The message then names the option that settles it.

    Examples:
        >>> import pathlib
        >>> from ptrjax.formats import read_problem
        >>> _ = pathlib.Path("stops.csv").write_text("name,x,y\nMill,0,0\nQuay,3,0\nFarm,3,4\n")
        >>> read_problem("stops.csv").labels
        ('Mill', 'Quay', 'Farm')
    """
    given = Options(**options)
    if isinstance(given.matrix, list | tuple | dict) and not given.matrix:
        given = dataclasses.replace(given, matrix=None)
    is_path = isinstance(source, str | os.PathLike)
    with reading(source) if is_path else contextlib.nullcontext():
        return (_from_file if is_path else _from_frame if is_frame(source) else _from_array)(source, given)


def _refuse(options: Options, what: str, *names: str, unless_more_files: tuple[str, ...] = ()) -> None:
    """Refuses options that have no effect on this input, or on a fleet or a matrix that goes with it."""
    is_alone = options.matrix is None and options.fleet is None
    options.refuse(what, *names, *(unless_more_files if is_alone else ()))
    if what != "a workbook":
        options.refuse(what, "sheet", *["hidden_rows"] * (options.fleet is None))


def _settled(problem: Problem, options: Options, is_table: bool) -> Problem:
    """Applies the metric and the capacity, and asks about values that are probably not meant."""
    # With roads, it says only that an array's coordinates are degrees.
    if problem.matrix is not None and not (options.matrix is not None and options.metric == "GREAT_CIRCLE"):
        options.refuse("a matrix of costs", "metric")
    problem = dataclasses.replace(problem, metric=options.metric or problem.metric)
    if options.capacity is not None:
        problem = dataclasses.replace(problem, capacity=options.capacity)
    elif options.fleet is not None and problem.day and all(x.capacity < float("inf") for x in problem.day.fleet):
        problem = dataclasses.replace(problem, capacity=None)  # the fleet replaces the file's own
    if options.matrix is not None:  # its zeros are settled, and the coordinates are only drawn
        return problem
    if not options.metric:
        doubts.check_metric(problem)
    if is_table and "latitude" not in (options.columns or ()):
        doubts.check_strays(problem)
    return doubts.with_zeros_settled(problem, options, is_table)


def _from_file(path: PathLike, options: Options) -> Problem | Shop:
    file, data = plain_name(path), read_bytes(path)
    name = printable(file.stem)
    if is_workbook(data):
        return _from_workbook(data, name, options)
    text = decode(data, options.encoding)
    if is_solomon(text):
        _refuse(options, "a Solomon file", *_OF_TABLES, "layout", unless_more_files=("decimal",))
        return _settled(completed(Draft(parse_solomon(text, name, options.metric)), options), options, False)
    if file.suffix.lower() in (".tsp", ".atsp", ".vrp", ".oplib") or is_tsplib(text):
        _refuse(options, "a TSPLIB file", *_OF_TABLES, "layout", unless_more_files=("decimal",))
        return _settled(completed(Draft(parse_tsplib(text, name)), options), options, False)
    if not options.layout and is_shop(text):
        options.refuse("a job shop", *(field for field in vars(options) if field != "encoding"))
        return parse_shop(text, name)
    _refuse(options, "a CSV file")
    if not options.encoding:
        doubts.check_encoding(data, text)
    return _settled(parse_table(text, name, options), options, True)


def _from_workbook(data: bytes, name: str, options: Options) -> Problem:
    """Reads the sheet of stops, and takes the fleet and the roads from their sheets unless the options give them."""
    _refuse(options, "a workbook", "delimiter", unless_more_files=("encoding",))
    book = Workbook(data, options)

    def title_of(source: Any) -> str | None:
        return book.find(str(source)) if isinstance(source, str | os.PathLike) and not os.path.exists(source) else None

    matrices = [] if options.matrix is None else labelled(options.matrix)
    taken = list(filter(None, map(title_of, [options.fleet, *(source for _, source in matrices)])))
    stops = book.sheet(book.stops(taken))
    own = {what: [x for x in book.titles(what) if x not in (stops.name, *taken)] for what in ("fleet", "matrix")}
    for what, titles in own.items():
        if titles and getattr(options, what) is not None:
            skipped(f"the sheet {' and '.join(map(repr, titles))}, since --{what} is given")
    if options.fleet is None and len(own["fleet"]) > 1:
        raise ValueError(
            f"the sheets {' and '.join(map(repr, own['fleet']))} may hold the fleet. Name one with --fleet"
        )
    title = title_of(options.fleet) if options.fleet is not None else next(iter(own["fleet"]), None)
    fleet = book.sheet(title) if title else options.fleet
    roads = [Labelled(label, book.sheet(title) if (title := title_of(x)) else x) for label, x in matrices]
    roads = roads or [Labelled("", book.sheet(title)) for title in own["matrix"]]
    options = dataclasses.replace(options, fleet=fleet, matrix=roads or None)
    problem = parse_table(stops.chosen_rows(options), name, options)
    return _settled(dataclasses.replace(problem, is_workbook=True), options, True)


def _from_frame(frame: Any, options: Options) -> Problem:
    _refuse(options, "a DataFrame", "delimiter", "header", unless_more_files=("encoding",))
    text, header = frame_text(frame)
    problem = parse_table(text, "table", dataclasses.replace(options, delimiter=",", header=header))
    return _settled(problem, options, True)


def _from_array(array: Any, options: Options) -> Problem:
    _refuse(options, "an array", *_OF_TABLES, unless_more_files=("encoding", "decimal"))
    problem = Problem.from_array(array, latlon=options.metric == "GREAT_CIRCLE", layout=options.layout)
    return _settled(completed(Draft(problem), options), options, False)
