"""The small, valid inputs that fuzz.py mutates, and how each is read."""

import csv
import io
import itertools
import json
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from openpyxl import Workbook

from ptrjax import corpus, formats
from ptrjax.corpus.predictions import score_predictions

POINTS = "1 0 0\n2 30 40\n3 -30 45\n4 10 90\n"
HEAD = "NAME : a\nTYPE : {}\nDIMENSION : 4\nEDGE_WEIGHT_TYPE : {}\n"
LOADS = "CAPACITY : 9\nDEMAND_SECTION\n1 0\n2 4\n3 5\n4 3\nDEPOT_SECTION\n1\n-1\n"
WINDOWS = "VEHICLES : 2\nSERVICE_TIME : 5\nTIME_WINDOW_SECTION\n1 0 900\n2 10 200\n3 0 300\n4 50 400\n"
SCORES = "COST_LIMIT : 150\nNODE_SCORE_SECTION\n1 0\n2 4\n3 5\n4 3\n"
TRIANGLE = "EDGE_WEIGHT_FORMAT : UPPER_ROW\nEDGE_WEIGHT_SECTION\n4 7 8\n6 9\n5\nFIXED_EDGES_SECTION\n1 2\n-1\nEOF\n"
SOLOMON = """a

VEHICLE
NUMBER CAPACITY
 3 20

CUSTOMER
CUST NO. XCOORD. YCOORD. DEMAND READY TIME DUE DATE SERVICE TIME

0 40 50 0 0 900 0
1 45 68 10 100 200 10
2 25 70 7 50 400 10
"""
STOPS = "id,name,x,y,demand\n1,Depot,0,0,0\n2,Mill,3,4,2\n3,Quay,-3,4.5,1\n4,Farm,1,9,3\n"
PLACES = 'Name;Latitude;Longitude\nDepot;52,1;10,2\n"Mill; old";52,15;10,3\nQuay;52,2;10,1\n'
DAY = """name,x,y,load (kg),opens,closes,service (min),pickup
Depot,0,0,0,6:00,18:00,0,0
Mill,3,4,2,8:00,11:30,5,0
Quay,-3,4,0,9:15,17:00,10,1
Farm,1,9,3,,,5,0
"""
PAIRS = """name,x,y,demand,type,pair,window,depot
Depot,0,0,0,,,6am-6pm,x
Mill,3,4,2,pickup,7,8:00-12:00,
Quay,-3,4,2,delivery,7,9:00-17:00,
"""
FLEET = "vehicle,count,capacity (kg),depot,start,end,shift (h),max distance,fixed cost\n" + (
    "van,2,7,Depot,6:00,15:00,8,90,30\ntruck,1,20,Depot,7:00,17:00,9,200,50\n"
)
BARE = "0,4,7,8\n4,0,6,9\n7,6,0,5\n8,9.5,5,0\n"
NAMED = "km,Depot,Mill,Quay,Farm\nDepot,0,4,7,8\nMill,4,0,6,9\nQuay,7,6,0,5\nFarm,8,9.5,5,0\n"
ROADS = "from,to,distance (km),duration (min)\n" + "".join(
    f"{a},{b},{4 + i},{9 + i}\n"
    for i, (a, b) in enumerate(itertools.combinations(["Depot", "Mill", "Quay", "Farm"], 2))
)
COSTS = [[0, 400, 700, 800], [400, 0, 600, 900], [700, 600, 0, 500], [800, 950, 500, 0]]
JAVA = """package a.b;
/** A shelf. */
public class Shelf<T> {
    /** Returns the {@code size} of the <b>shelf</b>, e.g. 3. More.
     * @return the size */
    @Override public int getSize(int from) { return from > 0 ? items.size() : "a\\"b".length(); }
    enum Kind { A; /** Adds one item to the list. */ void add(T... x) { run(() -> { x[0] = 'c'; }); } }
}
"""
PYTHON = '''# coding: utf-8
class Shelf:
    @property
    def size(self, start=0):
        """Return the `size` of the :class:`Shelf`, e.g. 3.

        Args:
            start: where.
        """
        return len(self.items[start:])  # a remark

async def fetch_all(*names):
    r'Fetches every one of the names.'
    def inner(): return f"{names!r}"
    return [x async for x in inner()]
'''
CODE, SUMMARY = "int getSize() { return size; }", "returns the size of the list"


class Sample:
    """Files by name. `reader` gets the path of the first, and `options`, in which a file's name stands for its path."""

    def __init__(self, reader: Callable[..., Any], files: dict[str, str], **options: Any) -> None:
        self.reader, self.options = reader, options
        self.files = {name: text.encode() for name, text in files.items()}

    def write(self, files: dict[str, bytes], folder: Path) -> None:
        shutil.rmtree(folder)
        folder.mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)

    def read(self, folder: Path) -> None:
        options = {key: str(folder / x) if x in self.files else x for key, x in self.options.items()}
        self.reader(folder / next(iter(self.files)), **options)


