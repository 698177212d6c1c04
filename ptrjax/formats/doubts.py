"""Checks for values that are well formed but probably not meant, such as a place at latitude 0 and longitude 0.

Each check raises a `Question`, unless an option has already answered it.
"""

import dataclasses
import re

import numpy as np

from ptrjax.formats.distances import DISTANCES, WITHOUT_ROUNDING
from ptrjax.formats.numerals import LARGEST
from ptrjax.formats.options import Options, Question
from ptrjax.formats.problem import Problem

# What other code pages look like in Windows-1252: signs within words, capitals after small letters, runs of accents.
_SIGN, _LETTER = "[£¥¼¾¯±¹³ƒ†‡ˆ‰‚¤¦¨¬¸¢]", "[A-Za-zÀ-ÖØ-öø-ÿ]"  # noqa: RUF001
_GARBLED = re.compile(
    rf"[\ufffdŸ]|{_SIGN}{_LETTER}|{_LETTER}{{2}}{_SIGN}|[a-zß-öø-ÿ][À-ÖØ-ÞŠŽŒ]|[ìòù][a-z]|{_LETTER}[„“”]{_LETTER}"
    r"|[À-ÖØ-öø-ÿ¡-¿]{4}|[ýÝþÞðÐ]|ñ(?![aeiouáéíóú])|õ(?!e)|[œŒ](?![uil])|È[a-z]"
    r"|øí|[áí]è|[PT]øe|eò\b"
)
_LARGEST_PATCH = 2048


def check_encoding(data: bytes, text: str) -> None:
    """Asks for the encoding if the text is not Unicode, and looks garbled when read as Windows-1252."""
    is_unicode = b"\0" in data or data.decode(errors="ignore").encode() == data
    if not is_unicode and (match := _GARBLED.search(text)):
        line = text.count("\n", 0, match.start()) + 1
        raise Question(
            f"line {line}: it is not UTF-8, and {match[0]!r} is unlikely in Windows-1252",
            "Give its --encoding, such as cp1250, cp1251, mac_roman, shift_jis or cp1252",
        )


