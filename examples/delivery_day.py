"""Makes a workbook of made-up deliveries around a made-up city: stops with hours, a fleet, and a road matrix.

python examples/delivery_day.py day.xlsx
ptrjax solve day.xlsx --out drivers.xlsx --plot map.png
"""

import argparse
import itertools
from datetime import time

import numpy as np
from openpyxl import Workbook
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import Delaunay

CENTRE, KM_A_DEGREE = (52.1, 10.2), 111.2
DEPOT = (-5.0, -3.0)  # kilometres east and north of the centre
# Each district's centre and spread in kilometres, and its share of the stops.
DISTRICTS = {
    "Centre": (0, 0, 3.5, 0.4),
    "Northfield": (-4, 14, 2, 0.12),
    "Eastwick": (17, 5, 2, 0.12),
    "Southmoor": (8, -13, 2, 0.1),
    "Westbrook": (-19, 3, 2, 0.1),
    "Country": (0, 0, 10, 0.16),
}
# Each trade's hours, and its usual order in kilograms.
TRADES = {
    "Bakery": ((time(6, 30), time(9)), 60),
    "Cafe": ((time(8), time(11)), 35),
    "Canteen": ((time(7), time(10, 30)), 110),
    "Grocer": ((time(7), time(16)), 100),
    "Hotel": ((time(9), time(13)), 80),
    "Kiosk": ((None, None), 25),
    "Restaurant": ((time(11), time(14, 30)), 70),
}
NOTES = ("", "", "", "", "Back door", "Ring twice", "Call ahead", "Steps: take the trolley")
FLEET = [
    ("Vehicle", "Count", "Capacity (kg)", "Start", "End", "Shift (h)", "Fixed cost"),
    ("van", 7, 700, time(6), time(15), 8, 30),
    ("box van", 6, 1200, time(6), time(16), 8, 50),
    ("truck", 2, 2400, time(7), time(17), 9, 90),
]


def roads(points, random):
    """Kilometres and minutes over streets between neighbours. One-way streets and traffic differ by direction."""
    straight = np.linalg.norm(points[:, None] - points, axis=-1)
    is_street = np.zeros(straight.shape, bool)
    for a, b in itertools.permutations(Delaunay(points).simplices.T, 2):
        is_street[a, b] = True
    km = is_street * (straight * random.uniform(1.05, 1.3, straight.shape) + 0.1)
    speed = np.clip(18 + 9 * straight, 0, 65) * random.uniform(0.8, 1.1, straight.shape)  # long streets are fast
    return shortest_path(km).round(2), shortest_path(60 * km / speed).round(1)


def make_workbook(num_stops=200, seed=0):
    """The sheets `stops`, `fleet`, `distance (km)` and `duration (min)`."""
    random, book = np.random.default_rng(seed), Workbook()
    districts = random.choice(list(DISTRICTS), num_stops, p=[share for *_, share in DISTRICTS.values()])
    points = np.array([DEPOT, *(random.normal(DISTRICTS[name][:2], DISTRICTS[name][2]) for name in districts)])
    degrees = (CENTRE + points[:, ::-1] / KM_A_DEGREE / [1, np.cos(np.radians(CENTRE[0]))]).round(5).tolist()
    stops = [("Depot", None, *degrees[0], None, time(6), time(17), None, None)]
    for number, (district, place) in enumerate(zip(districts, degrees[1:], strict=True), start=1):
        hours, usual = TRADES[trade := random.choice(list(TRADES))]
        load, note = round(usual * random.lognormal(0, 0.4)), str(random.choice(NOTES)) or None
        stops.append((f"{trade} {district} {number}", f"{37 * number:05}", *place, load, *hours, 4 + load // 20, note))
    headings = ("Name", "Account", "Latitude", "Longitude", "Load (kg)", "Opens", "Closes", "Service (min)", "Notes")
    sheets, names = {"stops": [headings, *stops], "fleet": FLEET}, [stop[0] for stop in stops]
    for title, matrix in zip(("distance (km)", "duration (min)"), roads(points, random), strict=True):
        sheets[title] = [(None, *names), *((name, *row) for name, row in zip(names, matrix.tolist(), strict=True))]
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet.freeze_panes, sheet.sheet_format.defaultColWidth, sheet.column_dimensions["A"].width = "B2", 13, 28
    return book


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", nargs="?", default="day.xlsx", help="a new workbook")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        with open(arguments.file, "xb") as file:
            make_workbook(seed=arguments.seed).save(file)
    except OSError as error:
        parser.exit(1, f"{error}\n")
