"""What a heading, or the name of a file or a sheet, says about its numbers: what they measure, and in which unit."""

import re
from typing import NamedTuple

MINUTES = {"d": 1440.0, "h": 60.0, "min": 1.0, "s": 1 / 60, "ms": 1 / 60_000}
KILOMETRES = {"km": 1.0, "m": 0.001, "mi": 1.609344}
TIME_UNITS = {
    "d": "days?|d",
    "h": "hours?|hrs?|stunden?|std|h",
    "min": "minutes?|minuten|mins?",
    "s": "seconds?|sekunden|secs?|sek|s",
    "ms": "milliseconds?|ms",
}
_LENGTH_UNITS = {"km": "kilomet(er|re)s?|kms?", "m": "met(er|re)s?|m", "mi": "miles?|mi"}
_DURATION = re.compile(r"(travel|drive|driving)?(duration|time)s?|(fahr|reise)?zeit(en)?|dauer")
_DISTANCE = re.compile(r"distances?|dist|lengths?|costs?|entfernung(en)?|distanz(en)?")


class Measure(NamedTuple):
    what: str = ""  # "distance", "duration", or "" if it is not said
    unit: str = ""


def words_of(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower())


def _unit(words: list[str], units: dict[str, str]) -> str:
    return next((unit for word in words[::-1] for unit, forms in units.items() if re.fullmatch(forms, word)), "")


def time_unit(heading: str) -> str:
    """Returns the unit of a column that is known to hold times, or "". In "Service (m)", m is minutes."""
    words = words_of(heading)[1:] or words_of(heading)  # "min" may also begin a heading, as a minimum
    return "" if ":" in heading.strip(": ") else _unit(words, TIME_UNITS | {"min": TIME_UNITS["min"] + "|m"})


def length_unit(heading: str) -> str:
    return _unit(words_of(heading), _LENGTH_UNITS)


def measure_of(label: str) -> Measure:
    """Reads a label such as "km", "travel time (s)" or "distances". One that says both things says nothing."""
    words = words_of(label.removesuffix("matrix"))
    is_time, is_length = (any(map(pattern.fullmatch, words)) for pattern in (_DURATION, _DISTANCE))
    # A file such as m.csv or day_2.csv is not named for a unit.
    units = words[-1:] if is_time or is_length else [word for word in words if len(word) > 1]
    units = [word for word in units if word not in ("d", "day", "days")]
    time, length = _unit(units, TIME_UNITS), _unit(units, _LENGTH_UNITS)
    if is_time and length == "m":
        return Measure("duration", "min")
    if time and not (length or is_time) and {"cost", "costs"} & set(words):
        return Measure("duration", time)
    if bool(is_time or time) == bool(is_length or length):
        return Measure()
    return Measure("duration", time) if is_time or time else Measure("distance", length)


def stated_measure(label: str) -> Measure:
    """Reads the label in `--matrix LABEL=FILE`, where a single letter is a unit too."""
    short = {"m": Measure("distance", "m"), "s": Measure("duration", "s"), "h": Measure("duration", "h")}
    return short.get(label) or measure_of(label)
