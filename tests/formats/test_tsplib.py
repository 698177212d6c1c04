import csv

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ptrjax import Solution
from ptrjax.formats import Problem, read_problem, read_reference_costs
from ptrjax.formats.plane import in_plane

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
    return read_problem(tmp_path / "a.tsp")


def test_published_optimal_tours_have_their_published_lengths(shared):
    measured = {}
    for row in csv.DictReader((shared / "data/tsplib/optimal.csv").read_text().splitlines()):
        file = shared / "data/tsplib" / f"{row['name']}.tsp"
        problem = read_problem(file)
        assert len(problem.node_ids) == int(row["nodes"])
        if (tour_file := file.with_suffix(".opt.tour")).exists():
            tour = tour_file.read_text().split("TOUR_SECTION")[1].split()[: int(row["nodes"])]
            measured[row["name"]] = Solution(problem, [np.array(tour, int) - 1]).cost - int(row["optimal"])
    assert len(measured) == 22
    assert not any(measured.values())


@pytest.mark.parametrize(("rule", "length"), [("EUC_2D", 8), ("CEIL_2D", 10), ("ATT", 4), ("MAN_2D", 8), ("MAX_2D", 8)])
def test_rounding_rules(tmp_path, rule, length):
    problem = read(tmp_path, SQUARE.replace("EUC_2D", rule))
    assert problem.node_ids.tolist() == [10, 20, 30, 40]
    assert Solution(problem, [np.arange(4)]).cost == length


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SQUARE, "utf-8-sig"),
        (SQUARE, "utf-16"),
        ("VEHICLES : 1\n" + SQUARE, "utf-8"),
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
        (": 4", ": 1000000000", "from 1 to 100,000"),
        ("40 0", "30 0", "line 9: node 30 is listed twice"),
        ("20 2.5", "20 2,5", "line 7"),
        ("20 2.5", "20 nan", "node 20"),
        ("20 2.5 0", "20 2.5 0 1", "two coordinates"),
        (": TSP", ": SOP", "TYPE 'SOP' is not supported"),
        ("EOF", "FIXED_EDGES_SECTION\n10 25\n-1", "no node 25"),
        ("EOF", "VEHICLES: 2\nDEMAND_SECTION\n10 0\n20 0\n30 1\n40 1\nDEPOT_SECTION\n10\n20\n-1", "at each depot"),
        ("EOF", "RELEASE_TIME_SECTION", "RELEASE_TIME_SECTION is not supported"),
        ("EOF", "VEHICLES: 2", "VEHICLES is not supported"),
        ("EOF", "TIME_WINDOW_SECTION", "0 nodes are listed in TIME_WINDOW_SECTION"),
        (": TSP", ": OP", "no NODE_SCORE_SECTION"),
        ("EOF", "DEMAND_SECTION\n10 0\n20 1\n30 1\n41 1", "disagree about node 40"),
        (": TSP", ": CVRP", "no DEMAND_SECTION"),
        ("EUC_2D", "EXPLICIT", "must come together"),
        (SQUARE, "", "no EDGE_WEIGHT_TYPE"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, SQUARE.replace(old, new))


def test_no_published_file_asks(shared):
    files = [x for folder in ("tsplib", "atsp", "cvrplib") for x in (shared / "data" / folder).glob("*.*[sr]p")]
    assert len([read_problem(file).stated() for file in files]) > 50


def test_published_routes_have_their_published_costs(shared):
    files = sorted((shared / "data/cvrplib").glob("*.sol"))
    for file in files:
        problem = read_problem(file.with_suffix(".vrp")).stated()
        *lines, cost = file.read_text().strip().splitlines()
        routes = [np.array(line.split(":")[1].split(), int) for line in lines]
        assert Solution(problem, routes).cost == int(cost.split()[1])
    assert len(files) == 13


@pytest.mark.parametrize(
    ("layout", "costs"),
    [
        ("FULL_MATRIX", "99 1 2 3 1 99 4 5 2 4\n99 6 3 5 6 99"),
        ("UPPER_ROW", "1 2 3 4 5 6"),
        ("LOWER_COL", "1 2 3 4 5 6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_matrix_layouts(tmp_path, layout, costs):
    text = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{costs}"
    assert read(tmp_path, text).matrix.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
    with pytest.raises(ValueError, match="are listed"):
        read(tmp_path, f"{text} 7")


def test_a_full_matrix_goes_from_row_to_column(tmp_path):
    text = (
        "TYPE: ATSP\nDIMENSION: 2\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n"
    )
    assert read(tmp_path, text + "0 1\n2 0").matrix.tolist() == [[0, 1], [2, 0]]


def test_a_matrix_of_straight_lines_gets_its_points_back():
    costs = cdist(*[np.random.default_rng(0).random((30, 2))] * 2)
    np.testing.assert_allclose(cdist(*[in_plane(Problem.from_array(costs))] * 2), costs, atol=1e-9)


def test_a_map_keeps_a_route_across_the_date_line_whole():
    problem = Problem("fiji", np.arange(3), np.array([[0.0, 179], [0, -179], [1, 178]]), "GEO")
    np.testing.assert_allclose(in_plane(problem)[:, 0], [1, 3, 0], atol=1e-3)


def test_reference_costs_follow_their_index(tmp_path):
    (tmp_path / "best.csv").write_text("length,index\n2.5,1\n1.5,0\n")
    assert read_reference_costs(tmp_path / "best.csv").tolist() == [1.5, 2.5]


def test_a_byte_order_mark_before_bytes_of_another_encoding(tmp_path):
    (tmp_path / "a.tsp").write_bytes(b"\xfe\xff\xff\xff\xff\xff\xff\xff\xffNAME")
    with pytest.raises(ValueError, match=r"a\.tsp: it begins as utf-16.* text, but is damaged at byte 12"):
        read_problem(tmp_path / "a.tsp")
