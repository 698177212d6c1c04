"""Road matrices beside a table of stops, and workbooks that hold both."""

import datetime
import json
import re
import zipfile

import numpy as np
import pytest

from ptrjax.formats import Vehicle, read_problem

STOPS = "name,demand\nDepot,0\nSt Ives,4\nMill,5"
HOURS = "name,closes\nDepot,\nSt Ives,9:00\nMill,"
ROADS = [[0, 10, 20], [30, 0, 40], [50, 60, 0]]
SQUARE = ",Mill,Depot,St Ives\nst ives,40,30,0\nMill,0,50,60\nDepot,20,0,10"
PAIRS = "Depot,St Ives,10\nDepot,Mill,20\nSt Ives,Depot,30\nSt Ives,Mill,40\nMill,Depot,50\nMill,St Ives,60"
BARE = "0,10,20\n30,0,40\n50,60,0"
SECONDS = (60 * np.array(ROADS)).tolist()


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(stops, files, **options):
        for name, text in {"a.csv": stops, **files}.items():
            (tmp_path / name.rpartition("=")[2]).write_text(text if isinstance(text, str) else json.dumps(text))
        return read_problem("a.csv", matrix=list(files), **options)

    return read


@pytest.mark.parametrize(
    "matrix",
    [
        SQUARE,
        BARE,
        "Roads in March\n" + SQUARE.replace(",", ";"),
        ",0,1,2\n0,0,10,20\n1,30,0,40\n2,50,60,0",
        ",3,1,2\n3,0,50,60\n1,20,0,10\n2,40,30,0",
        ",Depot,Far,St Ives,Mill\nDepot,0,7,10,20\nFar,7,0,7,7\nSt Ives,30,7,0,40\nMill,50,7,60,0",
        PAIRS,
        f"Origin,Destination,km\n{PAIRS}\nMill,Mill,0\nMill,Depot,50",
        "to,from,cost\n1,0,10\n2,0,20\n0,1,30\n2,1,40\n0,2,50\n1,2,60",
        {"code": "Ok", "distances": ROADS, "sources": [{"name": "Mill", "location": [1, 2]}] * 3},
    ],
)
def test_a_matrix_is_matched_with_the_stops(read, matrix):
    problem = read(STOPS, {"m.csv": matrix}).stated(capacity=9)
    assert (problem.kind, problem.matrix.tolist(), problem.labels[1]) == ("routes", ROADS, "St Ives")


@pytest.mark.parametrize("stops", ["Stop name\nDepot\nSt Ives\nMill", "name,lat,lon\nDepot,1,2\nSt Ives,,\nMill,3,4"])
def test_stops_need_no_coordinates(read, stops):
    problem = read(stops, {"m.csv": SQUARE})
    assert (problem.kind, problem.coordinates, problem.matrix.tolist()) == ("tour", None, ROADS)


@pytest.mark.parametrize(
    ("files", "unit"),
    [
        ({"a1.csv": SQUARE, "a2.csv": PAIRS}, ""),
        ({"minutes.csv": SQUARE, "km.csv": PAIRS}, "km"),
        ({"min=b.csv": BARE, "miles=c.csv": BARE}, "mi"),
        ({"b.csv": "Travel time (min)" + SQUARE}, "min"),
        ({"b.csv": "0:00,0:10,0:20\n0:30,0:00,0:40\n0:50,1:00,0:00"}, "min"),
        (
            {
                "b.csv": "from,to,distance_m,duration_s\n"
                + re.sub(r"(\d+)", lambda x: f"{x[1]},{int(x[1]) * 60}", PAIRS)
            },
            "m",
        ),
        ({"b.json": {"distances": ROADS, "durations": SECONDS}}, "m"),
    ],
)
def test_distances_and_durations(read, files, unit):
    problem = read(HOURS, files)
    assert (problem.matrix.tolist(), problem.day.durations.tolist(), problem.unit) == (ROADS, ROADS, unit)


def test_arrays_and_frames():
    pandas = pytest.importorskip("pandas")
    names, points = ["Depot", "A", "B"], [[0, 0], [3, 0], [3, 4]]
    problem = read_problem(points, matrix={"km": ROADS, "s": np.array(SECONDS)}, max_duration="2h")
    assert (problem.matrix.tolist(), problem.day.durations.tolist()) == (ROADS, ROADS)
    assert read_problem(points, matrix=ROADS).matrix.tolist() == ROADS
    stops = pandas.DataFrame({"name": names, "opens": [None, datetime.time(8, 30), None]})
    roads, fleet = pandas.DataFrame(ROADS, names, names).iloc[::-1], pandas.DataFrame({"count": [2, None], "cost": 0})
    problem = read_problem(stops, matrix=[roads, ROADS], fleet=fleet).stated()
    assert (problem.matrix.tolist(), problem.day.windows[1, 0]) == (ROADS, 510)
    assert problem.day.fleet == (Vehicle(2, depot=0), Vehicle(depot=0))


