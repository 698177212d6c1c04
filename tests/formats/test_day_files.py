"""Solomon's files, OPLib's, job shops, and CVRPLIB's keywords for a day."""

import math
import re

import numpy as np
import pytest

from ptrjax.formats import Vehicle, read_problem

SOLOMON = """tiny

VEHICLE
NUMBER     CAPACITY
  2         20

CUSTOMER
CUST NO.  XCOORD.   YCOORD.    DEMAND   READY TIME  DUE DATE   SERVICE   TIME

    0      0         0          0          0       100          0
    1      2         3         10         12        17          9
"""
CVRP = """CAPACITY: 9
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
1 0 0
2 30 0
3 30 40
DEMAND_SECTION
1 0
2 4
3 {}
"""


def read(tmp_path, text, **options):
    (tmp_path / "a.txt").write_text(text)
    return read_problem(tmp_path / "a.txt", **options)


def test_a_solomon_file(tmp_path):
    problem = read(tmp_path, SOLOMON).stated()
    assert (problem.name, problem.node_ids.tolist(), problem.costs()[0, 1]) == ("tiny", [0, 1], 3.6)
    assert (problem.day.fleet, problem.day.windows[1].tolist()) == ((Vehicle(2, 20, 0),), [12, 17])
    assert read(tmp_path, SOLOMON, metric="EXACT_2D").costs()[0, 1] == math.sqrt(13)
    assert read(tmp_path, SOLOMON, vehicles=5, capacity=30).stated().day.fleet == (Vehicle(5, 30, 0),)
    with pytest.raises(ValueError, match="line 11: expected a number, x"):
        read(tmp_path, SOLOMON.replace("17", ""))
    with pytest.raises(ValueError, match="have no unit"):
        read(tmp_path, SOLOMON, max_duration="8h")


def test_published_solomon_routes_have_their_published_costs(shared):
    files = sorted((shared / "data/solomon").glob("*.sol"))
    for file in files:
        problem = read_problem(file.with_suffix(".txt")).stated()
        *lines, cost = file.read_text().strip().splitlines()
        rows = np.array([int(row) for line in lines for row in ["0", *line.split(":")[1].split()]])
        assert problem.between(rows, np.roll(rows, -1)).sum() == pytest.approx(float(cost.split()[1]))
    assert len(files) == 15


def test_published_oplib_tours_have_their_published_scores(shared):
    files = sorted((shared / "data/oplib").glob("*.sol"))
    for file in files:
        problem, text = read_problem(file.with_suffix(".oplib")).stated(), file.read_text()
        rows = np.array(text.split("NODE_SEQUENCE_SECTION")[1].split("-1")[0].split(), int) - 1
        listed = [float(re.search(rf"{key} *: *(\S+)", text)[1]) for key in ("COST_LIMIT", "ROUTE_SCORE", "ROUTE_COST")]
        assert [problem.budget, problem.prizes[rows].sum(), problem.between(rows, np.roll(rows, -1)).sum()] == listed
    assert len(files) == 7


@pytest.mark.parametrize(
    ("rest", "fleet", "fields"),
    [
        ("5\nVEHICLES: 2", [Vehicle(2, 9, 0)], {"pace": None}),
        ("5\nDISTANCE: 200", [Vehicle(None, 9, 0, max_distance=200)], {}),
        ("5\nDISTANCE: 200\nSERVICE_TIME: 10", [Vehicle(None, 9, 0, max_duration=200)], {"service": [0, 10, 10]}),
        ("5\nTIME_WINDOW_SECTION\n1 0 99\n3 5 6\n2 7 8", [Vehicle(None, 9, 0)], {"windows": [[0, 99], [7, 8], [5, 6]]}),
        ("5\nBACKHAUL_SECTION\n3 -1", [Vehicle(None, 9, 0)], {"pickups": [0, 0, 5]}),
        ("0\nBACKHAUL_SECTION\n1 0\n2 0\n3 5", [Vehicle(None, 9, 0)], {"pickups": [0, 0, 5]}),
        ("0\nDEPOT_SECTION\n1\n3\n-1", [Vehicle(None, 9, 0), Vehicle(None, 9, 2)], {}),
    ],
)
def test_cvrplib_keywords(tmp_path, rest, fleet, fields):
    day = read(tmp_path, CVRP.format(rest)).stated().day
    assert list(day.fleet) == fleet
    assert {name: np.asarray(getattr(day, name)).tolist() for name in fields} == fields


def test_a_job_shop_takes_no_options_of_routing(tmp_path):
    assert read(tmp_path, "2 2\n0 3 1 4\n1 5 0 6").kind == "shop"
    with pytest.raises(ValueError, match="--vehicles does not apply to a job shop"):
        read(tmp_path, "2 2\n0 3 1 4\n1 5 0 6", vehicles=2)
