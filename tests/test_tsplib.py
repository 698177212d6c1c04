import csv

import numpy as np
import pytest

from ptrjax.formats import Problem, read_reference_costs, read_tsplib

SQUARE = """NAME : square
TYPE : TSP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
10 0 0
20 2.5 0
30 2.5e0 -1.2
40 0 -1.2
EOF
"""


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.tsp").write_bytes(text.encode(encoding))
    return read_tsplib(tmp_path / "a.tsp")


def test_published_optimal_tours_have_their_published_lengths(shared):
    measured = {}
    for row in csv.DictReader((shared / "data/tsplib/optimal.csv").read_text().splitlines()):
        file = shared / "data/tsplib" / f"{row['name']}.tsp"
        if "EXPLICIT" in file.read_text() or row["name"] == "linhp318":
            with pytest.raises(ValueError, match=r"EXPLICIT|FIXED_EDGES_SECTION"):
                read_tsplib(file)
            continue
        problem = read_tsplib(file)
        assert len(problem.node_ids) == int(row["nodes"])
        if (tour_file := file.with_suffix(".opt.tour")).exists():
            tour = tour_file.read_text().split("TOUR_SECTION")[1].split()[: int(row["nodes"])]
            measured[row["name"]] = problem.tour_length(np.array(tour, int) - 1) - int(row["optimal"])
    assert len(measured) >= 15
    assert not any(measured.values())


@pytest.mark.parametrize(("rule", "length"), [("EUC_2D", 8), ("CEIL_2D", 10), ("ATT", 4), ("MAN_2D", 8), ("MAX_2D", 8)])
def test_rounding_rules(tmp_path, rule, length):
    problem = read(tmp_path, SQUARE.replace("EUC_2D", rule))
    assert problem.node_ids.tolist() == [10, 20, 30, 40]
    assert problem.tour_length(np.arange(4)) == length


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SQUARE, "utf-8-sig"),
        (SQUARE.replace("\n", "\r\n\r\n"), "utf-8"),
        (SQUARE.replace(" ", "\t").lower(), "utf-8"),
        ("COMMENT: Städte: 4\n" + SQUARE.replace("EOF\n", ""), "latin-1"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding).coordinates.tolist() == read(tmp_path, SQUARE).coordinates.tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (": 4", ": 5", "DIMENSION is 5, but 4 nodes"),
        (": 4", ": 1000000000", "from 1 to 4,096"),
        ("40 0", "30 0", "line 9: node 30 is listed twice"),
        ("20 2.5", "20 2,5", "line 7"),
        ("20 2.5", "20 nan", "node 20"),
        ("20 2.5 0", "20 2.5 0 1", "two coordinates"),
        (": TSP", ": ATSP", "ATSP"),
        ("EOF", "FIXED_EDGES_SECTION\n10 20\n-1", "FIXED_EDGES_SECTION is not supported"),
        (SQUARE, "", "no EDGE_WEIGHT_TYPE"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, SQUARE.replace(old, new))


def test_a_map_keeps_a_route_across_the_date_line_whole():
    problem = Problem("fiji", np.arange(3), np.array([[0.0, 179], [0, -179], [1, 178]]), "GEO")
    np.testing.assert_allclose(problem.plane()[:, 0], [1, 3, 0], atol=1e-3)


def test_reference_costs_follow_their_index(tmp_path):
    (tmp_path / "best.csv").write_text("length,index\n2.5,1\n1.5,0\n")
    assert read_reference_costs(tmp_path / "best.csv").tolist() == [1.5, 2.5]
