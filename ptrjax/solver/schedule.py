"""The answer to a job shop."""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from ptrjax.formats.files import write_atomically
from ptrjax.formats.shops import Shop
from ptrjax.formats.text import PathLike, check_new, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ("job", "operation", "machine", "start", "end")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """When each operation of a job shop starts. Jobs, operations and machines count from 0.

    It is checked when it is made, so every `Schedule` is valid.

    Attributes:
        shop: the problem that it answers.
        starts: [J, M], for each job the start times of its operations, in order.
        network_cost: the makespan of the network's own best answer, before any polish; None if it had no part.

    Examples:
        >>> from ptrjax.formats.shops import Shop
        >>> from ptrjax.solver.schedule import Schedule
        >>> Schedule(Shop("two jobs", [[0, 1], [1, 0]], [[3, 2], [4, 1]]), starts=[[0, 4], [0, 4]]).cost
        6
    """

    shop: Shop
    starts: Int[np.ndarray, "J M"]
    network_cost: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "starts", np.array(self.starts))
        if reason := _fault(self.shop, self.starts):
            raise ValueError(f"The answer to {self.name} is not valid: {reason}")

    @property
    def name(self) -> str:
        """The shop's name."""
        return self.shop.name

    @property
    def ends(self) -> Int[np.ndarray, "J M"]:
        """When each operation ends."""
        return self.starts + self.shop.durations

    @property
    def cost(self) -> int:
        """The makespan: when the last operation ends."""
        return int(self.ends.max())

    def readable(self) -> dict[str, str]:
        """Returns what the command prints: the makespan, and each job's start times."""
        width = len(str(self.starts.max()))
        jobs = {f"job {job}": " ".join(f"{x:{width}}" for x in row) for job, row in enumerate(self.starts)}
        proof = ", which is optimal" if self.cost == self.shop.lower_bound else ""
        return {"name": printable(self.name), "cost": f"{self.cost} (makespan{proof})", **jobs}

    def to_dict(self) -> dict[str, Any]:
        """Returns `name`, `cost`, `network_cost` and `starts`."""
        return {"name": self.name, "cost": self.cost, "network_cost": self.network_cost, "starts": self.starts.tolist()}

    def save(self, path: PathLike) -> None:
        """Writes the schedule to a new file, atomically.

        Args:
            path: a `.csv` file, which gets a row for each operation; or a `.json` file, which gets `to_dict()`. It
                must not exist yet.
        """
        check_destination(self.shop, path)
        if Path(path).suffix.lower() == ".json":
            lines = [json.dumps(self.to_dict())]
        else:
            table = np.stack([*np.indices(self.starts.shape), self.shop.machines, self.starts, self.ends], -1)
            lines = [",".join(map(str, row)) for row in (_COLUMNS, *table.reshape(-1, len(_COLUMNS)))]
        write_atomically(path, "\n".join([*lines, ""]), replace=False)

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the Gantt chart, with a row for each machine and a colour for each job."""
        from ptrjax import plots
        from ptrjax.tasks import gantt

        jobs, machines = self.starts.shape
        size = np.clip(0.45 * (jobs + machines), 8, 24), min(1.5 + 0.3 * machines, 16)
        figure = plots.Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        axes.set_title(f"{printable(self.name)}: makespan {self.cost}", parse_math=False)
        axes.set_title("a bar's number is its job", loc="right", size="small", color="0.4")
        gantt.draw(axes, self.shop.machines, self.starts, self.shop.durations)
        return figure

    def __repr__(self) -> str:
        return "Schedule({!r}, {} jobs on {} machines, cost {})".format(self.name, *self.starts.shape, self.cost)


def usual_suffix(shop: Shop, source: PathLike = "") -> str:
    """The suffix of a schedule that goes in a folder."""
    return ".csv"


def check_destination(shop: Shop, path: PathLike) -> None:
    """Raises unless a schedule can be saved there, so that nothing is solved in vain."""
    check_new(path)
    if Path(path).suffix.lower() not in (".csv", ".json"):
        raise ValueError(f"The schedule of {shop.name} goes in a .csv or .json file, not {path}")


def _fault(shop: Shop, starts: np.ndarray) -> str | None:
    """Judges the times alone, and shares nothing with the code that made them."""
    if starts.shape != shop.machines.shape or starts.dtype.kind != "i" or starts.min() < 0:
        return f"it needs a whole number from 0 for each operation, {list(shop.machines.shape)}"
    ends = starts + shop.durations
    for job, place in np.argwhere(starts[:, 1:] < ends[:, :-1]):
        return f"job {job} starts its operation {place + 1} before the last has ended"
    for machine in range(starts.shape[1]):
        first, last = starts[shop.machines == machine], ends[shop.machines == machine]
        for a, b in np.argwhere(np.triu((first[:, None] < last) & (first < last[:, None]), 1)):
            return f"jobs {a} and {b} are on machine {machine} at the same time"
    return None
