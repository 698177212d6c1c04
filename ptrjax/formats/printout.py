"""A day's plan for standard output: as text to read, and as JSON for a program."""

import math
from typing import Any

from ptrjax.formats.digits import Scale, coarsest, tidy
from ptrjax.formats.itinerary import Itinerary
from ptrjax.formats.sheets import Sheets, counted


def print_day(sheets: Sheets) -> dict[str, str]:
    """Each route's totals above a table of its stops. The cost comes again at the end, as the top may scroll away."""
    routes = {f"route {n}": f"{sheets.caption(x)}\n{_table(sheets, x)}\n" for n, x in enumerate(sheets.routes, start=1)}
    stops = counted(sum(len(route.stops) for route in sheets.routes), "stop")
    total = f"{counted(len(routes), 'route')}, {stops}, cost {sheets.cost()}"
    used = {route.visits[0].row for route in sheets.routes}
    idle = [sheets.name(row) for row in sheets.depots if row not in used]
    unused = {"unused": f"no route leaves from {', '.join(idle)}"} if idle and used else {}
    return {"name": sheets.problem.name, "cost": sheets.cost(), **routes, **unused, "total": total}


def describe_day(sheets: Sheets) -> dict[str, Any]:
    """What a day adds to `Solution.to_dict`. Nothing is rounded, and all times are numbers."""
    day, timetable = sheets.day, []
    for route in sheets.routes:
        stops = [{key: x for key, x in stop._asdict().items() if key != "row"} for stop in route.stops]
        vehicle = {"vehicle": route.kind + 1, "vehicle_name": route.vehicle.name}
        totals = {key: getattr(route, key) for key in ("depot", "load", "distance", "departure", "end", "duration")}
        timetable.append(vehicle | totals | {"stops": stops})
    costs = {"distance": tidy(math.fsum(route.distance for route in sheets.routes)), "fixed_cost": sheets.fixed_cost}
    units = {"distance_unit": sheets.problem.unit, "time_unit": day.time_unit, "clock": day.clock}
    return costs | units | {"timetable": timetable}


def _table(sheets: Sheets, route: Itinerary) -> str:
    rows: list[dict[str, str]] = []
    for visit, row in sheets.visits(route):
        cells = {key.replace("_", " "): str(cell or "") for key, cell in row.items() if key != "start"}
        if not rows:
            cells["distance"] = ""
        if cells.get("wait") == sheets.times.text(0):
            cells["wait"] = ""
        if sheets.day.windows is not None:
            cells["window"] = _window(sheets.times, *sheets.day.windows[visit.row].tolist())
        rows.append(cells)
    headings = [(sheets.problem.unit or key) if key == "distance" else key for key in rows[0]]
    lines = [headings, *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    # Names come last, since their width on a terminal is not known.
    names = ["stop", *(sheets.names[visit.row] for visit in route.visits)]
    return "\n".join(
        "  ".join(["", *map(str.rjust, line, widths), name]) for line, name in zip(lines, names, strict=True)
    )


def _window(least: Scale, opens: float, closes: float) -> str:
    def text(value: float) -> str:
        return coarsest(least._replace(digits=0), lambda x: tidy(x.rounded(value)) == tidy(value)).text(value)

    if closes == math.inf:
        return f"from {text(opens)}" if opens else ""
    return f"{text(opens)}-{text(closes)}" if opens else f"by {text(closes)}"
