"""Job shops, and the text format of the OR-Library and JSPLIB.

Lines that begin with `#` are comments. The first other line has the numbers of jobs and of machines. Each job then has
a line with a machine, counted from 0, and a duration for each of its operations, in order.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from jaxtyping import Int

from ptrjax.formats.options import Question
from ptrjax.formats.text import lines_of

MAX_JOBS, MAX_MACHINES, MAX_OPERATIONS = 500, 100, 10_000
MAX_DURATION = 10**9
_WHOLE = re.compile(r"[0-9]{1,18}")


@dataclasses.dataclass(frozen=True, eq=False)
class Shop:
    """A job shop: each of J jobs visits each of M machines once, in an order of its own.

    A machine runs one operation at a time, without a break. `len(shop)` is the number of operations.

    Attributes:
        name: what to call it.
        machines: [J, M], the machine of each job's operations in order, counted from 0.
        durations: [J, M], how long they take, in whole units of time. An operation of 0 still waits for its machine.

    Examples:
        >>> from ptrjax.formats.shops import Shop
        >>> shop = Shop("two jobs", machines=[[0, 1], [1, 0]], durations=[[3, 2], [4, 1]])
        >>> len(shop), shop.lower_bound
        (4, 6)
    """

    name: str
    machines: Int[np.ndarray, "J M"]
    durations: Int[np.ndarray, "J M"]
    kind: ClassVar[str] = "shop"

    def __post_init__(self) -> None:
        machines, durations = np.asarray(self.machines), np.asarray(self.durations)
        if machines.ndim != 2 or machines.shape != durations.shape:
            shapes = f"{list(machines.shape)} and {list(durations.shape)}"
            raise ValueError(f"machines and durations must both be [jobs, machines], not {shapes}")
        _check_size(*machines.shape)
        for job, row in enumerate(zip(machines, durations, strict=True)):
            if fault := _fault(*row):
                raise ValueError(f"job {job} {fault}")
        object.__setattr__(self, "machines", machines.astype(np.int64, order="C"))
        object.__setattr__(self, "durations", durations.astype(np.int64, order="C"))

    def __len__(self) -> int:
        return self.machines.size

    @property
    def lower_bound(self) -> int:
        """A makespan that no schedule beats: the longest job, or a machine's work with the least before and after."""
        ends = self.durations.cumsum(1)
        by_machine = self.machines.argsort(1)
        before, work, after = (
            np.take_along_axis(x, by_machine, 1) for x in (ends - self.durations, self.durations, ends[:, -1:] - ends)
        )
        return int(max(ends.max(), (before.min(0) + work.sum(0) + after.min(0)).max()))


def is_shop(text: str) -> bool:
    """Tells a job shop from other files by its first lines, so that `parse_shop` can name a fault in the rest.

    Args:
        text: a file's content.

    Returns:
        Whether two whole numbers stand above a row with a pair of numbers for each machine. With one machine, that
        is also a table of points, and `parse_shop` asks.
    """
    rows = (words for _, words in _rows(text))
    head, jobs = next(rows, []), list(itertools.islice(rows, 3))
    if len(head) != 2 or not all(map(_WHOLE.fullmatch, head)) or not jobs:
        return False
    count, width = map(int, head)
    if width == 1:
        jobs += itertools.islice(rows, min(count, MAX_JOBS))
        return len(jobs) == count and all(len(x) == 2 and x[0] == "0" and _WHOLE.fullmatch(x[1]) for x in jobs)
    return any(len(x) == 2 * width and all(map(_WHOLE.fullmatch, x[::2])) for x in jobs)


def parse_shop(text: str, name: str) -> Shop:
    r"""Reads a job shop.

    Args:
        text: a file's content, of which `is_shop` is true.
        name: what to call the shop.

    Returns:
        The shop.

    Raises:
        ValueError: if it is malformed or too large, or may as well be a table of points.

    Examples:
        >>> from ptrjax.formats.shops import parse_shop
        >>> parse_shop("2 2\n0 3  1 2\n1 4  0 1\n", "two jobs").durations.tolist()
        [[3, 2], [4, 1]]
    """
    rows = _rows(text)
    count, width = _numbers(*next(rows))
    _check_size(count, width)
    if width == 1:
        raise Question(
            "it can be read as points or as a job shop with one machine",
            "Give --layout points; on one machine, any order of the jobs is as good as another",
        )
    jobs: list[np.ndarray] = []
    for line, words in rows:
        if len(jobs) == count:
            raise ValueError(f"line {line} comes after the last of the job shop's {count} jobs")
        if len(words) != 2 * width:
            wanted = f"a job has a machine and a duration for each of the {width} machines, in pairs on one line"
            raise ValueError(f"line {line} has {len(words)} numbers and not {2 * width}: {wanted}")
        jobs.append(np.array(_numbers(line, words)).reshape(width, 2).T)
        if fault := _fault(*jobs[-1]):
            raise ValueError(f"the job on line {line} {fault}")
    if len(jobs) < count:
        raise ValueError(f"the job shop has {len(jobs)} jobs, but its first line says {count}")
    return Shop(name, *np.stack(jobs, 1))


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that is neither blank nor a comment."""
    for number, line in enumerate(lines_of(text), 1):
        if (words := line.split(maxsplit=MAX_OPERATIONS)) and not words[0].startswith("#"):
            yield number, words


def _numbers(line: int, words: list[str]) -> list[int]:
    if wrong := next((word for word in words if not _WHOLE.fullmatch(word)), None):
        raise ValueError(f"line {line} has {wrong[:40]!r}, but a job shop has only whole numbers from 0")
    return list(map(int, words))


def _check_size(jobs: int, machines: int) -> None:
    if not (0 < jobs <= MAX_JOBS and 0 < machines <= MAX_MACHINES and jobs * machines <= MAX_OPERATIONS):
        raise ValueError(
            f"a job shop may have 1 to {MAX_JOBS} jobs, 1 to {MAX_MACHINES} machines and {MAX_OPERATIONS:,} "
            f"operations, not {jobs:,} jobs on {machines:,} machines"
        )


def _fault(machines: np.ndarray, durations: np.ndarray) -> str | None:
    """What is wrong with one job."""
    if machines.dtype.kind not in "iuf" or durations.dtype.kind not in "iuf":
        return "has machines or durations that are not numbers"
    if len(missing := np.setdiff1d(np.arange(len(machines)), machines)):
        return f"does not visit machine {missing[0]}. A job visits each of the machines 0 to {len(machines) - 1} once"
    if not (fits := (durations >= 0) & (durations <= MAX_DURATION) & (durations == durations.round())).all():
        return f"has the duration {durations[~fits][0]}, which is no whole number from 0 to {MAX_DURATION:,}"
    return None
