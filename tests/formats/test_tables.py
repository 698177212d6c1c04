import gc
import gzip
import unicodedata

import numpy as np
import pytest

from ptrjax.formats import read_problem

SHOPS = "id,name,x,y,demand\n7,Café,0.5,1,0\n8,Köln Süd,2.25,-3,4\n9,Mill,10,0,2.5\n"
ROADS = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]


def read(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_problem(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "content",
    [
        SHOPS,
        SHOPS.encode("utf-8-sig"),
        SHOPS.encode("cp1252"),
        unicodedata.normalize("NFD", SHOPS),
        SHOPS.replace(",", "\t").encode("utf-16"),
        gzip.compress(SHOPS.encode(), mtime=0),
        SHOPS.replace("\n", "\r"),
        SHOPS.replace("\n", ",,\r\n,,,,,,\r\n"),
        SHOPS.replace(",", ";").replace(".", ","),
        SHOPS.replace(",", " , ").replace("-", "\u2212"),
        SHOPS.replace(",", ";").replace("Mill", '"Mill"').replace("id;", "sep=;\nid;"),
        SHOPS.replace("7", "7.0").replace("demand", "demand_kg"),
        "# " + SHOPS.replace("Köln Süd", '"Köln Süd"').replace(",", " "),
        "Deliveries, March\n\n" + SHOPS.replace("id,name,x,y,demand", "Node ID,Name,X (m),Y (m),DEMAND"),
        'y,notes,demand,name,x,id\n1,"a, b",,Café,0.5,7\n-3,,4,Köln Süd,"2.25",8\n0,,2.5,Mill,1e1,9',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    problem = read(tmp_path, content)
    assert (problem.node_ids.tolist(), problem.labels) == ([7, 8, 9], ("Café", "Köln Süd", "Mill"))
    assert problem.coordinates.tolist() == [[0.5, 1], [2.25, -3], [10, 0]]
    assert problem.demands.tolist() == [0, 4, 2.5]


@pytest.mark.parametrize(
    "text",
    ["5,6\n7,8\n9,1", "# seed 5\n1 5 6\n2  7 8\n3 9 1", "Stops\na;5;6\nb;7;8\nc;9;1", "#1 Main St,5,6\nb,7,8\nc,9,1"],
)
def test_without_a_header_an_id_is_no_coordinate(tmp_path, text):
    assert read(tmp_path, text).coordinates.tolist() == [[5, 6], [7, 8], [9, 1]]


@pytest.mark.parametrize("name", ["Smith; J", "a|b", "a\tb", "1;2;3;4"])
def test_a_mark_within_names_is_no_delimiter(tmp_path, name):
    problem = read(tmp_path, f'name,x,y\n"{name}",0,0\n{name}.,3,0\n"{name}!",3,4')
    assert (problem.labels[0], problem.coordinates.tolist()) == (name, [[0, 0], [3, 0], [3, 4]])


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("x,y\n1.200,2.500", [1.2, 2.5]),
        ("1.200 2.500", [1.2, 2.5]),
        ("x;y\n1.234,5;6", [1234.5, 6]),
        ("x;y\n1 234;1'000.5", [1234, 1000.5]),
        ('x,y\n"1,234.5","12,34,567"', [1234.5, 1234567]),
        ("lat;lon\n52.520;13.405", [52.52, 13.405]),
        (",0,1\n0,1.5,2", [1.5, 2]),
    ],
)
def test_numbers_that_have_one_reading_need_no_option(tmp_path, text, point):
    assert read(tmp_path, text).coordinates.tolist() == [point]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("City,Address,Customer,x,y\nRome,Via A,Depot,0,0\nRome,Via B,Coop,1,1", ["Depot", "Coop"]),
        ("name,address,x,y\nCoop,Via A,0,0\nCoop,Via B,1,1", ["Via A", "Via B"]),
        ("city,x,y\nRome,0,0\nRome,1,1\n,2,2\nPisa,3,3", ["Rome (node 1)", "Rome (node 2)", "(node 3)", "Pisa"]),
        ("name,x,y\nSt\xa0Ives,0,0\n東京\u3000駅,1,1\n\x1b[2J,2,2", ["St\xa0Ives", "東京\u3000駅", "\\x1b[2J"]),
        ("stop,x,y\n3,0,0\n1,1,1", ["3", "1"]),
    ],
)
def test_names_tell_the_stops_apart(tmp_path, text, shown):
    assert read(tmp_path, text).shown_names() == shown


