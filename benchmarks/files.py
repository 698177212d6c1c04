"""Fresh input files of any size. Each function takes a NumPy generator and a count, and gives the file's content."""

import csv
import io
import itertools
import json

import numpy as np


def _lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def _words(random, count):
    return [f"w{number}" for number in random.zipf(1.3, count)]


def _section(name, rows):
    return f"{name}_SECTION\n" + _lines([number, *row] for number, row in enumerate(rows, start=1))


def _costs(random, count):
    return random.integers(1, 10**4, (count, count)) * (1 - np.eye(count, dtype=int))


def tsplib(random, count):
    return f"DIMENSION: {count}\nEDGE_WEIGHT_TYPE: EUC_2D\n" + _section("NODE_COORD", random.random((count, 2)) * 1e4)


def cvrplib(random, count):
    demands = _section("DEMAND", [[0], *random.integers(1, 10, (count - 1, 1))])
    return f"TYPE: CVRP\nCAPACITY: 50\n{tsplib(random, count)}{demands}DEPOT_SECTION\n1\n-1\n"


def oplib(random, count):
    scores = _section("NODE_SCORE", random.integers(1, 100, (count, 1)))
    return f"TYPE: OP\nCOST_LIMIT: {round(1e4 + 3000 * count**0.5)}\n{tsplib(random, count)}{scores}"


def _stops(random, count):
    """Rows of x, y, demand, opening, closing and service minutes. A vehicle of its own can serve any stop."""
    points, demands = random.integers(0, 100, (count, 2)), random.integers(1, 20, count)
    opens = random.integers(120, 450, count)
    rows = np.column_stack([points, demands, opens, opens + 90, np.full(count, 10)])
    rows[0] = 50, 50, 0, 0, 720, 0
    return rows.tolist()


def solomon(random, count):
    head = "CUST NO. XCOORD. YCOORD. DEMAND READY TIME DUE DATE SERVICE TIME"
    rows = _lines([number, *row] for number, row in enumerate(_stops(random, count)))
    return f"a\n\nVEHICLE\nNUMBER CAPACITY\n{count} 200\n\nCUSTOMER\n{head}\n\n{rows}"


def day(random, count):
    def clock(minutes):
        return f"{6 + minutes // 60}:{minutes % 60:02}"

    rows = [
        [f"Stop {number}" if number else "Depot", x, y, demand, clock(opens), clock(closes), service]
        for number, (x, y, demand, opens, closes, service) in enumerate(_stops(random, count))
    ]
    return "name,x,y,demand,opens,closes,service (min)\n" + _lines(rows, ",")


def workbook(random, count):
    """A day, with two kinds of vehicle and a sheet of travel times."""
    from openpyxl import Workbook

    header, *rows = csv.reader(day(random, count).splitlines())
    rows = [[int(x) if x.isdigit() else x for x in row] for row in rows]
    names, points = [row[0] for row in rows], np.array([row[1:3] for row in rows])
    minutes = np.abs(points[:, None] - points).sum(-1).tolist()
    sheets = {
        "stops": [header, *rows],
        "fleet": [["vehicle", "count", "capacity"], ["van", count, 80], ["truck", count // 10 + 1, 200]],
        "duration (min)": [["", *names], *([name, *row] for name, row in zip(names, minutes, strict=True))],
    }
    book, content = Workbook(write_only=True), io.BytesIO()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def matrix(random, count):
    return _lines(_costs(random, count), ",")


def roads(random, count):
    """A list of the roads between the stops of `day`."""
    pairs = itertools.permutations(["Depot", *(f"Stop {number}" for number in range(1, count))], 2)
    rows = ([*pair, *figures] for pair, figures in zip(pairs, random.integers(1, 99, (count**2, 2)), strict=False))
    return "from,to,distance (km),duration (min)\n" + _lines(rows, ",")


def osrm(random, count):
    return json.dumps({"code": "Ok"} | {name: _costs(random, count).tolist() for name in ("durations", "distances")})


def shop(random, count):
    """`count` operations, on 10 machines or fewer."""
    machines = min(10, count // 2)
    jobs = [
        np.column_stack([random.permutation(machines), random.integers(1, 100, machines)]).ravel()
        for _ in range(count // machines)
    ]
    return _lines([[len(jobs), machines], *jobs])


def examples(random, count):
    items = random.random((count, 20))
    return "".join(json.dumps({"items": x.tolist(), "output": x.argsort().tolist()}) + "\n" for x in items)


def java(random, count):
    template = "/** Gets the {0} of a {1}. */ int get{0}(int {2}) {{ return {2} > 0 ? {1}.size() : count({3}); }}\n"
    return "class A {\n" + "".join(template.format(*_words(random, 4)) for _ in range(count)) + "}"


def python(random, count):
    template = 'def get_{0}({2}):\n    """Gets the {0} of a {1}."""\n    return len({1}) if {2} else count({3})\n'
    return "".join(template.format(*_words(random, 4)) for _ in range(count))


def funcom(random, count):
    template = "{}\tTDAT: {} COM: <s> {} </s>\n"
    return "".join(template.format(x, " ".join(_words(random, 80)), " ".join(_words(random, 8))) for x in range(count))


def methods(random, count):
    """JSON lines, as CodeSearchNet has them."""
    rows = (
        {"id": x, "code": " ".join(_words(random, 80)), "summary": " ".join(_words(random, 8))} for x in range(count)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def code_lines(random, count):
    """One side of NeuralCodeSum's pairs of files."""
    return _lines(_words(random, 80) for _ in range(count))


def summary_lines(random, count):
    """Their other side, or predictions without ids."""
    return _lines(_words(random, 8) for _ in range(count))


def write(folder, makers, seed, count):
    """Writes a file for each name in `makers`, and gives their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    for name, make in makers.items():
        content = make(random, count)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in makers]
