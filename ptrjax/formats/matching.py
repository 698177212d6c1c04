"""Matches road matrices with a problem's stops, and makes them its costs and its travel times."""

import collections
import dataclasses

import numpy as np

from ptrjax.formats import doubts
from ptrjax.formats.distances import DISTANCES
from ptrjax.formats.measures import MINUTES
from ptrjax.formats.names import key_of
from ptrjax.formats.numerals import LARGEST, counts, whole_numbers
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import Problem, check_size
from ptrjax.formats.road_sources import labelled, read_roads
from ptrjax.formats.roads import Roads
from ptrjax.formats.text import reading, skipped
from ptrjax.formats.times import Times

_SNAPPED = 0.2  # km that a waypoint may lie from its stop, beyond what OSRM reports


def with_roads(problem: Problem, options: Options) -> tuple[Problem, Roads | None]:
    """Returns the problem with the costs of the option `matrix`, and the durations in its order, if there are any."""
    check_size(len(problem), is_matrix=True)
    given = [roads for label, source in labelled(options.matrix) for roads in read_roads(label, source, options)]
    distances, durations = _by_measure([_in_order(roads, problem, options) for roads in given])
    if problem.matrix is not None:
        if distances:
            raise ValueError("it has costs of its own, so --matrix can add only times, as in --matrix minutes=FILE")
        distances = Roads(problem.name, problem.matrix)
    costs = distances or durations
    assert costs is not None
    is_missing = np.isinf(costs.values) | np.isinf((durations or costs).values)
    no_road = doubts.no_road_cost(costs.values) if is_missing.any() else None
    problem = dataclasses.replace(
        problem, matrix=np.where(is_missing, no_road or 0, costs.values), no_road=no_road, unit=costs.measure.unit
    )
    if costs.form != "osrm" or options.zeros:  # OSRM writes null for no road
        problem = doubts.with_zeros_settled(problem, options, costs.form in ("square", "list"))
    if durations and problem.no_road:
        slow = doubts.no_road_cost(durations.values)
        durations = durations._replace(values=np.where(problem.costs() >= problem.no_road, slow, durations.values))
    return problem, durations and durations._replace(is_cost=distances is None)


def travel_times(durations: Roads) -> Times:
    unit = durations.measure.unit
    is_bare = np.full(durations.values.shape, not unit)
    return Times("travel", durations.place, durations.values * MINUTES[unit or "min"], is_bare)


def _by_measure(given: list[Roads]) -> tuple[Roads | None, Roads | None]:
    """Sorts out distances and durations. Matrices that do not say which they are fill the gaps, in that order."""
    found: dict[str, Roads] = {}
    for roads in sorted(given, key=lambda x: not x.measure.what):
        what = roads.measure.what or ("duration" if "distance" in found else "distance")
        if what in found:
            raise ValueError(
                f"both {found[what].place} and {roads.place} give {what}s. Give at most one matrix of distances and "
                "one of durations, labelled as in --matrix km=FILE --matrix minutes=FILE"
            )
        found[what] = roads
    return found.get("distance"), found.get("duration")


def _in_order(roads: Roads, problem: Problem, options: Options) -> Roads:
    """Puts a matrix in the order of the stops, and checks its costs."""
    with reading(roads.place):
        rows = _rows(roads, problem)
        _check_waypoints(roads, problem)
        values = roads.values[np.ix_(rows, rows)]
        values[rows[:, None] == rows] = 0

        def road(where: np.ndarray) -> str:
            source, target = np.argwhere(where)[0]
            return f"from {problem.describe(source)} to {problem.describe(target)}"

        if (is_blank := np.isnan(values)).any() and options.zeros != "missing":
            raise Question(
                f"it has no cost {road(is_blank)}" + f", nor for {is_blank.sum() - 1:,} more" * int(is_blank.sum() > 1),
                "Fill in what is missing; or, if there is no such road, give --zeros missing",
            )
        values[is_blank] = np.inf
        if (is_odd := (values < 0) | ((values > LARGEST) & (values < np.inf))).any():
            raise ValueError(f"the cost {road(is_odd)} must be from 0 to 1e11, or inf for no road")
    return roads._replace(values=values)


def _rows(roads: Roads, problem: Problem) -> np.ndarray:
    """The matrix's row for each stop: by name where both have names, and otherwise by order."""
    size, keys = len(roads.values), list(map(key_of, roads.names or ()))
    if twice := [key for key, uses in collections.Counter(keys).items() if uses > 1]:
        if keys == list(map(key_of, problem.labels or ())):
            return np.arange(size)
        raise ValueError(f"it has two rows named {twice[0][:40]!r}, so it cannot be matched with the stops")
    index = {key: row for row, key in enumerate(keys)}
    numbers = problem.node_ids.tolist()
    has_ids = size == len(problem) or any(whole_numbers(column.cells) == numbers for column in problem.columns)
    columns = [
        *filter(None, (problem.labels, *problem.aliases)),
        *[list(map(str, numbers))] * (has_ids or not problem.columns),
    ]
    found = [[index.get(key_of(cell), -1) for cell in column] for column in columns]
    most = max((len(set(rows) - {-1}) for rows in found), default=0)
    best = sorted({tuple(rows) for rows in found if len(set(rows) - {-1}) == most}, key=lambda rows: -1 in rows)
    used = set(best[0] if best else ())
    if most and -1 not in best[0]:
        if len(best) > 1 and -1 not in best[1]:
            raise ValueError("its names fit two columns of the stops. Leave out one, with --column ignore=HEADING")
        if spare := [name for row, name in enumerate(roads.names or ()) if row not in used]:
            skipped(f"these places of {roads.place}, which are not among the stops: {', '.join(spare)[:200]}")
        return np.array(best[0])
    # Labels 0, 1, 2 are places in an order, unless the stops' own numbers are in another.
    is_counted = counts(sorted(keys, key=lambda key: key.zfill(9))) and bool((np.diff(numbers) > 0).all())
    is_nameless = not problem.labels and roads.form == "square" and not most and not whole_numbers(keys)
    if keys and not (is_counted or is_nameless):
        hint = "" if most or not problem.columns else ". If a column has its names, give --column name=HEADING"
        stop = problem.describe(best[0].index(-1) if best else 0)
        spare = [name for row, name in enumerate(roads.names or ()) if row not in used]
        raise ValueError(
            f"it has no row for {stop}" + (f", and its {spare[0][:40]!r} is no stop" if spare else "") + hint
        )
    if size != len(problem):
        raise ValueError(f"it is matched by order, but has {size:,} rows for {len(problem):,} stops, depots included")
    return np.argsort(list(map(int, keys))) if keys and is_counted else np.arange(size)


def _check_waypoints(roads: Roads, problem: Problem) -> None:
    """Raises if one of OSRM's points is far from the stop in its place, and close to another."""
    if roads.points is None or problem.metric != "GREAT_CIRCLE" or problem.coordinates is None:
        return
    between = DISTANCES["GREAT_CIRCLE"]
    away = between(roads.points[:, :2], problem.coordinates)
    for row in np.flatnonzero(away > _SNAPPED + roads.points[:, 2] / 1000):
        if (others := between(roads.points[row, :2], problem.coordinates)).min() < away[row] / 10:
            raise ValueError(
                f"its point {row + 1} is at {problem.describe(int(others.argmin()))}, and not at "
                f"{problem.describe(int(row))}. Ask OSRM for the stops in the order of their rows"
            )