def test_a_start_is_found_by_whatever_names_it(tmp_path):
    assert read(tmp_path, "stop,x,y\n3,0,0\n1,1,1\n2,2,2").row_of("3") == 0
    problem = read(tmp_path, "ID,Name,Address,x,y\nS0,St\xa0Ives,Quay 1,0,0\nS1,3,Quay 2,1,1\nS2,Truro,Quay 3,2,2")
    starts = ["S1", "St\xa0Ives", "st ives", "Quay 3", 3, "number=3", "name=3"]
    assert list(map(problem.row_of, starts)) == [1, 0, 0, 2, 2, 2, 1]
    with pytest.raises(ValueError, match="--start number=3 or --start name=3"):
        problem.row_of("3")


@pytest.mark.parametrize(
    ("text", "depot"),
    [
        ("name,x,y,demand\nClosed shop,5,5,0\nA,9,0,3\nDepot,0,0,0", 2),
        ("name,type,x,y,demand\nHome Depot,shop,5,5,0\nB,Warehouse,9,0,0\nC,shop,0,0,3", 1),
        ("name,x,y,demand\nA,5,5,3\nB,9,0,0\nHub,0,0,5", None),
        ("name,x,y,demand\nDepot Berlin,0,0,13\nB,3,0,4\nC,9,9,0", None),
        ("name,x,y,demand\nBerlin Depot,0,0,13\nB,3,0,4\nC,9,9,0", None),
        ("name,x,y,demand\nA,9,9,0\nMain Depot,0,0,13\nB,3,0,4", None),
        ("name,x,y,demand\nA,9,9,0\nLager,0,0,13\nB,3,0,4", None),
        ("name,x,y,demand\nB,3,0,4\nC,9,9,\nD,0,4,9", None),
        ("name,x,y,demand\nYard,0,0,0\nHome Depot,9,9,0\nB,3,0,4", None),
        ("name,x,y,demand\nYard,0,0,0\nDepot Road,9,9,0\nB,3,0,4", None),
        ("name,x,y,demand\nC,9,9,0\nB,3,0,4\nDepot Berlin,0,0,0", 2),
        ("name,x,y,demand\nC,9,9,0\nB,3,0,4\nDepot,0,0,", 2),
        ("name,x,y,demand\nA,5,5,3\nB,9,0,0\nC,0,0,5", 1),
        ("name,x,y,demand\nYard,0,0,\nHome Depot,9,9,2\nB,3,0,4", 0),
        ("name,x,y,demand\nPlant,0,0,0\nWarehouse 1,9,9,2\nWarehouse 2,3,0,4", 0),
        ("x,y,demand\n5,5,0\n9,0,3\n0,0,0\n1,1,1", 0),
        ("name,x,y,demand\nCancelled,5,5,0\nA,9,0,3\nYard,0,0,0", None),
        ("name,x,y,demand\nDepot,5,5,1\nCancelled,9,0,0", None),
        ("id,x,y,demand\n5,5,5,0\n6,9,0,3\n0,0,0,0", None),
        ("x,y,demand\n5,5,2\n9,0,0\n0,0,0", None),
    ],
)
def test_the_depot_is_plain_or_is_asked_for(tmp_path, text, depot):
    problem = read(tmp_path, text)
    if depot is None:
        with pytest.raises(ValueError, match="--start"):
            problem.stated(capacity=9)
    else:
        assert problem.stated(capacity=9).start == depot


