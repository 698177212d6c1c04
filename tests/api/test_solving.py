"""Each option of `solve`, as a command and as a function, has its effect or is refused; and what `solve` writes."""

import csv
import dataclasses
import inspect
import json
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import Problem, Solution, cli, solver
from ptrjax.formats import read_problem
from ptrjax.solver.local_search.compiling import compiled

LINE = "x,y\n0,0\n3,0\n5,0"
SHOPS = "name,x,y,demand\nClosed,5,5,0\nA,0,3,3\nB,0,4,4\nDepot,0,0,0"
ROADS = ",a,b,c,d\na,0,4,0,8\nb,4,0,6,9\nc,0,6,0,5\nd,8,9,5,0"
STOPS = "name,x,y,demand\nDepot,0,0,0\nA,3,4,1\nB,-3,4,1"
HOURS = "name,x,y,opens,closes\nDepot,0,0,0,99\nA,3,4,5,5\nB,-3,4,5,11"
# The input; the command's option; the function's; a field of the answer, and its value.
EFFECTS = [
    (SHOPS.replace("5,5", "0,1"), "--capacity=7", {"capacity": 7}, "cost", 8),
    (SHOPS.replace("5,5", "0,1"), "--capacity=4", {"capacity": 4}, "cost", 14),
    (LINE, "--start=2 --open", {"start": 2, "open_path": True}, "tour", [2, 3, 1]),
    (LINE, "--open", {"open_path": True}, "cost", 5),
    ("E,N\n0,0\n3,4", "--column x=E --column y=N", {"columns": {"x": "E", "y": "N"}}, "cost", 10),
    ("name,x,y\nŁódź,0,0".encode("cp1250"), "--encoding=cp1250", {"encoding": "cp1250"}, "names", ["Łódź"]),
    (LINE.replace(",", ":"), "--delimiter=:", {"delimiter": ":"}, "cost", 10),
    ("x;y\n0;0\n1.200;0", "--decimal=,", {"decimal": ","}, "cost", 2400),
    ("0,1\n0,4\n0,6", "--header", {"header": True}, "cost", 4),
    ("0,1\n0,4\n0,6", "--no-header", {"header": False}, "cost", 10),
    ("0,7\n7,0", "--layout=matrix", {"layout": "matrix"}, "cost", 14),
    (ROADS, "--zeros=missing", {"zeros": "missing"}, "cost", 23),
    (ROADS, "--zeros=real", {"zeros": "real"}, "cost", 18),
    ("x,y\n0,0\n3,4", "--metric=MAN_2D", {"metric": "MAN_2D"}, "cost", 14),
    (HOURS, "--speed=1", {"speed": 1}, "cost", 16),
    (HOURS.replace("11", "10"), "--speed=1", {"speed": 1}, "cost", 20),
    (HOURS.replace("11", "10"), "--speed=1 --time-unit=h", {"speed": 1, "time_unit": "h"}, "cost", 20),
    (HOURS, "--speed=1 --max-duration=15", {"speed": 1, "max_duration": 15}, "cost", 20),
    (STOPS, "--capacity=2 --max-distance=15", {"capacity": 2, "max_distance": 15}, "cost", 20),
    (STOPS, "--fleet=vans.csv", {"fleet": "vans.csv"}, "cost", 23),
    (STOPS, "--capacity=2 --matrix=roads.csv", {"capacity": 2, "matrix": "roads.csv"}, "cost", 4),
    (
        STOPS,
        "--capacity=2 --matrix=roads.csv --vehicles=1",
        {"capacity": 2, "matrix": "roads.csv", "vehicles": 1},
        "cost",
        11,
    ),
]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `ptrjax solve a.csv` in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.solve, "start_jax", lambda: None)

    def run(content, options=""):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(cli.app, ["solve", "a.csv", *options.split()])

    return run


def test_every_option_is_accounted_for():
    tested = {name for _, _, options, _, _ in EFFECTS for name in options}
    tested |= {"seconds", "polish", "seed", "model", "implementation", "sheet", "hidden_rows"}
    assert set(inspect.signature(ptrjax.solve).parameters) == tested | {"problem", "demands", "latlon"}
    of_command = tested - {"columns"} | {"files", "column", "out", "plot", "as_json"}
    assert set(inspect.signature(cli.solve.solve).parameters) == of_command


@pytest.mark.parametrize(("content", "flags", "options", "field", "value"), EFFECTS)
def test_an_option_has_its_effect_in_both(command, tmp_path, content, flags, options, field, value):
    (tmp_path / "vans.csv").write_text("count,capacity,fixed cost\n2,2,7")
    (tmp_path / "roads.csv").write_text(",Depot,A,B\nDepot,0,1,1\nA,1,0,9\nB,1,9,0")
    assert json.loads(command(content, f"{flags} --json").stdout)[field] == value
    assert ptrjax.solve("a.csv", **options).to_dict()[field] == value


