"""Where two readings fit and give different answers, the reader asks, and the option that it names settles it."""

import re

import numpy as np
import pytest

from ptrjax import Problem
from ptrjax.formats import read_problem

TSPLIB = "EDGE_WEIGHT_TYPE: {}\nNODE_COORD_SECTION\n1 47.59 8.1\n2 47.95 8.12\n3 48.02 8.15\n4 48.05 8.62\n5 47.98 8.98"
ROADS = ",a,b,c,d\na,0,4,0,8\nb,4,0,6,9\nc,0,6,0,5\nd,8,9,5,0"
LOADS = "name;x;y;demand\nDepot;0;0;0\nA;10;0;1.200\nB;0;10;85"
CITY = "lat,lon\n52.5,13.4\n52.4,13.3\n52.45,13.2\n"
TOWNS = "Oslo,59.91,10.75\nRome,41.9,12.5"


def read(tmp_path, content, **options):
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_problem(tmp_path / "a.csv", **options)


def facts(problem):
    found = {name: np.asarray(getattr(problem, name)).tolist() for name in ("demands", "capacity", "labels", "metric")}
    return found | {"size": len(problem), "from first": problem.costs()[0].round(1).tolist()}


@pytest.mark.parametrize(
    ("content", "options", "fact", "value"),
    [
        (LOADS, {"decimal": ","}, "demands", [0, 1200, 85]),
        (LOADS, {"decimal": "."}, "demands", [0, 1.2, 85]),
        (LOADS.replace("10;", "10.25;"), {"decimal": "."}, "demands", [0, 1.2, 85]),
        (LOADS.replace("10;", "10.25;"), {"decimal": ","}, "demands", [0, 1200, 85]),
        (LOADS.replace("10;", "10.25;").replace(";", "\t"), {"decimal": ","}, "from first", [0, 10.2, 10.2]),
        (LOADS.replace(";", "\t").replace(".", ","), {"decimal": "."}, "demands", [0, 1200, 85]),
        ("0;12;1.300\n13;0;22\n1.290;23;0", {"decimal": ","}, "from first", [0, 12, 1300]),
        ("1,5 200\n2,8 200", {"delimiter": " "}, "from first", [0, 1.3]),
        ("1,5 200\n2,8 200", {"delimiter": ","}, "from first", [0, 3000]),
        (TOWNS, {"columns": {"latitude": 2, "longitude": 3, "name": 1}}, "labels", ["Oslo", "Rome"]),
        (TOWNS, {"columns": {"latitude": 2, "longitude": 3}}, "labels", ["Oslo", "Rome"]),
        (TOWNS, {"columns": {"latitude": 2, "longitude": 3}}, "from first", [0, 2006.2]),
        (TOWNS, {"columns": {"x": "2", "y": "3"}}, "from first", [0, 18.1]),
        ("0,1\n10.5,20\n13,22", {"header": True}, "size", 2),
        ("0,1\n10.5,20\n13,22", {"header": False}, "size", 3),
        (",1,2,3,4\n1,,5,6,7\n2,5,,8,9\n3,6,8,,4\n4,7,9,4,", {"header": True}, "from first", [0, 5, 6, 7]),
        (",1,2,3,4\n1,,5,6,7\n2,5,,8,9\n3,6,8,,4\n4,7,9,4,", {"header": False}, "from first", [0, 1, 2, 3, 4]),
        ("0,1,5\n1,0,7\n2,9,0", {"layout": "points"}, "from first", [0, 2.2, 9.4]),
        ("0,1,5\n1,0,7\n2,9,0", {"layout": "matrix"}, "from first", [0, 1, 5]),
        ("0,7\n7,0", {"layout": "points"}, "from first", [0, 9.9]),
        ("0,7\n7,0", {"layout": "matrix"}, "from first", [0, 7]),
        ("w,x,y,v\n0,1,2,3\n1,0,2,3\n2,1,0,3\n3,1,2,0", {"layout": "matrix"}, "labels", ["w", "x", "y", "v"]),
        ("x,y,Opens,Closes\n0,0,6,18", {"columns": {"ignore": ["Opens", "closes"]}}, "size", 1),
        ("x,y,Zeiten\n0,0,Mo-Fr 08:00-12:00", {"columns": {"ignore": "Zeiten"}}, "size", 1),
        ("x,y,start,end\n0,0,480,600", {"columns": {"ignore": ["start", "end"]}}, "size", 1),
        ("x,y,slot\n0,0,8-12", {"columns": {"ignore": "slot"}}, "size", 1),
        ("x,y,Auf,Zu\n0,0,8.00,12.30\n1,1,9,17", {"columns": {"ignore": ["Auf", "Zu"]}}, "size", 2),
        ("x,y,DemandKg,CapacityT\n0,0,0,2\n1,0,1,2", {"capacity": 2000}, "capacity", 2000),
        (CITY + "13.35,52.55", {"columns": {"latitude": "lat"}}, "size", 4),
        (CITY + "-1,-1", {"columns": {"latitude": "lat"}}, "size", 4),
        ("0,1,2\n1,5,5\n2,8,9\n3,1,1", {"header": True}, "size", 3),
        ("name,x,y\nPoznań,0,0".encode("cp1250"), {"encoding": "cp1250"}, "labels", ["Poznań"]),
        ("name,x,y\nEskişehir,0,0".encode("cp1254"), {"encoding": "cp1254"}, "labels", ["Eskişehir"]),
        ("x,y,qty,weight\n0,0,1,2", {"columns": {"demand": "weight"}}, "demands", [2]),
        ("x,y,lat,lon\n0,0,1,1\n3,4,2,2", {"columns": {"x": "x"}}, "from first", [0, 5]),
        ("Export\nEast,North\n0,0\n3,4", {"columns": {"x": "East", "y": "North"}}, "from first", [0, 5]),
        ("East,North\n0,0\n3,4", {"columns": {"x": 1, "y": 2}}, "from first", [0, 5]),
        ("id,x,y\n1,0,0\n1,3,4", {"columns": {"ignore": "id"}}, "size", 2),
        ("x (km),y (m)\n0,0\n3,4", {"columns": {"x": "x (km)", "y": "y (m)"}}, "from first", [0, 5]),
        ("x,y,demand (kg),capacity (t)\n0,0,0,2\n1,0,1,2", {"capacity": 2000}, "capacity", 2000),
        ("x,y,demand_lbs,capacity_kg\n0,0,0,2\n1,0,1,2", {"capacity": 4.4}, "capacity", 4.4),
        ("lat,lon\n52.52,13.4\n0,0\n52.5,13.45", {"zeros": "real"}, "size", 3),
        ("lat,lon\n52.52,13.4\n0,13.4\n52.5,13.45", {"zeros": "real"}, "size", 3),
        ("0,0,0,0\n0,0,4,5\n0,4,0,6\n0,5,6,0", {"zeros": "real"}, "from first", [0, 0, 0, 0]),
        ("0,0,0,0\n7,0,4,5\n8,4,0,6\n9,5,6,0", {"zeros": "real"}, "from first", [0, 0, 0, 0]),
        ("0,7,8,9\n0,0,4,5\n0,4,0,6\n0,5,6,0", {"zeros": "real"}, "from first", [0, 7, 8, 9]),
        ("0,3,4,7\n3,0,5,8\n4,5,0,9\n7,8,9,-", {"layout": "matrix"}, "from first", [0, 3, 4, 7]),
        ("name,x,y\nPlzeň,0,0".encode("cp1250"), {"encoding": "cp1250"}, "labels", ["Plzeň"]),
        ("name,x,y\nPřerov,0,0".encode("cp1250"), {"encoding": "cp1250"}, "labels", ["Přerov"]),
        (ROADS, {"zeros": "real"}, "from first", [0, 4, 0, 8]),
        (ROADS, {"zeros": "missing"}, "from first", [0, 4, 72, 8]),
        ("name,x,y\nŁódź,0,0".encode("cp1250"), {"encoding": "cp1250"}, "labels", ["Łódź"]),
        ("name,x,y\nТверь,0,0".encode("cp1251"), {"encoding": "cp1251"}, "labels", ["Тверь"]),  # noqa: RUF001
        ("name,x,y\rCafé,0,0".encode("mac_roman"), {"encoding": "mac_roman"}, "labels", ["Café"]),
        (TSPLIB.format("GEO"), {"metric": "GREAT_CIRCLE"}, "from first", [0, 40.1, 48, 64.2, 78.8]),
        (TSPLIB.format("GEO"), {"metric": "GEO"}, "metric", "GEO"),
        (TSPLIB.format("EUC_2D"), {"metric": "EXACT_2D"}, "from first", [0, 0.4, 0.4, 0.7, 1]),
        (TSPLIB.format("EUC_2D"), {"metric": "EUC_2D"}, "from first", [0, 0, 0, 1, 1]),
        (TSPLIB.format("MAN_2D"), {"metric": "EXACT_MAN_2D"}, "from first", [0, 0.4, 0.5, 1, 1.3]),
    ],
)
def test_it_asks_and_the_option_that_it_names_settles_it(tmp_path, content, options, fact, value):
    (option,) = options
    with pytest.raises(ValueError, match=f"--{option.replace('columns', 'column')}"):
        read(tmp_path, content)
    assert facts(read(tmp_path, content, **options))[fact] == value


