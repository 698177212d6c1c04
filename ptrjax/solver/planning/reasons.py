"""Why stops cannot be served: what each asks of a vehicle on a route of its own, and proofs from that."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ptrjax.formats.day import Vehicle
from ptrjax.formats.digits import Scale
from ptrjax.formats.problem import Problem
from ptrjax.solver.planning.facts import Facts, Job
from ptrjax.solver.planning.units import shortest_ways

_ROUNDING = 1 + 1e-12
_MOST_REASONS, _MOST_NAMES = 4, 12  # in one message
_MOST_PAIRS = 30  # whose shortest ways are sought; it bounds the time of a refusal
# In the order of `_needs`. A stop gets the reason of the vehicle that comes furthest down this list.
_OBSTACLES = (
    "no vehicle can leave its depot while that is open",
    "no road leads there{back}",
    "its load is {need:.12g}, and the largest vehicle that can go there takes {limit:.12g}",
    "it closes at {limit}, and the earliest arrival is {need}",
    "its delivery closes at {limit}, and the earliest arrival is {need}",
    "a route there ends at {need} at the earliest, and must end by {limit}",
    "a route there takes at least {need}, and the longest shift is {limit}",
    "a route there is at least {need} long, and the limit is {limit}",
)
_SHIFT, _LENGTH = 6, 7
_OF_TIME = range(3, _LENGTH)
_LONG_DRIVE = 12 * 60  # minutes to one stop; beyond it, a wrong unit is likely


class NoPlan(ValueError):
    """No plan serves every stop, or none was found.

    Attributes:
        stops: the reason for each stop that is not served, by its number. The message may list only some.
    """

    def __init__(self, message: str, stops: Mapping[int, str] | None = None) -> None:
        super().__init__(message)
        self.stops = dict(stops or {})

    @classmethod
    def of(cls, problem: Problem, reasons: Mapping[Job, str], verdict: str, remedy: str = "") -> "NoPlan":
        """Lists the `reasons` of a `problem`'s jobs between a `verdict`, which counts them, and a `remedy`."""
        alike: dict[str, list[str]] = {}
        for job, reason in reasons.items():
            alike.setdefault(reason, []).append(" to ".join(map(problem.describe, job)))
        parts = [f"{_listed(names)}: {reason}" for reason, names in list(alike.items())[:_MOST_REASONS]]
        if others := [name for names in list(alike.values())[_MOST_REASONS:] for name in names]:
            parts.append(f"also {_listed(others)}")
        stops = {int(problem.node_ids[row]): reason for job, reason in reasons.items() for row in job}
        count = f"{len(stops):,} stop{'s' * (len(stops) > 1)}"
        return cls(f"{problem.name}: {verdict.format(count)}: {'; '.join(parts)}{remedy and '. '}{remedy}", stops)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)


class _Ways(NamedTuple):
    """[J] each: the cost from a depot to each job, from its first stop to its last, and from there back."""

    out: np.ndarray
    inner: np.ndarray
    back: np.ndarray


def fits_alone(facts: Facts) -> np.ndarray:
    """[kinds, J]: whether a kind of vehicle can serve a job by driving straight there and back."""
    first, last = facts.firsts, facts.lasts

    def fits(vehicle: Vehicle) -> np.ndarray:
        depot = vehicle.depot
        ways = (_Ways(x[depot, first], x[first, last], x[last, depot]) for x in (facts.distances, facts.durations))
        need, limit = _needs(facts, vehicle, *ways)
        return (need <= limit).all(0)

    return np.array(list(map(fits, facts.fleet)))


def check_servable(facts: Facts) -> None:
    """Raises `NoPlan` if a quick proof shows that there is none."""
    if not facts.jobs:
        return
    if reasons := _proven(facts, np.flatnonzero(~fits_alone(facts).any(0))):
        raise NoPlan.of(facts.problem, reasons, "{} cannot be served", _unit_hint(facts, reasons))
    fleet = [(x, x.count or math.inf) for x in facts.fleet if facts.can_leave(x)]
    room = sum(count * vehicle.capacity for vehicle, count in fleet)
    for name, loads in ("deliveries", facts.deliveries), ("pickups", facts.pickups):
        if (total := math.fsum(loads)) > room * _ROUNDING:
            raise NoPlan(
                f"{facts.problem.name}: the fleet is too small to serve every stop. "
                f"The {name} add up to {total:.12g}, and all vehicles together take {room:.12g}"
            )
    hours = sum(count * shift for x, count in fleet if (shift := min(x.max_duration, x.latest - x.earliest)))
    if (total := math.fsum(facts.service)) > hours * _ROUNDING:
        raise NoPlan(
            f"{facts.problem.name}: the fleet is too small to serve every stop. Service alone takes "
            f"{_span(facts, total, hours)}, and all shifts together last {_span(facts, hours, total)}"
        )