def test_the_options_of_a_workbook_take_effect(command, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, far in ("monday", 5), ("tuesday", 9):
        sheet = book.create_sheet(name)
        for row in ("x", "y"), (0, 0), (3, 0), (far, 0):
            sheet.append(row)
    book["tuesday"].row_dimensions[4].hidden = True
    book.save(tmp_path / "b.xlsx")
    for rule, cost in ("read", 18), ("skip", 6):
        result = CliRunner().invoke(cli.app, ["solve", "b.xlsx", "--sheet=tuesday", f"--hidden-rows={rule}", "--json"])
        assert (
            json.loads(result.stdout)["cost"] == cost == ptrjax.solve("b.xlsx", sheet="tuesday", hidden_rows=rule).cost
        )


def test_one_command_writes_each_output_and_a_day_without_a_plan_stops_no_other(command, tmp_path):
    (tmp_path / "full.csv").write_text("name,x,y,demand\nDepot,0,0,0\nA,1,0,2\nB,2,0,2\nC,3,0,2")
    result = command(STOPS, "full.csv --capacity=3 --vehicles=2 --json")
    assert (result.exit_code, json.loads(result.stdout)["cost"]) == (1, 16)
    assert result.stderr.startswith("Error: full: no plan was found")
    assert command(STOPS, "--capacity=3 --vehicles=2 --out=b.xlsx --out=b.csv").exit_code == 0
    assert {"b.xlsx", "b.csv"} < {file.name for file in tmp_path.iterdir()}


@pytest.mark.parametrize("flag", ["--open", "--start=1", "--capacity=3", "--vehicles=2", "--speed=1"])
def test_a_job_shop_refuses_the_options_of_routes(command, tmp_path, flag):
    (tmp_path / "b.txt").write_text("2 2\n0 3 1 2\n1 4 0 1\n")
    result = CliRunner().invoke(cli.app, ["solve", "b.txt", flag])
    assert f"{flag.partition('=')[0]} does not apply to a job" in result.stderr


def test_the_options_of_the_search_take_effect(command):
    # The network sees little of random directed costs, so the search decides the answer.
    costs = np.random.default_rng(0).integers(1, 999, (24, 24)) * (1 - np.eye(24, dtype=int))
    text = "\n".join(",".join(map(str, row)) for row in costs)
    alone = ptrjax.solve(costs, polish=False).cost
    assert json.loads(command(text, "--no-polish --json").stdout)["cost"] == alone > ptrjax.solve(costs).cost
    for solve in lambda: ptrjax.solve(costs, seconds=0.4), lambda: command(text, "--seconds=0.4"):
        started = time.monotonic()
        solve()
        assert time.monotonic() - started >= 0.4
    grid = np.indices((4, 6)).reshape(2, -1).T + 1  # it has many shortest tours
    points = "x,y,demand\n" + "\n".join(f"{x},{y},{int(x + y > 2)}" for x, y in grid)
    answers = [json.loads(command(points, f"--capacity=3 --seed={seed} --json").stdout) for seed in (1, 2)]
    assert answers[0] != answers[1] == ptrjax.solve("a.csv", capacity=3, seed=2).to_dict()


def test_the_model_and_the_implementation_are_the_ones_that_run(command, monkeypatch):
    runs, propose = [], solver.propose
    monkeypatch.setattr(solver, "propose", lambda run, *rest: runs.append(run) or propose(shipped, *rest))
    shipped = ptrjax.pretrained("tsp")
    own = dataclasses.replace(shipped, params=jax.tree.map(np.negative, shipped.params))
    command(LINE, "--implementation=xla")
    command(LINE, f"--implementation=xla --model={shipped.path}")
    ptrjax.solve("a.csv", implementation="xla", model=shipped.path)
    ptrjax.solve("a.csv", model=own)
    assert [run.net.pointer.implementation for run in runs] == ["xla", "xla", "xla", "auto"]
    assert runs[-1] is own
    with pytest.raises(ValueError, match="open already"):
        ptrjax.solve("a.csv", model=own, implementation="xla")


def test_the_options_of_an_array_take_effect():
    assert ptrjax.solve([[0, 10], [1, 10]], latlon=True).cost == pytest.approx(222.39, abs=0.01)
    assert ptrjax.solve([[0, 7], [7, 0]], layout="matrix").cost == 14
    solution = ptrjax.solve([[0, 1], [0, 0], [0, 2]], demands=[1, 0, 1], capacity=1)
    assert (solution.depot, solution.cost) == (2, 6)


def test_a_series_of_demands_goes_by_its_labels():
    pandas = pytest.importorskip("pandas")
    stops = pandas.DataFrame({"x": [0, 1, 2], "y": 0}, list("abc"))
    (solution,) = ptrjax.solve([stops], demands=[pandas.Series({"c": 0, "a": 1, "b": 1})], capacity=2)
    assert solution.to_dict()["depot_name"] == "c"


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (np.eye(3, 2), {"seed": 1, "polish": False}, "seed has no effect"),
        (np.eye(3, 2), {"encoding": "cp1250"}, "does not apply to an array"),
        (np.eye(3, 2), {"latlon": True, "metric": "GEO"}, "latlon means"),
        (np.ma.masked_equal(np.eye(3, 2), 1), {}, "none of them masked"),
        (np.eye(3), {"latlon": True}, "nodes, 2"),
        (Problem.from_array(np.eye(3, 2)), {"latlon": True}, "does not apply to a Problem"),
        (Problem.from_array(np.eye(3, 2)), {"demands": [0, 1, 1]}, "states its own"),
        ([[0, 1, 1], [1, 0, 0], [1, 0, 0]], {"zeros": "missing"}, "without a missing road"),
    ],
)
def test_what_cannot_take_effect_is_refused(problem, options, message):
    with pytest.raises(ValueError, match=message):
        ptrjax.solve(problem, **options)


