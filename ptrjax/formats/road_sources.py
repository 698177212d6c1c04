"""Reads what the option `matrix` names: files, sheets, DataFrames, arrays and OSRM's replies."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ptrjax.formats.measures import Measure, stated_measure
from ptrjax.formats.options import Options
from ptrjax.formats.osrm import is_osrm, read_osrm
from ptrjax.formats.road_tables import read_table
from ptrjax.formats.roads import Roads, as_square
from ptrjax.formats.sources import is_table, open_tables


class Labelled(NamedTuple):
    """A source of roads, and what the user said that it measures, or ""."""

    label: str
    source: Any


def labelled(matrix: Any) -> list[Labelled]:
    """Lists the sources in the option `matrix`."""
    if isinstance(matrix, Mapping) and not is_osrm(matrix):
        return [Labelled(str(label), source) for label, source in matrix.items()]
    is_several = isinstance(matrix, list | tuple) and all(map(_is_source, matrix))
    return list(map(_with_label, matrix if is_several else [matrix]))


def _is_source(item: Any) -> bool:
    """Whether an item of a list is a whole matrix, and not one of its rows."""
    if isinstance(item, Labelled | Mapping) or is_table(item):
        return True
    return np.ndim(item[:1] if isinstance(item, list | tuple) else item) == 2


def _with_label(source: Any) -> Labelled:
    if isinstance(source, str | os.PathLike) and not os.path.exists(source):
        label, _, path = os.fspath(source).partition("=")
        return Labelled(label, path) if path else Labelled("", source)
    return source if isinstance(source, Labelled) else Labelled("", source)


def read_roads(label: str, source: Any, options: Options) -> Iterator[Roads]:
    """Reads one source, which may hold both distances and durations."""
    if label and not stated_measure(label).what:
        raise ValueError(f"a matrix's label must be distance, duration or a unit such as km or minutes, not {label!r}")
    if isinstance(source, Mapping):
        found = read_osrm(source, "the matrix")
    elif is_table(source):
        found = [roads for table in open_tables(source, "matrix", options) for roads in read_table(table)]
    else:
        found = [Roads("the matrix", as_square(source))]
    said = stated_measure(label)
    for roads in found:
        if not label or (len(found) > 1 and roads.measure.what != said.what):
            yield roads
        elif roads.form == "osrm" and said not in (roads.measure, Measure(roads.measure.what)):
            raise ValueError(f"{roads.place} is OSRM's, in metres and seconds, so the label {label!r} does not apply")
        else:
            yield roads._replace(measure=roads.measure if said == Measure(roads.measure.what) else said)