def with_zeros_settled(problem: Problem, options: Options, is_table: bool) -> Problem:
    """Applies the `zeros` option, or asks for it if a zero looks like missing data.

    People write 0 for a road that does not exist, and geocoders write it for a place that they did not find.
    """
    if problem.matrix is None:
        if problem.metric != "GREAT_CIRCLE":
            options.refuse("points on a plane", "zeros")
        elif options.zeros != "real":
            _check_places(problem, options.zeros == "missing")
        return problem
    zeros = (problem.matrix == 0) & ~np.eye(len(problem), dtype=bool)
    if options.zeros == "missing":
        no_road = problem.no_road or no_road_cost(problem.matrix)
        return dataclasses.replace(problem, matrix=np.where(zeros, no_road, problem.matrix), no_road=no_road)
    if is_table and not options.zeros and len(problem) > 1:
        for axis, way in (1, "from"), (0, "to"):
            if len(empty := np.flatnonzero(~problem.matrix.any(axis))):
                raise Question(
                    f"every cost {way} {problem.describe(empty[0])} is 0, as if they had not been found",
                    "Fill them in; or, if they are free, as a dummy node's are, give --zeros real",
                )
    # In TSPLIB's files and in arrays, a few zeros are common and meant.
    least = 1 if is_table else max(5, zeros.size // 5)
    if not options.zeros and zeros.sum() >= least and (pair := _free_road(problem.matrix, zeros)):
        source, target = map(problem.describe, pair)
        raise Question(
            f"the cost from {source} to {target} is 0, which may mean a free road or none",
            "Give --zeros real or --zeros missing",
        )
    return problem


def no_road_cost(matrix: np.ndarray) -> float:
    """Returns a cost for a missing road, which is more than that of any answer without one."""
    return min(LARGEST, 2 * len(matrix) * (float(matrix[np.isfinite(matrix)].max()) or 1))


def _free_road(matrix: np.ndarray, zeros: np.ndarray) -> tuple[int, int] | None:
    """Finds a pair whose cost of 0 is not explained by a dummy node, or by both being at the same place."""
    dummy_rows, dummy_columns = (np.flatnonzero(~matrix.any(axis)) for axis in (1, 0))
    if len(dummies := np.union1d(dummy_rows, dummy_columns)) <= 2:  # a path's start and its end, at most
        real = np.setdiff1d(np.arange(len(matrix)), dummies)
        zeros = zeros.copy()
        zeros[dummy_rows], zeros[:, dummy_columns] = False, False
    else:
        real = np.arange(len(matrix))
    if not zeros.any() or not matrix.any():
        return None
    # Two nodes at one place have nearly equal costs to all others; whole costs may differ by 1 through rounding.
    slack = max(0.1 * np.median(matrix[matrix > 0]), 0 if (matrix % 1).any() or matrix.max() == 1 else 1)
    for source in np.flatnonzero(zeros.any(1)):
        for target in np.flatnonzero(zeros[source])[:20]:
            if min(np.abs(x[source, real] - x[target, real]).max(initial=0) for x in (matrix, matrix.T)) > slack:
                return int(source), int(target)
    return None


def _check_places(problem: Problem, is_missing: bool) -> None:
    assert problem.coordinates is not None
    zero = problem.coordinates == 0
    others = np.abs(problem.coordinates[~zero.any(1)])
    doubtful = zero.all(1) & is_missing
    if (others % 1).any():  # whole degrees are made up, and may well include 0
        doubtful |= zero.all(1) & (others.max(1).min() > 2)
        doubtful |= (zero & (others.min(0) > 2 + 5 * np.ptp(others, axis=0))).any(1) & (len(others) > 1)
    if doubtful.any():
        row = int(doubtful.argmax())
        raise Question(
            "{} is at {:g}, {:g}, as if its place had not been found".format(
                problem.describe(row), *problem.coordinates[row]
            ),
            "Correct or remove it; or, if it is there, give --zeros real",
        )


def check_strays(problem: Problem) -> None:
    """Asks about a place far from all others whose degrees may be swapped, or be a placeholder like -1, -1."""
    if problem.metric != "GREAT_CIRCLE" or problem.coordinates is None or len(problem) < 4:
        return
    points, between = problem.coordinates, DISTANCES["GREAT_CIRCLE"]
    centre = np.median(points, axis=0)
    away, if_swapped = between(points, centre), between(points[:, ::-1], centre)
    reach = 20 * np.median(away) + 50  # kilometres
    is_placeholder = (points[:, 0] == points[:, 1]) & points.any(1) & (points[:, 0] % 1 == 0) & (points % 1).any()
    if (doubtful := (away > 5 * reach) & (is_placeholder | (if_swapped < reach))).any():
        row = int(doubtful.argmax())
        raise Question(
            f"{problem.describe(row)} is {away[row]:,.0f} km from the rest, as if its degrees were swapped or made up",
            "Correct or remove it; or, if it is there, confirm it with --column latitude=HEADING",
        )


def check_metric(problem: Problem) -> None:
    """Asks if the file's TSPLIB metric does not suit its coordinates, as when rounding would distort them."""
    if problem.matrix is not None or problem.coordinates is None:
        return
    if problem.metric == "GEO":
        minutes = np.round(np.abs(problem.coordinates) % 1 * 100, 6)
        if (minutes >= 60).mean() > 0.02 or (minutes % 1 > 0).mean() > 0.5:  # ali535 has three slips
            raise Question(
                "GEO means degrees.minutes, but these coordinates look like decimal degrees",
                "Give --metric GREAT_CIRCLE for decimal degrees, or --metric GEO",
            )
    elif exact := WITHOUT_ROUNDING.get(problem.metric):
        # CEIL_2D says that rounding is meant, and four nodes hardly have another tour.
        allowed = 0.5 if problem.metric == "CEIL_2D" else 0.25 if len(problem) <= 4 else 0.1
        if len(problem) <= 2 * allowed * np.ptp(problem.coordinates, axis=0).max():  # a leg changes by less than 1
            return
        tour = _nearest_neighbour_tour(problem.coordinates)
        rounded, true = (DISTANCES[rule](tour, np.roll(tour, 1, 0)) for rule in (problem.metric, exact))
        if (error := np.abs(rounded - true).sum()) > allowed * true.sum():
            raise Question(
                f"the rounding of {problem.metric} changes these short distances by {error / true.sum():.0%}",
                f"Give --metric {exact} for no rounding, or --metric {problem.metric}",
            )


def _nearest_neighbour_tour(points: np.ndarray) -> np.ndarray:
    """Many points are toured patch by patch, since the time grows with the square of their number."""
    if len(points) > _LARGEST_PATCH:
        halves = np.array_split(points[points[:, np.ptp(points, axis=0).argmax()].argsort(kind="stable")], 2)
        return np.vstack(list(map(_nearest_neighbour_tour, halves)))
    tour = points[:, 0] + 1j * points[:, 1]
    for place in range(1, len(tour)):
        nearest = place + np.abs(tour[place:] - tour[place - 1]).argmin()
        tour[place], tour[nearest] = tour[nearest], tour[place]
    return np.column_stack([tour.real, tour.imag])
