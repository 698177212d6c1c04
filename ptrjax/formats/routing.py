"""Reads a routing problem from a file, a DataFrame or an array."""

import contextlib
import dataclasses
import os
from typing import Any

from ptrjax.formats import doubts
from ptrjax.formats.options import Options
from ptrjax.formats.problem import Problem, is_frame
from ptrjax.formats.solomon import is_solomon, parse_solomon
from ptrjax.formats.tables import parse_table
from ptrjax.formats.text import PathLike, decode, plain_name, printable, read_bytes, reading
from ptrjax.formats.tsplib import is_tsplib, parse_tsplib

_OF_TABLES = ("columns", "delimiter", "decimal", "header")


def read_problem(source: Any, **options: Any) -> Problem:
    r"""Reads a routing problem.

    Args:
        source: the path of a TSPLIB, CVRPLIB or CSV file, which may be compressed; a pandas or Polars DataFrame; or an
            array of coordinates [N, 2] or costs [N, N].
        **options: `columns`, `encoding`, `delimiter`, `decimal`, `header`, `layout`, `zeros`, `metric` and `capacity`,
            as in `ptrjax.solve`. They are needed only where the input is ambiguous.

    Returns:
        The problem.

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
    is_path = isinstance(source, str | os.PathLike)
    with reading(source) if is_path else contextlib.nullcontext():
        problem, is_table = (_from_file if is_path else _from_frame if is_frame(source) else _from_array)(source, given)
        if problem.matrix is not None:
            given.refuse("a matrix of costs", "metric")
        problem = dataclasses.replace(
            problem,
            metric=given.metric or problem.metric,
            capacity=problem.capacity if given.capacity is None else given.capacity,
        )
        if not given.metric:
            doubts.check_metric(problem)
        if is_table and "latitude" not in (given.columns or ()):
            doubts.check_strays(problem)
        return doubts.with_zeros_settled(problem, given, is_table)


def _from_file(path: PathLike, options: Options) -> tuple[Problem, bool]:
    name, data = plain_name(path), read_bytes(path)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is not text, but a workbook or an archive. Save the sheet as CSV")
    text = decode(data, options.encoding)
    if is_solomon(text):
        options.refuse("a Solomon file", *_OF_TABLES, "layout")
        return parse_solomon(text, printable(name.stem), options.metric), False
    if name.suffix.lower() in (".tsp", ".atsp", ".vrp") or is_tsplib(text):
        options.refuse("a TSPLIB file", *_OF_TABLES, "layout")
        return parse_tsplib(text, printable(name.stem)), False
    if not options.encoding:
        doubts.check_encoding(data, text)
    return parse_table(text, printable(name.stem), options), True


def _from_frame(frame: Any, options: Options) -> tuple[Problem, bool]:
    """Reads a DataFrame as the CSV that it would write, leaving out labels that are just 0, 1, 2 and so on."""
    options.refuse("a DataFrame", "encoding", "delimiter", "header")
    if hasattr(frame, "write_csv"):  # Polars, which has no index
        text, header = frame.write_csv(), True
    else:
        rows, columns = list(frame.index), list(frame.columns)
        rows_count, columns_count = (labels == list(range(len(labels))) for labels in (rows, columns))
        rows_count = rows_count and not any(frame.index.names)
        header = not (rows_count and columns_count)
        text = frame.to_csv(
            header=header, index=header and (not rows_count or set(rows) == set(columns)), lineterminator="\n"
        )
    return parse_table(text, "table", dataclasses.replace(options, delimiter=",", header=header)), True


def _from_array(array: Any, options: Options) -> tuple[Problem, bool]:
    options.refuse("an array", *_OF_TABLES, "encoding")
    return Problem.from_array(array, latlon=options.metric == "GREAT_CIRCLE", layout=options.layout), False