@pytest.mark.parametrize(
    "content",
    [
        "0,1,1,2\n1,0,1,2\n1,1,0,2\n2,2,2,0",  # equal costs, which sum up by chance
        "name,x,y\nTønder,0,0\nBøe,1,1\nCantù,2,2\nSan Niccolò,3,3".encode("cp1252"),
        "0,0,7,9\n0,0,7,9\n7,7,0,6\n9,9,6,0",  # two nodes at one place
        "lat,lon\n51.5,0\n51.4,-0.1\n51.6,0.2\n51.3,0.1",
        CITY + "48.14,11.58",  # a stop that is only far away
        "x,y,floor,rating\n" + "1,2,3,4.5\n" * 4,
        "x,y,created,opens\n" + "1,2,2024-05-01 10:30,\n" * 4,
        "x,y,demand (kg),capacity [kgs]\n" + "1,2,3,4\n" * 4,
        "name,x,y\nSão João,0,0\nGröße 5 €,1,1\nL’Haÿ,2,2\nÅrhus,3,3".encode("cp1252"),  # noqa: RUF001
    ],
)
def test_what_has_one_reading_is_not_asked(tmp_path, content):
    assert len(read(tmp_path, content)) == 4


@pytest.mark.parametrize(("demand", "capacity"), [("Menge", "Kapazität"), ("Pallets", "Max pallets")])
def test_unknown_numbers_are_first_offered_as_loads(tmp_path, demand, capacity):
    text = f"x,y,{demand},{capacity}\n0,0,0,10\n1,1,4,10\n2,0,5,10"
    with pytest.raises(ValueError, match=f"--column demand='{demand}' --column capacity='{capacity}'.*ignore="):
        read(tmp_path, text)
    problem = read(tmp_path, text, columns={"demand": demand, "capacity": capacity})
    assert (problem.demands.tolist(), problem.capacity) == ([0, 4, 5], 10)


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,demand,is_depot\nA,0,0,0,0\nB,1,1,0,1\nC,2,0,5,0",
        "id,x,y,demand,is_depot\n7,0,0,0,no\n8,1,1,0,yes\n9,2,0,5,no",
    ],
)
def test_a_flag_marks_the_depot(tmp_path, text):
    problem = read(tmp_path, text).stated(capacity=9)
    assert (problem.kind, problem.start) == ("routes", 1)


