"""Polishing a job shop's schedule: tabu searches that start between two good schedules (path relinking).

A schedule is an order of the operations that keeps to each job's own. So is any weighted mean of two such orders'
ranks, and it keeps all that they agree on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptrjax.formats.shops import Shop
from ptrjax.solver.local_search import tabu
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.local_search.loops import generator

_WORK_PER_ROUND = 4000  # visits to operations
_ROUNDS_PER_SECOND = 100_000
_MOST_ROUNDS = 600_000
_PATIENCE = 5000  # moves without a new best, after which a search ends
_MOST_KEPT = 24
_WIDE, _NARROW = 0.1, 0.01  # how far an operation is shaken, as a share of the whole order
_CLOSE = 0.3  # two schedules are nearly the same if an operation's place on its machine differs by less, on average


class Found(NamedTuple):
    makespan: int
    order: np.ndarray


def usual_rounds(shop: Shop) -> int:
    """A few seconds' worth from 200 operations, and far less for a small shop."""
    return min(_MOST_ROUNDS, 100 + len(shop) ** 3 // 16)


def polish_order(shop: Shop, order: np.ndarray, effort: Effort) -> Found:
    """The best schedule that a search from `order` finds. It ends early if that meets the shop's lower bound."""
    # The moves need durations above 0. All that stand for 0 add up to less than one unit.
    scale = len(shop) + 1
    durations, bound = np.maximum(shop.durations * scale, 1), (shop.lower_bound + 1) * scale - 1
    moves = effort.expected_rounds(_ROUNDS_PER_SECOND) * _WORK_PER_ROUND / len(shop)
    size = int(np.clip((moves / _PATIENCE) ** 0.5 / 2, 2, _MOST_KEPT))
    kept: list[Found] = []
    random, starts = generator(effort.seed), _starts(shop, order, kept, size, np.random.default_rng(effort.seed))
    search = tabu.begin(shop.machines, durations, order, random)

    def found() -> Found:
        return Found(int(search.counts[tabu.BEST]) // scale, search.best.astype(np.int64))

    for _, rounds in effort.slices():
        work = max(rounds, 1) * _WORK_PER_ROUND
        while work > 0 and (work := tabu.advance(search, work, _PATIENCE, bound)) > 0:
            if search.counts[tabu.BEST] <= bound:
                return found()
            _keep(shop, kept, found(), size)
            search = tabu.begin(shop.machines, durations, next(starts), random)
    return min([*kept, found()], key=lambda x: x.makespan)


def _starts(
    shop: Shop, first: np.ndarray, kept: list[Found], size: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Shaken copies of the first order until `kept` is full, and then orders between two of those."""
    while True:
        if len(kept) < size:
            ranks, shaking = first.argsort() / len(shop), _WIDE
        else:
            a, b = (kept[i].order.argsort() / len(shop) for i in random.choice(size, 2, replace=False))
            ranks, shaking = a + random.uniform(0.3, 0.7) * (b - a), _NARROW
        ranks = ranks.reshape(shop.machines.shape) + shaking * random.normal(size=shop.machines.shape)
        yield np.sort(ranks).argsort(None, kind="stable")


def _keep(shop: Shop, kept: list[Found], new: Found, size: int) -> None:
    """Adds a schedule. Of two that are nearly the same only the better stays, and otherwise the worst one goes."""
    if len(kept) < size:
        kept.append(new)
        return
    places = [_places(shop, x.order) for x in (new, *kept)]
    distances = np.abs(np.array(places[1:]) - places[0]).mean(1)
    rival = distances.argmin() if distances.min() < _CLOSE else np.argmax([x.makespan for x in kept])
    if new.makespan <= kept[rival].makespan:
        kept[rival] = new


def _places(shop: Shop, order: np.ndarray) -> np.ndarray:
    """Where each operation stands on its machine, less a number that is the same in every schedule."""
    return order[shop.machines.ravel()[order].argsort(kind="stable")].argsort()
