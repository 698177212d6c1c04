"""Drivers' sheets in each format, and the map."""

import csv
import dataclasses
import datetime
import itertools
import json
import re

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from examples.delivery_day import make_workbook
from ptrjax import cli
from ptrjax.formats import read_problem
from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.problem import Column, Problem
from ptrjax.solver.solution import Solution, check_destination, usual_suffix
from tests.support import ROOT

DATA = ROOT.parent / "shared" / "data"
NAMES = ("North", "=Bakery", "Café\x1b[2J", "South", "$x^$")
PLACES = [[52.5, 13.4], [52.6, 13.4], [52.6, 13.5], [52.3, 13.4], [52.2, 13.3]]


def plan(*columns):
    """A van from North, and a truck from South. Each leg is 12.34 km and 20 minutes."""
    apart = 1 - np.eye(5)
    fleet = Vehicle(1, 10, 0, 420, fixed_cost=50, name="van"), Vehicle(1, 30, 3, 480, fixed_cost=80, name="truck")
    windows = [[0, np.inf], [485, 490], [540, 600], [0, np.inf], [1500, np.inf]]
    day = Day(fleet, windows, [0, 5, 10, 0, 15], durations=20 * apart, clock=True)
    problem = Problem("day", np.arange(1, 6), np.array(PLACES), "GREAT_CIRCLE", 12.34 * apart, NAMES, [0, 4, 5, 0, 20])
    problem = dataclasses.replace(problem, day=day, unit="km", columns=(Column("name", NAMES), *columns))
    return Solution(problem.stated(), [np.array([1, 2]), np.array([4])], vehicles=[0, 1], proposed_cost=200.5)


def orienteering():
    problem = Problem.from_array([[0, 0], [3, 0], [3, 4], [50, 50]], prizes=[1, 2, 4, 8], budget=13).stated(start=1)
    return Solution(problem, [np.array([0, 2, 1])], [np.array([0, 1])])


def test_the_terminal_has_a_table_for_each_route():
    shown = plan().readable()
    assert shown["cost"] == "191.7 (distance 61.7 km + vehicles 130)"
    assert shown["route 1"].splitlines() == [
        "van from North: 2 stops, load 9 of 10, 37.0 km, 7:50 to 9:30 (1:40 h)",
        "  arrival  wait  leave  on board    km      window  stop",
        "                  7:50         9                    North",
        "     8:10         8:15         5  12.3   8:05-8:10  =Bakery",
        r"     8:35  0:25   9:10         0  12.3  9:00-10:00  Café\x1b[2J",
        "     9:30                      0  12.3              North",
    ]
    assert shown["total"].startswith("2 routes, 3 stops, cost 191.7")


def test_json_has_what_a_program_needs():
    found = json.loads(json.dumps(plan().to_dict(), allow_nan=False))
    expected = {"cost": 191.7, "network_cost": 200.5, "depot": 1, "routes": [[2, 3], [5]], "distance": 61.7}
    assert found.items() >= (expected | {"fixed_cost": 130, "distance_unit": "km", "clock": True}).items()
    assert found["timetable"][1] == {
        **{"vehicle": 2, "vehicle_name": "truck", "depot": 4, "load": 20, "distance": 24.68},
        **{"departure": 1480, "end": 1535, "duration": 55},
        "stops": [{"node": 5, "distance": 12.34, "load": 0, "arrival": 1500, "wait": 0, "start": 1500, "leave": 1515}],
    }


