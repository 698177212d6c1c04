"""A routing problem from any file."""

from ptrjax.formats.problem import Problem
from ptrjax.formats.tables import parse_table
from ptrjax.formats.text import PathLike, plain_name, printable, read_text, reading
from ptrjax.formats.tsplib import is_tsplib, parse_tsplib


def read_problem(path: PathLike) -> Problem:
    """Reads a TSPLIB, CVRPLIB or CSV file, which may be compressed."""
    name = plain_name(path)
    with reading(path):
        text = read_text(path)
        parse = parse_tsplib if name.suffix.lower() in (".tsp", ".atsp", ".vrp") or is_tsplib(text) else parse_table
        return parse(text, printable(name.stem))