@pytest.mark.parametrize(
    ("matrix", "options"),
    [
        ({"distances": [[0, None, 20], *ROADS[1:]]}, {}),
        (SQUARE.replace("10", "inf"), {}),
        (SQUARE.replace("10", ""), {"zeros": "missing"}),
        (PAIRS.partition("\n")[2], {"zeros": "missing"}),
    ],
)
def test_missing_roads(read, matrix, options):
    problem = read(STOPS, {"m.csv": matrix}, **options)
    assert problem.matrix.tolist() == [[0, problem.no_road, 20], *ROADS[1:]]
    assert problem.no_road > 180


def test_a_list_of_each_road_once_goes_both_ways(read, caplog):
    problem = read(STOPS, {"m.csv": "from,to,km,minutes\nDepot,Mill,2,4\nMill,St Ives,3,5\nDepot,St Ives,1,2"})
    assert problem.matrix.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]
    assert caplog.text.count("both ways") == 1


SWAPPED = {"durations": SECONDS, "sources": [{"location": x} for x in ([13, 52], [13.2, 52], [13.1, 52])]}


@pytest.mark.parametrize(
    ("stops", "files", "options", "message"),
    [
        (STOPS, {"m.csv": SQUARE.replace("Mill", "Mil")}, {}, "no row for node 3 (Mill), and its 'Mil' is no stop"),
        (STOPS + "\nFarm,1", {"m.csv": BARE}, {}, "3 rows for 4 stops"),
        (STOPS, {"m.csv": PAIRS.partition("\n")[2]}, {}, "no cost from node 1 (Depot) to node 2 (St Ives)"),
        (STOPS, {"m.csv": PAIRS + "\nMill,Depot,51"}, {}, "listed twice"),
        (STOPS, {"m.csv": SQUARE.replace("10", "-1")}, {}, "must be from 0"),
        (STOPS, {"m.csv": SQUARE.replace("10", "0")}, {}, "--zeros"),
        (STOPS, {"m.csv": {"code": "TooBig", "message": "Too many"}}, {}, "OSRM reports 'TooBig'"),
        (STOPS, {"m.csv": {"durations": SECONDS[:2]}}, {}, "a row and a column for each stop"),
        (STOPS, {"km.csv": BARE, "distances.csv": BARE}, {}, "give distances"),
        (STOPS, {"fuel=m.csv": BARE}, {}, "not 'fuel'"),
        ("lat,lon\n52,13\n52,13.1\n52,13.2", {"m.json": SWAPPED}, {}, "its point 2 is at node 3"),
        (HOURS, {"m.csv": BARE}, {}, "--matrix minutes=FILE"),
        (HOURS, {"minutes.csv": BARE}, {"speed": 30}, "--speed does not apply"),
        (HOURS, {"minutes.csv": BARE}, {"max_distance": 30}, "only times"),
        (HOURS, {"m=b.csv": BARE}, {"speed": 30}, "--speed 30000"),
        (
            HOURS,
            {"km.csv": BARE, "durations.csv": BARE.replace("0,", "00,").replace("0\n", "00\n").replace("00", "000")},
            {},
            "--time-unit",
        ),
    ],
)
def test_faults_are_named(read, stops, files, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(stops, files, **options)


def rows(text):
    return [[int(x) if x.isdecimal() else x or None for x in line.split(",")] for line in text.split("\n")]


@pytest.fixture
def book(tmp_path):
    """Saves sheets, after `edit` has changed the workbook and `swap` its XML."""

    def book(sheets, edit=lambda workbook: None, swap=()):
        workbook = pytest.importorskip("openpyxl").Workbook()
        workbook.remove(workbook.active)
        for title, lines in sheets.items():
            sheet = workbook.create_sheet(title)
            for line in rows(lines) if isinstance(lines, str) else lines:
                sheet.append(line)
        edit(workbook)
        workbook.save(tmp_path / "raw.xlsx")
        with zipfile.ZipFile(tmp_path / "raw.xlsx") as raw, zipfile.ZipFile(tmp_path / "a.xlsx", "w", 8) as saved:
            for name in raw.namelist():
                saved.writestr(name, re.sub(*swap, raw.read(name)) if swap else raw.read(name))
        return tmp_path / "a.xlsx"

    return book


@pytest.mark.parametrize(
    ("demands", "fault", "meant"),
    [
        ((1.125, "2,5"), "decimal mark", [1.125, 2.5]),
        (("1.200", 0.5), "'1.200' is ambiguous", [1200, 0.5]),
        (("1,200", 0.5), "'1,200' is ambiguous", [1.2, 0.5]),
    ],
)
def test_only_a_text_shows_the_decimal_mark_of_a_text(book, demands, fault, meant):
    path = book({"Stops": [["x", "y", "demand"], [0, 0, 0], [1, 2, demands[0]], [4, 5, demands[1]]]})
    with pytest.raises(ValueError, match=fault):
        read_problem(path, capacity=5000)
    assert read_problem(path, capacity=5000, decimal=",").demands[1:].tolist() == meant


@pytest.mark.parametrize("demands", [(1.125, 2.5), ("1.125", "2.5"), ("1,125", "2,5")])
def test_numbers_beside_a_name_with_a_comma(book, demands):
    stops = [["name", "x", "y", "demand"], ["Mill, York", 0, 0, 0], ["A", 1, 2, demands[0]], ["B", 4, 5, demands[1]]]
    assert read_problem(book({"Stops": stops}), capacity=9).demands.tolist() == [0, 1.125, 2.5]


def test_a_lost_sheet_is_named(book):
    path = book({"Stops": STOPS, "Distances": SQUARE}, swap=(rb'(Target="[^"]*sheet)2', rb"\g<1>9"))
    with pytest.raises(ValueError, match="its sheet 'Distances' is missing"):
        read_problem(path, capacity=9)


def test_times_that_have_lost_their_format(book):
    stops = [["x", "y", "opens", "closes"], [0, 0], [1, 2, 8 / 24, 17 / 24]]
    with pytest.raises(ValueError, match=r"0\.333333 in .* may be a fraction of a day"):
        read_problem(book({"Stops": stops}), speed=30)
    stops[2][2:] = 0.25, 0.75
    assert read_problem(book({"Stops": stops}), speed=30).day.windows[1].tolist() == [0.25, 0.75]


def test_coordinates_under_a_merged_heading(book):
    def merge(workbook):
        for cells in "A1:A2", "B1:C1":
            workbook["Stops"].merge_cells(cells)

    stops = [["name", "coordinates"], [None, "y", "x"], ["Depot", 1, 2], ["Mill", 3, 4]]
    assert read_problem(book({"Stops": stops}, merge)).coordinates.tolist() == [[2, 1], [4, 3]]


def test_a_sheet_need_not_state_its_size(book):
    path = book({"Stops": STOPS, "Distances": SQUARE}, swap=(rb"<dimension [^>]*>", b""))
    assert read_problem(path, capacity=9).costs().tolist() == ROADS


def test_a_sheet_that_declares_entities_is_refused(book):
    path = book(
        {"Stops": STOPS, "Distances": SQUARE}, swap=(b"<worksheet ", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet ')
    )
    with pytest.raises(ValueError, match="the sheet 'Stops' cannot be read: EntitiesForbidden"):
        read_problem(path, capacity=9)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_long_list_of_roads_between_names_with_spaces(read, delimiter):
    names, costs = [f"Stop {x}" for x in range(50)], np.random.default_rng(0).integers(1, 999, (50, 50)) / 2
    np.fill_diagonal(costs, 0)
    lines = [
        [names[a], names[b], str(cost).replace(".", ".,"[delimiter == ";"])] for (a, b), cost in np.ndenumerate(costs)
    ]
    roads = "\n".join(map(delimiter.join, [["from", "to", "km"], *lines]))
    np.testing.assert_array_equal(read("\n".join(["name", *names]), {"m.csv": roads}).costs(), costs)


def test_a_workbook_with_a_fleet_and_roads(book):
    time, later = datetime.time, datetime.timedelta(hours=26)
    stops = [
        ["Deliveries, Monday"],
        [],
        [None, "Name", "Demand", "Time window", None, "Service"],
        [None, None, None, "From", "To", None],
        [None, "Depot", None, time(6), later],
        [None, "St Ives", 0.1 + 0.2, time(8, 30), "5:15 PM", time(0, 10), "ring twice"],
        [None, "Mill", "5", None, datetime.datetime(2027, 3, 1, 12), "90 s"],
    ]

    def merge(workbook):
        for cells in "A1:F1", "B3:B4", "C3:C4", "D3:E3", "F3:F4", "D6:D7":
            workbook["Monday"].merge_cells(cells)

    sheets = {"Read me": "Hello", "Monday": stops, "Fleet": "count,capacity\n2,9"}
    problem = read_problem(book(sheets | {"Distances (km)": SQUARE, "Minutes": PAIRS}, merge)).stated()
    day = problem.day
    assert (problem.is_workbook, problem.unit, problem.demands.tolist()) == (True, "km", [0, 0.3, 5])
    assert (day.windows.tolist(), day.service.tolist()) == ([[360, 1560], [510, 1035], [510, 720]], [0, 10, 1.5])
    assert (problem.matrix.tolist(), day.durations.tolist(), day.fleet) == (ROADS, ROADS, (Vehicle(2, 9, 0),))


def test_a_formula_is_read_only_if_it_was_calculated(book):
    sheets = {"Sheet1": "x,y\n0,0\n3,=2+2"}
    assert read_problem(book(sheets, swap=(rb"<v ?/>|<v></v>", b"<v>4</v>"))).coordinates.tolist() == [[0, 0], [3, 4]]
    for swap in (), (rb"<v ?/>|<v></v>", b"<v>0</v>"):  # XlsxWriter stores 0
        with pytest.raises(ValueError, match="B3 of the sheet 'Sheet1' was never calculated"):
            read_problem(book(sheets, swap=swap))


def test_hidden_rows_ask(book):
    file = book({"a": "x,y\n0,0\n3,4\n5,6"}, lambda workbook: workbook["a"].row_dimensions.group(3, hidden=True))
    with pytest.raises(ValueError, match=r"row 3 .* --hidden-rows"):
        read_problem(file)
    assert [len(read_problem(file, hidden_rows=choice)) for choice in ("read", "skip")] == [3, 2]


def test_a_sheet_of_drivers_hours_asks(book):
    with pytest.raises(ValueError, match="'Drivers' is not read"):
        read_problem(book({"stops": "x,y\n0,0\n3,4", "Drivers": "Driver,Start,End\nAnn,8:00,12:00"}))


def test_sheets_that_are_unclear_ask(book):
    file = book({"Mon": "x,y\n0,0", "Tue": "x,y\n0,0\n3,4"})
    with pytest.raises(ValueError, match="--sheet"):
        read_problem(file)
    assert len(read_problem(file, sheet="tue")) == 2
    file = book({"Stops": STOPS, "Sheet2": SQUARE})
    with pytest.raises(ValueError, match="--matrix 'Sheet2'"):
        read_problem(file)
    assert read_problem(file, matrix="km=Sheet2").matrix.tolist() == ROADS
    assert read_problem(book({"Distances": SQUARE})).labels == ("st ives", "Mill", "Depot")


@pytest.mark.parametrize(
    ("text", "swap", "message"),
    [
        ("x,y\n0,#N/A", (), "line 2: expected a number, found '#N/A'"),
        ("x,y\n0,0", (rb"</sheetData>", b" " * 2**23 + b"</sheetData>"), "100 times its size"),
        ("x,y\n0,0", (rb"</sheetData>", b""), "the sheet 'a' cannot be read"),
    ],
    ids=["error cell", "bomb", "damaged"],
)
def test_faults_of_a_workbook_are_named(book, text, swap, message):
    with pytest.raises(ValueError, match=message):
        read_problem(book({"a": text}, swap=swap))


def test_the_old_format_is_refused(tmp_path):
    (tmp_path / "a.xls").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1")
    with pytest.raises(ValueError, match=r"Save it as \.xlsx"):
        read_problem(tmp_path / "a.xls")


def test_a_list_too_long_for_a_square_is_read_and_names_the_line_of_a_fault(read):
    costs = np.random.default_rng(0).integers(1, 99, (70, 70)) * (1 - np.eye(70, dtype=int))
    stops = "name,demand\n" + "".join(f"Stop {a},{int(a > 0)}\n" for a in range(70))
    roads = "from,to,km\n" + "".join(f"Stop {a},Stop {b},{x}\n" for (a, b), x in np.ndenumerate(costs))
    assert read(stops, {"m.csv": roads}).stated(capacity=9).costs().tolist() == costs.tolist()
    with pytest.raises(ValueError, match="line 4902: expected a number, found 'far'"):
        read(stops, {"m.csv": roads + "Stop 1,Stop 1,far"})