class Book(Sample):
    """A workbook, whose files are the XML parts of its archive."""

    def __init__(self, sheets: dict[str, str], **options: Any) -> None:
        book, data = Workbook(), io.BytesIO()
        book.remove(book.active)
        for title, text in sheets.items():
            sheet = book.create_sheet(title)
            for row in csv.reader(text.splitlines()):
                sheet.append([float(x) if x.lstrip("-").replace(".", "").isdecimal() else x for x in row])
            sheet["C2"].number_format = "0.00"
        book.save(data)
        with zipfile.ZipFile(data) as archive:
            parts = [name for name in archive.namelist() if not name.startswith(("docProps", "xl/theme"))]
            super().__init__(_problem, {name: archive.read(name).decode() for name in parts}, **options)

    def write(self, files: dict[str, bytes], folder: Path) -> None:
        with zipfile.ZipFile(folder / "a.xlsx", "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)

    def read(self, folder: Path) -> None:
        self.reader(folder / "a.xlsx", **self.options)


def _problem(path: Path, **options: Any) -> None:
    if isinstance(found := formats.read_problem(path, **options), formats.Problem):
        found.stated()


def _methods(path: Path) -> None:
    for pair in corpus.read_pairs(path):
        list(pair.code), list(pair.tree or ())  # they are lazy


def _table(text: str, name: str = "a.csv", **options: Any) -> Sample:
    return Sample(_problem, {name: text}, **options)


def _tsplib(kind: str, metric: str, rest: str) -> Sample:
    return _table(HEAD.format(kind, metric) + f"{rest}NODE_COORD_SECTION\n{POINTS}EOF\n", "a.vrp")


def _lines(**record: Any) -> str:
    return "".join(json.dumps({"id": number} | record) + "\n" for number in (1, 2))


READERS: dict[str, Callable[[], list[Sample]]] = {
    "routing": lambda: [
        *(_tsplib("TSP", metric, "") for metric in ("EUC_2D", "GEO", "ATT")),
        _tsplib("CVRP", "EUC_2D", LOADS),
        _tsplib("VRPTW", "EUC_2D", WINDOWS + LOADS),
        _tsplib("OP", "EUC_2D", SCORES),
        _table(HEAD.format("TSP", "EXPLICIT") + TRIANGLE, "a.tsp"),
        _table(SOLOMON, "a.txt"),
        _table(STOPS, capacity=5),
        _table(PLACES),
        _table(POINTS),
    ],
    "days": lambda: [_table(text, capacity=5, speed=40, max_duration="8h") for text in (DAY, PAIRS)],
    "workbooks": lambda: [
        Book({"stops": STOPS}, capacity=5),
        Book({"stops": DAY, "fleet": FLEET, "distance (km)": NAMED}, speed=40),
    ],
    "matrices": lambda: [
        _table(BARE),
        _table(NAMED),
        *(Sample(_problem, {"a.csv": STOPS, "m.csv": x}, matrix="m.csv", capacity=5) for x in (BARE, NAMED, ROADS)),
        Sample(
            _problem,
            {"a.csv": DAY, "m.json": json.dumps({"code": "Ok", "durations": COSTS, "distances": COSTS})},
            matrix="m.json",
            capacity=5,
        ),
    ],
    "fleets": lambda: [
        Sample(_problem, {"a.csv": DAY, "f.csv": FLEET}, fleet="f.csv", speed=40),
        Sample(_problem, {"a.csv": STOPS, "f.csv": "count;capacity\n2;4,5\n1;9\n"}, fleet="f.csv"),
    ],
    "shops": lambda: [_table("# a shop\n3 3\n0 3 1 2 2 2\n0 2 2 1 1 4\n1 4 2 3 0 1\n", "a.txt")],
    "examples": lambda: [
        Sample(formats.read_examples, {"a.jsonl": _lines(items=[[0, 1], [2, 0.5]], output=[1, 0], mask=[1, 1])}),
        Sample(formats.read_examples, {"a.json": '{"items": [[3, 1, 0]], "output": [[1, 0, -1]], "lengths": [2]}'}),
        Sample(formats.read_examples, {"a.txt": "0 0 0.5 1 1 0 output 1 2 3 1\n"}),
        Sample(formats.read_reference_costs, {"a.csv": "index,length\n0,3.5\n1,4.25\n"}),
    ],
    "java": lambda: [Sample(_methods, {"Shelf.java": JAVA})],
    "python": lambda: [Sample(_methods, {"shelf.py": PYTHON})],
    "corpora": lambda: [
        Sample(_methods, {"a.jsonl": _lines(code=CODE, summary=SUMMARY, func_name="A.getSize", split="train")}),
        Sample(_methods, {"a.tsv": f"1\tTDAT: {CODE} COM: <s> {SUMMARY} </s>\n"}),
        Sample(_methods, {"a.code": f"1\t{CODE}\n2\t{CODE}\n", "a.nl": f"1\t{SUMMARY}\n2\t{SUMMARY}\n"}),
        Sample(_methods, {"tdats.test": "1, get size\n", "coms.test": f"1, <s> {SUMMARY} </s>\n"}),
        Sample(_methods, {"code.original": f"{CODE}\n" * 2, "javadoc.original": f"{SUMMARY} .\n" * 2}),
    ],
    "predictions": lambda: [
        Sample(
            score_predictions,
            {"p.txt": f"1\t{SUMMARY}\n2\tgets it\n", "coms.test": f"1\t<s> {SUMMARY} </s>\n2\t<s> gets a row </s>\n"},
            references="coms.test",
        ),
        Sample(
            score_predictions,
            {"p.txt": f"{SUMMARY}\ngets it\n", "test.jsonl": _lines(code=CODE, summary=SUMMARY)},
            references="test.jsonl",
        ),
        Sample(score_predictions, {"p.json": _lines(code=CODE, references=[SUMMARY], predictions=["gets the size"])}),
    ],
}
