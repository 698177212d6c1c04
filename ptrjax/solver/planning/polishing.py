"""Improving a plan that holds. Lanes anneal side by side, and the routes that they see are recombined.

A search seldom changes the number of routes or their rough layout. So the lanes first make many short runs, from each
of the network's plans in turn, and then go on from the best that can be put together from those.
"""

import itertools
import time
from collections.abc import Sequence

import numpy as np
import pyvrp

from ptrjax.solver.local_search.annealing import Cooling, Effort, Map
from ptrjax.solver.planning.lanes import Lane, first_prices, mean_leg, slowness
from ptrjax.solver.planning.model import DayModel, Plan
from ptrjax.solver.planning.recombining import Pool, recombine

_EXPLORING_SHARE = 0.6
_SHORT_RUN, _SHORTEST_RUN = 0.025, 60  # rounds, for each pair of stops and in all
_STAGES = 3  # after the short runs
_HOTTEST, _COLDEST = 0.8, 0.2  # in mean legs
_NEAR = 6.0  # mean legs. The routes of a plan are pooled if it is within this of its run's cheapest.
_ROUNDS_PER_CHOICE, _WIDTHS = 8, (300, 800)  # a longer search recombines more routes
_RECOMBINING_SHARE = 0.12  # of a time budget, at most, each time. Half of that is kept back for the last.
_ROUND_SECONDS = 3e-4  # on a small day. It only shapes a timed search.
_AMPLE = 100  # rounds for each stop. With fewer, a lane would not get back what heat undoes, so it runs colder.


def polish(model: DayModel, plans: Sequence[Plan], effort: Effort, count: int, run: Map) -> pyvrp.Solution:
    """The best plan that `count` lanes find. The first of the plans holds; the others may lack stops."""
    starts, size, deadline = list(map(model.solution, plans)), len(model.distances), effort.deadline
    best, leg = starts[0], mean_leg(model, starts[0])
    prices = first_prices(model.data, best, 3 * leg)
    lanes = [Lane(model.data, model.neighbours, prices, each.seed) for each in effort.lanes(count)]
    pools = [Pool(model, _NEAR * leg) for _ in lanes]
    allowance = 0 if deadline is None else _RECOMBINING_SHARE * (deadline - time.monotonic())
    effort = effort._replace(deadline=deadline and deadline - allowance / 2)
    rounds = effort.expected_rounds(per_second=1 / (_ROUND_SECONDS * (1 + size / 600) * slowness(model, best)))
    num_runs = int(_EXPLORING_SHARE * rounds / max(_SHORT_RUN * size**2, _SHORTEST_RUN))
    width = int(np.clip(rounds / _ROUNDS_PER_CHOICE, *_WIDTHS))
    heat = leg * min(1, (rounds + 1) / size / _AMPLE) ** (0.5 * (not num_runs))
    cooling = Cooling(_HOTTEST * heat, _COLDEST * heat)

    def anneal(index: int, firsts: Sequence[pyvrp.Solution], part: Effort) -> None:
        for first, piece in zip(firsts, part.stages([1 / len(firsts)] * len(firsts)), strict=False):
            pools[index].begin_run()
            lanes[index].run(first, piece, cooling, pools[index].add)

    exploring = _EXPLORING_SHARE * bool(num_runs)
    shares = [exploring] * bool(num_runs) + [(1 - exploring) / _STAGES] * _STAGES
    turns = itertools.cycle(starts)
    firsts = list(zip(*(list(itertools.islice(turns, count)) for _ in range(num_runs)), strict=True))
    recombined = None
    for number, stage in enumerate(effort.stages(shares), start=1):
        list(run(anneal, range(count), firsts or [(best,)] * count, stage.lanes(count)))
        best, firsts = min([best, *(lane.best for lane in lanes if lane.best)], key=model.cost), []
        if effort.is_cancelled() or (best is recombined and number < len(shares)):
            continue
        if plan := recombine(model, pools, best, width, deadline and min(deadline, time.monotonic() + allowance)):
            best = min(best, model.solution(plan), key=model.cost)
        recombined = best
    return best