def test_an_array_asks_only_if_it_is_full_of_zeros():
    ring = np.roll(np.eye(8), 1, 0) + np.roll(np.eye(8), -1, 0)
    assert read_problem(5 * (1 - np.eye(8, k=1))).matrix[0, 1] == 0
    with pytest.raises(ValueError, match="--zeros"):
        read_problem(5 * ring)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TSPLIB.format("ATT"), {"decimal": ","}, "--decimal does not apply"),
        (TSPLIB.format("ATT"), {"columns": {"x": 1}}, "--column does not apply"),
        (TSPLIB.format("ATT"), {"header": False}, "--header does not apply"),
        (ROADS, {"metric": "GEO"}, "--metric does not apply"),
        (ROADS, {"layout": "matrix", "columns": {"x": 1}}, "--column does not apply"),
        ("x,y\n1,2", {"zeros": "real"}, "--zeros does not apply"),
        ("x,y\n1,2\n3,4\n5,6", {"layout": "matrix"}, "no square"),
        ("x,y\n1,2", {"header": False}, "not clear"),
        ("x,y\n1,2", {"delimiter": ";"}, "not clear"),
        ("x,y\n1.5,2", {"decimal": ","}, "found '1.5'"),
        ("x,y\n1,2", {"metric": "GREAT_CIRCLE"}, "goes with latitude"),
        ("x,y\n1,2", {"columns": {"demand": "kg"}}, "no column 'kg'; its headings are x, y"),
        ("x,y\n1,2", {"columns": {"colour": "x"}}, "no role 'colour'"),
        ("x,y\n1,2", {"columns": {"x": "x", "y": "x"}}, "two roles"),
        ("x,y\n1,2", {"decimal": ";"}, "decimal must be one of"),
        ("lat,lon\n0,0\n1,1", {"zeros": "missing"}, "Correct or remove it"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(tmp_path, content, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(tmp_path, content, **options)


def test_a_dataframe_goes_the_same_way_as_its_file():
    pandas = pytest.importorskip("pandas")
    costs = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]
    for frame in pandas.DataFrame(costs), pandas.DataFrame(costs, list("cab"), list("cab")):
        assert read_problem(frame).matrix.tolist() == costs
        assert read_problem(frame.iloc[:, [2, 0, 1]]).matrix.tolist() == costs
    stops = pandas.DataFrame({"lon": [13.405, 2.0], "lat": [52.52, 48.0], "demand": [0, 1.125]}, ["Berlin", "Paris"])
    problem = read_problem(stops)
    assert (problem.coordinates.tolist(), problem.demands.tolist()) == ([[52.52, 13.405], [48, 2]], [0, 1.125])
    assert problem.labels == ("Berlin", "Paris")
    assert read_problem(pandas.DataFrame([[0, 1], [3, 4], [5, 6]])).node_ids.tolist() == [1, 2, 3]
    assert read_problem(pandas.DataFrame([[0, 1], [3, 4], [5, 6]]).iloc[[2, 0]]).coordinates.tolist() == [
        [5, 6],
        [0, 1],
    ]
    assert read_problem(pandas.DataFrame({"x": [4, 5], "y": 0}).rename_axis("id")).node_ids.tolist() == [0, 1]
    with pytest.raises(ValueError, match="--column ignore='Opens'"):
        read_problem(stops.assign(Opens="08:00"))
    with pytest.raises(ValueError, match="labels would be lost"):
        Problem.from_array(stops)


@pytest.mark.parametrize(
    ("typo", "meant", "advice"),
    [
        ("Closse", "Closes", "--column closes='Closse'"),
        ("Opnes", "Opens", "--column opens='Opnes'"),
        ("Lattitude", "Latitude", "(Lattitude, Longitude, Opens, Closes) is known to mean latitude"),
    ],
)
def test_a_misspelt_heading_is_offered_the_role_that_is_lacking(tmp_path, typo, meant, advice):
    table = "Latitude,Longitude,Opens,Closes\n52.5,13.4,7:00,18:00\n52.6,13.3,8:00,9:00\n52.4,13.2,8:00,12:00"
    with pytest.raises(ValueError, match=re.escape(advice)):
        read(tmp_path, table.replace(meant, typo), speed=25)
    problem = read(tmp_path, table.replace(meant, typo), speed=25, columns={meant.lower(): typo})
    assert problem.day.windows[1].tolist() == [480, 540]
