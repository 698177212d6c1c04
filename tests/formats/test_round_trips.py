"""Properties of the routing files' readers and writers."""

import contextlib
import csv
import io

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ptrjax import Problem
from ptrjax.formats import answers
from ptrjax.formats.numerals import is_number
from ptrjax.formats.options import Options, Question
from ptrjax.formats.tables import parse_table
from ptrjax.formats.text import composed, decode
from ptrjax.formats.tsplib import parse_tsplib
from tests.formats.test_tsplib import SQUARE

properties = settings(max_examples=150, deadline=None, derandomize=True)
numbers = st.floats(-1e9, 1e9)
nodes = st.lists(st.tuples(numbers, numbers), min_size=1, max_size=8)
names = st.text(st.characters(categories=["L", "P", "S"]), min_size=4, max_size=8).map("n{}".format)


@properties
@given(nodes, st.sampled_from([" ", "\t", "   "]), st.randoms())
def test_tsplib_coordinates_read_exactly(points, gap, random):
    ids = random.sample(range(1, 99), len(points))
    lines = (gap.join(map(repr, (number, *point))) for number, point in zip(ids, points, strict=True))
    problem = parse_tsplib("\n".join(["EDGE_WEIGHT_TYPE: EUC_2D", "NODE_COORD_SECTION", *lines]), "a")
    assert (problem.node_ids.tolist(), list(map(tuple, problem.coordinates))) == (ids, points)


@properties
@given(nodes, st.sampled_from(",\t"), st.permutations(["x", "y", "id", "name"]), names)
def test_a_table_reads_exactly_in_any_order_of_columns(points, delimiter, columns, name):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows({"x": x, "y": y, "id": 7 + row, "name": name} for row, (x, y) in enumerate(points))
    problem = parse_table(text.getvalue(), "a")
    assert (list(map(tuple, problem.coordinates)), problem.node_ids[0]) == (points, 7)
    assert problem.labels[-1] == composed(name)


# Small numbers with three decimals, and whole ones in the thousands, are those that look alike.
amounts = st.sampled_from(["0.5", "1.2", "7", "85", "980", "1200", "2500", "1.125", "12.375", "1234.5", "1234567"])
styles = st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\u202f")])
dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t| "),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
    }
)


@settings(properties, max_examples=600)
@given(
    st.lists(amounts, min_size=25, max_size=25),
    st.sampled_from(["demands", "headed", "pairs", "matrix", "named matrix"]),
    st.integers(3, 5),
    styles,
    dialects,
    st.sampled_from(["Mill", "Smith; J", "Köln, Süd 4", "a|b", 'the "Inn"']),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_dialect_and_number_style_gives_the_clean_table_or_asks(cells, kind, size, style, dialect, name, encoding):
    grid, (decimal, gap) = np.array(cells, float).reshape(5, 5)[:size, :size], style
    names = [f"{name} {letter}" for letter in "abcde"[:size]]
    values = grid * (1 - np.eye(size)) if "matrix" in kind else grid[:, : 2 + (kind == "demands")]
    rows = [[f"{x:,.10g}".translate(str.maketrans({".": decimal, ",": gap})) for x in row] for row in values]
    if kind not in ("pairs", "matrix"):
        header = ["", *names] if "matrix" in kind else ["name", "x", "y", "demand"][: 1 + values.shape[1]]
        rows = [header, *([label, *row] for label, row in zip(names, rows, strict=True))]
    # Ordinary CSV and bare numbers, with points and no commas, are decimals by the manual.
    is_plain = dialect["delimiter"] == "," or (dialect["delimiter"] == " " and kind in ("pairs", "matrix"))
    assume(not (is_plain and gap == "." and not (values % 1).any()))
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    text = decode(file.getvalue().replace("\u202f", "\xa0" if encoding == "cp1252" else "\u202f").encode(encoding))
    try:
        problem = parse_table(text, "a")
    except Question as question:
        assert "--decimal" in str(question) or "--delimiter" in str(question)
        assert (dialect["delimiter"], style) != (",", (".", ""))
        problem = parse_table(text, "a", Options(decimal=decimal, delimiter=dialect["delimiter"]))
    parts = [x for x in (problem.matrix, problem.coordinates, problem.demands) if x is not None]
    assert np.column_stack(parts).tolist() == values.tolist()
    assert problem.labels == (None if kind in ("pairs", "matrix") else tuple(names))


@properties
@given(st.lists(st.tuples(st.integers(0, len(SQUARE)), st.integers(0, 9), st.text("09-.e:\n _E\x1c²٣", max_size=4))))
def test_a_mangled_file_is_a_problem_or_a_value_error(edits):
    text = SQUARE
    for place, length, new in edits:
        text = text[:place] + new + text[place + length :]
    for parse in parse_tsplib, parse_table:
        with contextlib.suppress(ValueError, csv.Error):
            assert np.isfinite(parse(text, "a").costs()).all()


@properties
@given(
    st.permutations(range(5)),
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r")), min_size=5, max_size=5),
)
def test_written_answers_keep_their_order_and_names_stay_text(order, labels):
    problem = Problem("a", np.arange(5) + 10, np.eye(5, 2), labels=tuple(labels))
    rows = list(csv.DictReader(io.StringIO(answers.format_stops(problem, [np.array(order)]))))
    assert [int(row["node"]) - 10 for row in rows] == order
    for row, index in zip(rows, order, strict=True):
        assert row["name"] in (problem.labels[index], f"'{problem.labels[index]}")
        assert not row["name"].strip().startswith(tuple("=+-@")) or is_number(row["name"].strip())
    assert answers.format_tour("a", order, 1).split("SECTION")[1].split()[:-2] == list(map(str, order))
    assert answers.format_routes([np.array(order)], 1).split()[2:-2] == list(map(str, order))