def test_csv_has_the_user_s_columns_and_the_plan_s(tmp_path):
    plan(Column("start", tuple("abcde"))).save(tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert lines[0] == (
        "route,position,node,name,start,arrival,wait,planned_start,leave,on_board,distance_km,"
        "vehicle,route_load,route_distance_km,route_duration"
    )
    assert lines[2] == "1,2,2,'=Bakery,b,8:10,0:00,8:10,8:15,5,12.3,van,9,37.0,1:40"
    assert [row["node"] for row in csv.DictReader(lines)] == list("1231454")


def test_a_workbook_has_real_cells_and_is_ready_to_print(tmp_path):
    plan(Column("opens", ("", "08:05", "9:00", "", "25:00"))).save(tmp_path / "a.xlsx")
    summary, first, second = book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["Summary", "Route 1", "Route 2"]
    rows = [dict(zip(list(summary.values)[2], row, strict=True)) for row in list(summary.values)[3:]]
    assert [row["depot"] for row in rows] == ["North", "South", None]
    assert [row["distance (km)"] for row in rows] == pytest.approx([37.02, 24.68, 61.7])
    assert (rows[0]["departure"], rows[2]["duration"]) == (datetime.time(7, 50), datetime.time(2, 35))
    assert list(first.values)[4][:5] == (2, 2, "=Bakery", datetime.time(8, 5), datetime.time(8, 10))
    assert (first["C5"].data_type, first["C6"].value) == ("s", r"Café\x1b[2J")
    assert second["E5"].value == datetime.timedelta(hours=25)
    for sheet in book:
        assert (sheet.freeze_panes, sheet.print_title_rows) == ("A4", "$1:$3")
        assert sheet.sheet_properties.pageSetUpPr.fitToPage and sheet.column_dimensions["C"].width > 5


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (("00123", "10115"), "00123"),
        (("10115", "00123"), "10115"),
        (("12", ""), 12),
        (("1,5", "2"), 1.5),
        (("1.200", "800"), "1.200"),
        (("1.200", "0.5"), 1.2),
        (("+4930123", "5"), "+4930123"),
        (("1234567890123456789", "5"), "1234567890123456789"),
        (("1e5", "5"), "1e5"),
        (("#N/A", "5"), "#N/A"),
    ],
)
def test_only_plain_numbers_become_numbers(cells, value, tmp_path):
    plan(Column("=code", cells + cells[1:] * 3)).save(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx")["Route 1"]
    assert (sheet["D4"].value, sheet["D4"].data_type) == (value, "s" if isinstance(value, str) else "n")
    assert sheet["D3"].data_type == "s"


@settings(max_examples=15, derandomize=True, deadline=None)
@given(text=st.text(st.sampled_from("=+-@#&<'\"a1\n\t\x00\x0b\ud800\uffff\u202e"), max_size=6))
def test_any_text_gives_a_workbook_without_formulas(text, tmp_path_factory):
    solution, file = plan(Column(text, (text,) * 5)), tmp_path_factory.mktemp("any") / "a.xlsx"
    dataclasses.replace(solution, problem=dataclasses.replace(solution.problem, name=text)).save(file)
    kinds = {cell.data_type for sheet in openpyxl.load_workbook(file) for row in sheet for cell in row}
    assert not kinds & {"f", "e"}


def features_of(solution, folder):
    solution.save(folder / "a.geojson")
    collection = json.loads((folder / "a.geojson").read_text())
    assert collection["type"] == "FeatureCollection"
    return collection["features"]


def test_geojson_has_longitude_first(tmp_path):
    _, line, *points = features_of(plan(Column("name", tuple("abcde"))), tmp_path)
    assert line["geometry"] == {"type": "LineString", "coordinates": [[13.4, 52.3], [13.3, 52.2], [13.4, 52.3]]}
    assert line["properties"].items() >= {"route": 2, "vehicle": "truck", "distance_km": 24.7}.items()
    assert [point["geometry"]["coordinates"][::-1] for point in points] == PLACES
    assert [point["properties"]["kind"] for point in points] == ["depot", "stop", "stop", "depot", "stop"]
    assert points[1]["properties"].items() >= {"name": "=Bakery", "name_": "b", "arrival": "8:10", "route": 1}.items()


def test_a_line_is_cut_at_the_antimeridian(tmp_path):
    problem = Problem.from_array([[10, 179], [20, 181]], latlon=True).stated(open_path=True)
    line = features_of(Solution(problem, [np.arange(2)]), tmp_path)[0]["geometry"]
    assert line == {"type": "MultiLineString", "coordinates": [[[179, 10], [180, 15]], [[-180, 15], [-179, 20]]]}


@pytest.mark.parametrize(("size", "demands"), [(1, None), (3, None), (1, [0]), (3, [0, 1, 1])])
def test_plain_answers_go_in_every_format(size, demands, tmp_path):
    problem = Problem.from_array(PLACES[:size], latlon=True, demands=demands).stated(capacity=demands and 1)
    solution = Solution(problem, [np.array([x]) for x in range(1, size)] if demands else [np.arange(size)])
    solution.save(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    legs = [row[-1] for sheet in book.worksheets[1:] for row in list(sheet.values)[3:]]
    assert sum(legs) == pytest.approx(solution.cost)
    kinds = [feature["properties"]["kind"] for feature in features_of(solution, tmp_path)]
    assert kinds == ["route"] * len(solution.paths) + ["depot" if demands else "stop"] + ["stop"] * (size - 1)
    assert solution.plot().axes[0].get_legend()


def test_a_destination_that_cannot_hold_the_answer_is_refused(tmp_path):
    with pytest.raises(ValueError, match="needs latitudes and longitudes"):
        check_destination(orienteering().problem, tmp_path / "a.geojson")
    with pytest.raises(ValueError, match="several kinds of vehicle"):
        check_destination(plan().problem, tmp_path / "a.sol")
    with pytest.raises(ValueError, match="at most 10,000 nodes"):
        check_destination(Problem.from_array(np.zeros((10_001, 2))), tmp_path / "a.xlsx")
    (tmp_path / "b.xlsx").write_text("mine")
    with pytest.raises(FileExistsError):
        plan().save(tmp_path / "b.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_an_answer_is_usually_of_its_problem_s_format():
    table, plain = plan().problem, orienteering().problem
    problems = table, dataclasses.replace(table, is_workbook=True), dataclasses.replace(table, columns=()), plain
    assert list(map(usual_suffix, problems)) == [".csv", ".xlsx", ".csv", ".sol"]
    assert usual_suffix(Problem.from_array(PLACES), "costs.tsv.gz") == ".csv"


def test_orienteering_has_a_prize_and_shows_what_is_left_out(tmp_path):
    solution = orienteering()
    assert solution.to_dict() == {
        **{"name": "array", "cost": 12, "network_cost": 6, "tour": [1, 3, 2], "prize": 7, "network_prize": 3}
    }
    assert solution.readable().items() >= {"cost": "12", "prize": "7", "visited": "3 of 4 nodes"}.items()
    solution.save(tmp_path / "a.sol")
    assert "ROUTE_SCORE : 7\nROUTE_COST : 12\nNODE_SEQUENCE_SECTION\n1\n3\n2\n-1\n" in (tmp_path / "a.sol").read_text()
    (axes,) = solution.plot().axes
    assert axes.collections[-1].get_offsets().tolist() == [[50, 50]]
    assert axes.get_legend().get_texts()[-1].get_text() == "not visited"


@pytest.mark.skipif(not DATA.exists(), reason="needs the shared data")
@pytest.mark.parametrize("name", ["solomon/C101.txt", "solomon/RC208.txt", "oplib/eil51-gen2-50.oplib"])
def test_published_answers_are_written_as_they_were_published(name, tmp_path):
    problem, text = read_problem(DATA / name).stated(), (DATA / name).with_suffix(".sol").read_text()
    if problem.kind == "day":
        paths = [np.array(line.split(), int) for line in re.findall(r"Route.*:(.*)", text)]
        solution = Solution(problem, paths, vehicles=[0] * len(paths))
    else:
        solution = Solution(problem, [np.array(re.search(r"SEQUENCE_SECTION([\s\d]+)", text)[1].split(), int) - 1])
    solution.save(tmp_path / "a.sol")
    assert (tmp_path / "a.sol").read_text().split() == text.split()


def test_the_map_has_a_legend_and_every_depot(tmp_path):
    figure = plan().plot()
    (axes,) = figure.axes
    legend = [text.get_text() for text in axes.get_legend().get_texts()]
    assert legend == ["1: van, 2 stops, 37.0 km", "2: truck, 1 stop, 24.7 km", "depot"]
    assert axes.lines[-1].get_xydata() == pytest.approx(np.array([[13.4, 52.5], [13.4, 52.3]]))
    assert axes.get_xlabel() == "longitude (degrees)"
    figure.savefig(tmp_path / "a.svg")  # $x^$ is not read as mathematics


def test_thirty_routes_have_thirty_colours():
    problem = Problem.from_array(np.random.default_rng(0).random((31, 2)), demands=[0] + [1] * 30).stated(capacity=1)
    lines = Solution(problem, [np.array([x]) for x in range(1, 31)]).plot().axes[0].lines[:30]
    assert min(np.linalg.norm(a.get_color() - b.get_color()) for a, b in itertools.combinations(lines, 2)) > 0.2


def test_the_example_is_read_as_a_day(tmp_path):
    make_workbook(20).save(tmp_path / "day.xlsx")
    problem = read_problem(tmp_path / "day.xlsx").stated()
    assert [vehicle.capacity for vehicle in problem.day.fleet] == [700, 1200, 2400]
    assert (len(problem), problem.unit, usual_suffix(problem), problem.day.clock) == (21, "km", ".xlsx", True)
    assert problem.is_directed() and (problem.day.durations != problem.day.durations.T).any()


@pytest.mark.slow
def test_the_example_goes_to_drivers_sheets_and_a_map_in_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.solve, "start_jax", lambda: None)
    (given := make_workbook(20)).save("day.xlsx")
    result = CliRunner().invoke(cli.app, "solve day.xlsx --out drivers.xlsx --plot map.png --seconds 0.2")
    assert result.exit_code == 0, result.output
    sheets = openpyxl.load_workbook("drivers.xlsx").worksheets[1:]
    stops = [row for sheet in sheets for row in list(sheet.values)[4:-1]]
    assert sorted(row[2:11] for row in stops) == sorted(list(given["stops"].values)[2:])
    assert all(row[7] <= row[13] <= row[8] for row in stops if row[7])
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
