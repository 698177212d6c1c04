"""An answer as GeoJSON (RFC 7946): a line for each route, and a point for each node."""

import json
import math
from typing import Any

from ptrjax.formats.answers import free_heading, given_columns
from ptrjax.formats.digits import Amount
from ptrjax.formats.plane import for_drawing
from ptrjax.formats.sheets import Cell, Row, Sheets

Position = list[float]  # longitude, latitude


def format_geojson(sheets: Sheets) -> str:
    """Writes a FeatureCollection, with one feature on each line. The problem has latitudes and longitudes."""
    problem, columns = sheets.problem, given_columns(sheets.problem)
    places = [[round((x + 180) % 360 - 180, 9), round(y, 9)] for x, y in for_drawing(problem).tolist()]
    planned: dict[int, dict[str, Any]] = {row: {"kind": "depot"} for row in sheets.depots}
    features = []
    for number, route in enumerate(sheets.routes, start=1):
        totals = {"kind": "route", "route": number} | _properties(sheets, sheets.summary(route))
        features.append(_feature(_line([places[visit.row] for visit in route.visits]), totals))
        for position, (visit, row) in enumerate(sheets.visits(route), start=1):
            stop = {"kind": "stop", "route": number, "position": position} | _properties(sheets, row)
            planned.setdefault(visit.row, stop)
    for node in range(len(problem)):
        properties = {free_heading(key, columns): x for key, x in planned.get(node, {"kind": "unvisited"}).items()}
        for heading, cells, _ in columns:
            while heading in properties:  # a table may repeat a heading
                heading += "_"
            properties[heading] = cells[node]
        point = _feature({"type": "Point", "coordinates": places[node]}, properties)
        features.append(point | {"id": int(problem.node_ids[node])})
    return '{"type": "FeatureCollection", "features": [\n' + ",\n".join(map(json.dumps, features)) + "\n]}\n"


def _feature(geometry: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _properties(sheets: Sheets, row: Row) -> dict[str, Any]:
    return {sheets.key(key): _value(cell) for key, cell in row.items()}


def _value(cell: Cell) -> str | float | None:
    if not isinstance(cell, Amount):
        return cell
    return str(cell) if cell.scale.is_clock else json.loads(str(cell))


def _line(places: list[Position]) -> dict[str, Any]:
    """A line that crosses the antimeridian is cut there, as the RFC asks, or it would be drawn around the world."""
    parts = [[places[0]]]
    for x, y in places[1:] or places:  # a line needs two positions
        last_x, last_y = parts[-1][-1]
        if abs(x - last_x) > 180:
            edge = math.copysign(180, last_x)
            latitude = round(last_y + (y - last_y) * (edge - last_x) / (x + 2 * edge - last_x or 1), 9)
            parts[-1].append([edge, latitude])
            parts.append([[-edge, latitude]])
        parts[-1].append([x, y])
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": parts[0]}
    return {"type": "MultiLineString", "coordinates": parts}
