"""Polishing routes by a small population, whose members pass routes to each other. After Nagata and Kobayashi's (2010)
selective route exchange.

One long annealing of a small problem soon settles which customers share vehicles. Several short ones settle it in
different ways, each of which is best somewhere.
"""

import functools
from collections.abc import Sequence

import numpy as np

from ptrjax.solver.local_search.annealing import Cooling, Effort, Map
from ptrjax.solver.local_search.routes import ROUNDS_PER_SECOND, cooling_for, improve, total_cost
from ptrjax.solver.local_search.strings import Fleet

_POPULATION = 8
_FOUNDING_SHARE = 0.3  # of the effort
_ROUNDS_PER_CHILD, _FEWEST_GENERATIONS, _MOST_GENERATIONS = 50, 8, 70  # the rounds are for each node
_LEAST_ROUNDS_PER_CHILD = 5000  # or its set-up would take longer than its search
_CHILD_WARMTH = 0.25  # of a founder's first temperature


def breed(fleet: Fleet, starts: Sequence[list[np.ndarray]], effort: Effort, run: Map = map) -> list[np.ndarray]:
    """Each start gives a lane, which anneals one child in each generation."""
    lanes, rounds = len(starts), effort.expected_rounds(ROUNDS_PER_SECOND)
    per_child = max(_ROUNDS_PER_CHILD * len(fleet.demands), _LEAST_ROUNDS_PER_CHILD)
    generations = min(int((1 - _FOUNDING_SHARE) * rounds / per_child), _MOST_GENERATIONS)
    cost = functools.partial(total_cost, fleet)
    if generations < _FEWEST_GENERATIONS:
        return min(run(functools.partial(improve, fleet), starts, effort.lanes(lanes)), key=cost)
    foundings, random = -(-_POPULATION // lanes), np.random.default_rng(effort.seed)
    shares = [_FOUNDING_SHARE / foundings] * foundings + [(1 - _FOUNDING_SHARE) / generations] * generations
    hottest, coldest = cooling_for(fleet, starts[0], np.inf)
    population: list[tuple[float, list[np.ndarray]]] = []
    for stage, share in enumerate(effort.stages(shares)):
        is_founding = stage < foundings
        if not is_founding:
            pairs = [random.choice(len(population), 2, replace=False) for _ in range(lanes)]
            starts = [_child(fleet, population[a][1], population[b][1], random) for a, b in pairs]
        cooling = Cooling(hottest * (1 if is_founding else _CHILD_WARMTH), 1.5 * coldest)
        for lane, routes in enumerate(
            run(functools.partial(improve, fleet, cooling=cooling), starts, share.lanes(lanes))
        ):
            total = cost(routes)
            if is_founding:
                population.append((total, routes))
            # A child competes only with the parent that it is most like, or one family would soon be all that is left.
            elif total < population[rival := pairs[lane][1]][0] and all(total != x for x, _ in population):
                population[rival] = total, routes
    return min(population, key=lambda member: member[0])[1]


def _child(
    fleet: Fleet, donor: list[np.ndarray], other: list[np.ndarray], random: np.random.Generator
) -> list[np.ndarray]:
    """The donor's routes around a random customer, and what is left of the other's without their customers."""
    rows = np.arange(len(fleet.demands))
    away = fleet.costs.between(random.choice(rows[1:]), rows)
    given = sorted(donor, key=lambda route: away[route].mean())[: random.integers(max(2, len(donor) // 2)) + 1]
    is_left = ~np.isin(rows, np.concatenate(given))
    return given + [rest for route in other if len(rest := route[is_left[route]])]