@pytest.mark.parametrize("flags", ["--out=b.xls", "--out=b.csv.gz", "--out=", "--plot=b.txt", "--column=x"])
def test_the_command_refuses_what_it_cannot_do(command, tmp_path, flags):
    result = command(LINE, flags)
    assert result.exit_code == 1
    assert "Error: " in result.stderr or isinstance(result.exception, ValueError)
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]


def test_every_output_names_the_depot(command, tmp_path):
    assert "\ndepot    Depot\n" in command(SHOPS, "--capacity=9 --out=b.sol --plot=b.svg").stdout
    answer = json.loads(command(SHOPS, "--capacity=9 --out=b.csv --json").stdout)
    assert (answer["depot"], answer["depot_name"]) == (4, "Depot")
    assert "\nDepot 3\n" in (tmp_path / "b.sol").read_text()
    assert "depot: node 4 (Depot)" in (tmp_path / "b.svg").read_text()
    assert (tmp_path / "b.csv").read_text().splitlines()[1] == "1,1,4,Depot,0,0,0,0"


def test_every_column_is_carried_unchanged_but_for_formulas(command, tmp_path):
    rows = [
        ["ID", "Name", "Lat", "Lon", "cost", "=notes", "zip"],
        ["S0", " St\xa0Ives ", "50,210", "-5,48", "3 €", 'two\n"lines"', "00123"],
        ["S1", "=A1", "50,26", "-5,05", "", "+44 20 7946", "-7"],
    ]
    with open(tmp_path / "in", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert command((tmp_path / "in").read_bytes(), "--start=S0 --open --out=b.csv").exit_code == 0
    with open(tmp_path / "b.csv", encoding="utf-8", newline="") as file:
        written = list(csv.reader(file))
    rows[0][5], rows[2][1], rows[2][5] = "'=notes", "'=A1", "'+44 20 7946"
    assert [row[3:-1] for row in written] == rows
    assert [*written[0][:3], written[0][-1]] == ["route", "position", "node", "planned_cost"]


def test_a_sol_file_numbers_customers_by_their_nodes(tmp_path):
    problem = Problem("a", np.array([3, 1, 2]), np.zeros((3, 2)), demands=np.array([1, 0, 1]), capacity=2, start=1)
    Solution(problem, [np.array([0, 2])]).save(tmp_path / "a.sol")
    assert (tmp_path / "a.sol").read_text() == "Route #1: 2 1\nCost 0.0\n"


def test_a_map_has_longitude_and_latitude_on_its_axes():
    problem = read_problem([[60, 179], [61, -179], [59, 178]], metric="GREAT_CIRCLE")
    (axes,) = Solution(problem, [np.arange(3)]).plot().axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("longitude (degrees)", "latitude (degrees)")
    assert axes.lines[0].get_xydata()[:3].tolist() == [[179, 60], [181, 61], [178, 59]]
    assert (axes.xaxis.get_major_formatter()(181, 0), axes.get_aspect()) == ("-179", pytest.approx(2))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("flag", ["--out=b.csv", "--out=b.tour", "--plot=b.png"])
def test_a_file_that_cannot_be_finished_is_not_left_and_is_named(command, tmp_path, monkeypatch, flag):
    import resource

    write, limits = cli.solve._write, resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_little(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
        try:
            write(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(cli.solve, "_write", write_little)
    result = command(LINE, flag)
    assert (result.exit_code, result.stderr) == (1, f"Error: {flag.partition('=')[2]}: File too large\n")
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]


def test_the_polish_compiles_where_numba_has_nowhere_to_cache():
    assert compiled(eval("lambda x: x + 1"))(1) == 2  # Numba finds no folder for a function without a file


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_the_polish_compiles_where_its_cache_cannot_be_finished(tmp_path):
    (tmp_path / "a.py").write_text(
        f"import resource, runpy\ncompiled = runpy.run_path({inspect.getfile(compiled)!r})['compiled']\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))\nprint(compiled(lambda x: x + 1)(1))"
    )
    assert subprocess.run([sys.executable, tmp_path / "a.py"], capture_output=True, text=True).stdout == "2\n"


@pytest.mark.slow
def test_the_command_takes_a_seed_for_a_day_without_polish(command):
    result = command(HOURS, "--speed=1 --seed=1 --no-polish")
    assert (result.exit_code, result.stderr) == (0, "")