@pytest.mark.parametrize("options", [{}, {"layout": "matrix"}])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,0,1,2\nb,3,0,4\nc,5,6,0\nSource: a map,,,", "the row 'Source: a map' on line 5 has no column"),
        (",Köln,b,c\nKoeln,0,1,2\nb,3,0,4\nc,5,6,0", "'Koeln' on line 2 has no column, and the column 'Köln' has no"),
        (",a,b,c,demand\na,0,1,2,0\nb,3,0,4,6\nc,5,6,0,6", "the column 'demand' has no row"),
        ("from,to,km\na,b,3\na,c,4\na,d,5\nb,c,5\nb,d,4\nc,d,3", "line 2 looks like one road of a list"),
        (",a,b,c\na,0,,\nb,3,0,\nc,4,5,0", "both directions"),
        (",a,b,c\na,,3,4\nb,,,5\nc,,,", "both directions"),
        ("0\n3,0\n4,5,0\n6,7,8,0", "both directions"),
    ],
)
def test_the_fault_of_a_matrix_is_named(tmp_path, text, message, options):
    (tmp_path / "a.csv").write_bytes(text.encode())
    with pytest.raises(ValueError, match=message):
        read_problem(tmp_path / "a.csv", **options)


@pytest.mark.parametrize("heading", ["Kunde", "Client"])
def test_german_and_french_headings(tmp_path, heading):
    problem = read(tmp_path, f"{heading};Längengrad;Breitengrad\nMüller;13,4;52,5")
    assert (problem.labels, problem.coordinates.tolist()) == (("Müller",), [[52.5, 13.4]])


def test_unused_columns_are_named(tmp_path, caplog):
    assert read(tmp_path, "x,y,weight\n1,2,3").demands is None
    assert "weight" in caplog.text


def test_latitude_and_longitude_go_by_their_names_and_cost_kilometres(tmp_path):
    problem = read(tmp_path, "lng,lat\n179.5,0\n-179.5,0\n179.5,90")
    np.testing.assert_allclose(problem.costs()[0], [0, 111.195, 10007.557], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0,1,2\n3,0,4\n5,6,0", None),
        (",1,2\n3,,4\n5,6,", None),
        (",a,b,c\na,-,1,2\nb,3,-,4\nc,5,6,-", ("a", "b", "c")),
        ("from/to,a,b,c\na,0,1,2\nb,3,0,4\nc,5,6,0", ("a", "b", "c")),
        (",C,A,B\na,2,0,1\nb,4,3,0\nc,0,5,6", ("a", "b", "c")),
        ("c,b,a,\n2,1,0,a\n4,0,3,b\n0,6,5,c", ("a", "b", "c")),
        (",a,b,c,notes\na,0,1,2,ok\nb,3,0,4,\nc,5,6,0,ok", ("a", "b", "c")),
        ("a,b,c\n0,1,2\n3,0,4\n5,6,0", ("a", "b", "c")),
        ("a,0,1,2\nb,3,0,4\nc,5,6,0", ("a", "b", "c")),
        (",x,y,z\nx,0,1,2\ny,3,0,4\nz,5,6,0", ("x", "y", "z")),
        (",0,1,2\n0,0,1,2\n1,3,0,4\n2,5,6,0", None),
    ],
)
def test_matrices(tmp_path, text, labels):
    problem = read(tmp_path, text)
    assert (problem.matrix.tolist(), problem.labels) == (ROADS, labels)


