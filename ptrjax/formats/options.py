"""The options for reading a problem.

The readers never guess: if an input has two readings that give different answers, they raise a `Question`, which the
user answers with one of these options.
"""

import dataclasses
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

from ptrjax.formats.distances import DISTANCES

Decimal = Literal[".", ","]
Layout = Literal["points", "matrix"]
Zeros = Literal["real", "missing"]
TimeUnit = Literal["h", "min", "s"]
HiddenRows = Literal["read", "skip"]
Columns = Mapping[str, str | int | Sequence[str | int]]
DAY_ROLES = (
    "opens",
    "closes",
    "window",
    "service",
    "pickup",
    "type",
    "pair",
    "deliver_to",
    "pickup_from",
    "depot",
    "prize",
)
ROLES = ("x", "y", "latitude", "longitude", "demand", "capacity", "id", "name", *DAY_ROLES, "ignore")


class Question(ValueError):
    """The input can be read in two ways. The message gives the cause, and then the option that settles it."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.cause = cause


def flag(name: str) -> str:
    """Returns the command's option for a field of `Options`."""
    return "--column" if name == "columns" else f"--{name.replace('_', '-')}"


@dataclasses.dataclass(frozen=True)
class Options:
    """What the user has said about an input. `ptrjax.solve` describes each field; None means "infer it"."""

    columns: Columns | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    layout: Layout | None = None
    zeros: Zeros | None = None
    metric: str | None = None
    capacity: float | None = None
    matrix: Any = None
    fleet: Any = None
    speed: float | None = None
    vehicles: int | None = None
    max_duration: float | str | None = None
    max_distance: float | None = None
    sheet: str | None = None
    time_unit: TimeUnit | None = None
    hidden_rows: HiddenRows | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """Picks the options out of a function's arguments, which must have every one."""
        return cls(**{field.name: arguments[field.name] for field in dataclasses.fields(cls)})

    def __post_init__(self) -> None:
        choices = {"decimal": get_args(Decimal), "layout": get_args(Layout), "zeros": get_args(Zeros)}
        choices |= {"metric": tuple(DISTANCES), "header": (True, False), "time_unit": get_args(TimeUnit)}
        choices |= {"hidden_rows": get_args(HiddenRows)}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {getattr(self, name)!r}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(f"the delimiter must be one character, and no quote or line end; not {self.delimiter!r}")
        if self.columns is not None and not isinstance(self.columns, Mapping):
            raise ValueError(f"columns must map roles to headings, as {{'x': 'East'}} does; not {self.columns!r}")
        list(self.chosen_columns())
        for name in "speed", "vehicles", "max_distance":
            value, kind = getattr(self, name), numbers.Integral if name == "vehicles" else numbers.Real
            if value is not None and not (isinstance(value, kind) and 0 < float(value) < math.inf):
                raise ValueError(
                    f"{flag(name)} must be a positive {'whole ' * (name == 'vehicles')}number, not {value!r}"
                )

    def chosen_columns(self) -> Iterator[tuple[str, str]]:
        """Yields each role that the user has assigned, with its column's heading."""
        for role, headings in (self.columns or {}).items():
            if role not in ROLES:
                raise ValueError(f"--column has no role {role!r}, only {', '.join(ROLES)}")
            listed = [headings] if isinstance(headings, str | int) else headings
            if len(listed) > 1 and role != "ignore":
                raise ValueError(f"--column gives the {role} more than once")
            yield from ((role, str(heading)) for heading in listed)

    def refuse(self, what: str, *names: str) -> None:
        """Raises if one of these options is given, since it would have no effect on `what`."""
        for name in names:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Mapping | list | tuple) and not value):
                raise ValueError(f"{flag(name)} does not apply to {what}")
