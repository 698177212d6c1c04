"""Polishing many routes on several cores, each of which takes those of a region."""

import functools
from collections.abc import Sequence

import numpy as np

from ptrjax.solver.local_search.annealing import Cooling, Effort, Map
from ptrjax.solver.local_search.routes import ROUNDS_PER_SECOND, cooling_for, improve
from ptrjax.solver.local_search.strings import Fleet

_MOST_STAGES = 40


def improve_by_regions(
    fleet: Fleet, routes: Sequence[np.ndarray], effort: Effort, lanes: int, run: Map = map
) -> list[np.ndarray]:
    """Each lane anneals a region's routes. The regions are drawn anew many times as they cool."""
    rounds, random = effort.expected_rounds(ROUNDS_PER_SECOND), np.random.default_rng(effort.seed)
    cooling = cooling_for(fleet, routes, lanes * rounds)
    count = int(np.clip(rounds / (20 * len(fleet.demands)), 1, _MOST_STAGES))  # a stage must repay its set-up
    for stage, share in enumerate(effort.stages([1 / count] * count)):
        regions = _regions(fleet, routes, lanes, random)
        span = Cooling(cooling.at(stage / count), cooling.at((stage + 1) / count))
        found = run(functools.partial(improve, fleet, cooling=span), regions, share.lanes(len(regions)))
        routes = [route for region in found for route in region]
    return list(routes)


def _regions(
    fleet: Fleet, routes: Sequence[np.ndarray], count: int, random: np.random.Generator
) -> list[list[np.ndarray]]:
    """Sets of routes with about equally many customers, in bands from one random customer to another."""
    customers, lengths = np.concatenate(routes), np.array([len(route) for route in routes])
    a, b = random.choice(customers, 2)
    leaning = fleet.costs.between(a, customers) - fleet.costs.between(b, customers)
    order = (np.add.reduceat(leaning, lengths.cumsum() - lengths) / lengths).argsort(kind="stable")
    bands = (lengths[order].cumsum() - lengths[order] / 2) * count // len(customers)
    return [[routes[index] for index in order[bands == band]] for band in np.unique(bands)]