@pytest.mark.parametrize("diagonal", ["0", "", "-"])
def test_a_symmetric_matrix_does_not_lose_its_first_row_as_names(tmp_path, diagonal):
    text = "d,1,2,3\n1,d,4,5\n2,4,d,6\n3,5,6,d".replace("d", diagonal)
    assert read(tmp_path, text).matrix.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("x,y\n", "has 0"),
        ("x,y\n1,2\n3", "line 3: expected a number, found ''"),
        ("x,y\n1,2\n3,4,5", "line 3 has 3 columns"),
        ("x,y\n1,n/a", "found 'n/a'"),
        ("x,y\n1,nan", "finite"),
        ("#REF!,2\n3,4\n5,6", "line 1: it is not clear"),
        ('x,y\n"1,234",5', "'1,234' is ambiguous"),
        ("x;y\n1.5;6,5", "found '6,5', but the decimal mark"),
        ("x;y\n1,5;2\n3;n/a", "line 3: expected a number, found 'n/a'"),
        ("x,y\n1_000,2", "found '1_000'"),
        ("x;y\n1,5;n/a", "found 'n/a'"),
        ('name,x,y\n"A,1,2\nB,3,4', "quote"),
        ("x,y,demand,notes\n0,0,0,\n1,1,1,200,\n2,2,5,", "line 3 has 5 columns"),
        (",a,b,Total\na,0,1,1\nb,2,0,2\nTotal,2,1,3", "row of totals"),
        (",a,b,a\na,0,1,2\na,3,0,4\nb,5,6,0", "same name"),
        ("x,y,demand\n0,0,\n1,1,\n2,2,3", "line 3: expected a number"),
        ("name,x,y,demand\nB,3,0,4\nDepot,0,0,\nC,9,9,", r"line 4: .* demand of node 3 \(C\)"),
        ("name,x,y,demand\nC,9,9,\nB,3,0,4\nYard,0,0,0", r"line 2: .* demand of node 1 \(C\)"),
        ("Lieux;a;b;c;Tout\na;;3;4;7\nb;3;;5;8\nc;4;5;;9\nTout;7;8;9;24", "line 5 looks like a row of totals"),
        (",a,b,c,All\na,0,3,4,7\nb,3,0,5,8\nc,4,5,0,9\nAll,7,8,9,", "line 5 looks like a row of totals"),
        (",All,a,b,c\nAll,24,7,8,9\na,7,0,3,4\nb,8,3,0,5\nc,9,4,5,0", "line 2 looks like a row of totals"),
        (",a,b,c,All\na,,30,40,35\nb,30,,50,40\nc,40,50,,45\nAll,35,40,45,40", "row of totals"),
        (",a,b,c,All\na,0,30,40,23.3\nb,30,0,50,26.7\nc,40,50,0,30\nAll,23.3,26.7,30,26.7", "row of totals"),
        (",a,b,c\na,0,0,0\nb,3,0,0\nc,4,5,0", "half of the cost matrix"),
        ("x,y,demand\n0,0,0\n1,1,\n2,2,3", "line 3: expected a number"),
        ("x,y,service_time_min\n1,2,3", "no travel times.*--speed"),
        ("from,to,cost\n1,2,5\n2,3,6\n1,3,7", "line 2 looks like one road"),
        ("0,1,2,3\n0,0,4,5\n0,0,0,6\n0,0,0,0", "half of the cost matrix"),
        ("0;1.250;980\n1.250;0;5\n980;5;0", "'1.250' is ambiguous"),
        (b"\x28\xb5\x2f\xfd damaged", "damaged"),
        ("x,y,Due date\n1,2,3", "--column ignore='Due date'"),
        ("x,y,demand,capacity\n0,0,0,5\n1,1,1,6", "different capacities"),
        ("id,x,y\n1,0,0\n1,2,2", "line 3: node 1 is listed twice"),
        ("lat,lon\n120,10", "latitude must be"),
        ("x,y,lat,lon\n1,2,3,4", "both"),
        ("a,b\n1,2\n3,4\n5,6", "Name the columns"),
        ("4,5,6\n7,8,9\n1,2,3\n5,5,5", "Name the columns"),
        (",a,b,d\na,0,1,2\nb,3,0,4\nc,5,6,0", "the column 'd' has no row"),
        ("id,x,y\n1,1,2\n2,3,4\nTotal,4,6", "line 4 looks like a row of totals"),
        ("0,1,2\n3,0,-4\n5,6,0", "node 2: its costs"),
        pytest.param("1,2," * 3000, "4,096", id="wide"),
        (b"PK\x03\x04\0\0\x08\0\x81", "not text"),
        (gzip.compress(SHOPS.encode(), mtime=0)[:-9], "a.csv"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_the_garbage_collector_runs_again_after_a_bad_table(tmp_path):
    with pytest.raises(ValueError, match="oops"):
        read(tmp_path, "x,y\n1,2\n3,oops\n")
    assert gc.isenabled()