def _proven(facts: Facts, suspects: np.ndarray) -> dict[Job, str]:
    """The suspects that no vehicle can serve even by the shortest ways, which may lead through other stops."""
    if not len(suspects):
        return {}
    first, last = facts.firsts, facts.lasts
    matrices, inner = (facts.distances, facts.durations), np.zeros((2, len(first)))
    for job in suspects[suspects >= len(facts.singles)][:_MOST_PAIRS]:
        inner[:, job] = [shortest_ways(costs, [first[job]])[last[job]] for costs in matrices]

    @functools.cache
    def ways(depot: int) -> list[_Ways]:
        return [
            _Ways(shortest_ways(costs, [depot])[first], between, shortest_ways(costs.T, [depot])[last])
            for costs, between in zip(map(facts.without_depots, matrices, [depot] * 2), inner, strict=True)
        ]

    needs, limits = np.stack([np.array(_needs(facts, x, *ways(x.depot)))[..., suspects] for x in facts.fleet], 1)
    broken = needs > limits  # [kinds, obstacles, suspects]
    reasons = {}
    for index in np.flatnonzero(broken.any(1).all(0)):
        stages = broken[..., index].argmax(1)
        stage = int(stages.max())
        rivals = np.flatnonzero(stages == stage)
        kind = rivals[(needs[rivals, stage, index] - limits[rivals, stage, index]).argmin()]
        need, limit = needs[kind, stage, index], limits[kind, stage, index] / _ROUNDING
        show = {_SHIFT: _span, _LENGTH: _length}.get(stage, _time if stage in _OF_TIME else None)
        shown = (show(facts, need, limit), show(facts, limit, need)) if show else (need, limit)
        back = "" if facts.is_open else " and back"
        reasons[facts.jobs[suspects[index]]] = _OBSTACLES[stage].format(need=shown[0], limit=shown[1], back=back)
    return reasons


def _needs(facts: Facts, vehicle: Vehicle, lengths: _Ways, times: _Ways) -> tuple[np.ndarray, np.ndarray]:
    """[obstacles, J] twice: what each job needs of the vehicle, and the most that is allowed."""
    first, last, length = facts.firsts, facts.lasts, np.sum(lengths, 0)
    out, inner, back = np.where(length < np.inf, times, 0)
    inner = inner + facts.service[first] * (first != last)
    back = back + facts.service[last]
    arrival = vehicle.earliest + out
    second_arrival = np.maximum(arrival, facts.opens[first]) + inner
    end = np.maximum(second_arrival, facts.opens[last]) + back
    last_start = np.minimum(facts.closes[first], facts.closes[last] - inner) - out
    shift = np.maximum(out + inner + back, end - np.minimum(last_start, facts.closes[vehicle.depot]))
    pairs = [
        (not facts.can_leave(vehicle), 0),
        (length == np.inf, 0),
        (facts.loads[first], vehicle.capacity),
        (arrival, facts.closes[first]),
        (second_arrival, facts.closes[last]),
        (end, vehicle.latest),
        (shift, vehicle.max_duration),
        (length, vehicle.max_distance),
    ]
    need, limit = (np.array(np.broadcast_arrays(*side, first)[:-1], float) for side in zip(*pairs, strict=True))
    return need, limit * _ROUNDING


def _time(facts: Facts, value: float, other: float) -> str:
    """A time with enough digits to tell it from the other."""
    assert facts.problem.day is not None
    if not facts.problem.day.clock:
        return _amount(value, other, facts.problem.day.time_unit)
    return Scale(digits=int(abs(value - other) < 1), is_clock=True).text(value)


def _span(facts: Facts, value: float, other: float) -> str:
    assert facts.problem.day is not None
    return _time(facts, value, other) + " h" * facts.problem.day.clock


def _length(facts: Facts, value: float, other: float) -> str:
    return _amount(value, other, facts.problem.unit)


def _amount(value: float, other: float, unit: str) -> str:
    """A number with three digits, or as many more as tell it from the other."""
    least = max(0, 2 - math.floor(math.log10(min(value, 1e3) or 1)))
    digits = next((n for n in range(least, 15) if round(value, n) != round(other, n)), 15)
    return f"{round(value, digits):.14g} {unit}".rstrip()


def _unit_hint(facts: Facts, reasons: Mapping[Job, str]) -> str:
    """Points to the matrix's unit if the drive to a stop is too long to be true."""
    assert facts.problem.day is not None
    drives = facts.durations[np.ix_([x.depot for x in facts.fleet], [job[0] for job in reasons])].min(0)
    is_long = ((drives > _LONG_DRIVE) & (drives < np.inf)).any()
    if not (is_long and facts.problem.matrix is not None and facts.problem.day.time_unit == "min"):
        return ""
    return "The drive alone takes over 12 hours, so check the matrix's unit; give it as in --matrix m=FILE"
