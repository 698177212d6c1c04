"""One annealing search, whose moves are PyVRP's perturbation and local search."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyvrp
from pyvrp import search

from ptrjax.solver.local_search.annealing import Cooling, Effort
from ptrjax.solver.planning.model import DayModel

_MOST_REMOVED = 25
_USUAL_ROUTE = 200  # stops
_ROUNDS_PER_PRICE = 20
_FEASIBLE_SHARE, _PRICE_STEP = 0.5, 1.6
_LARGEST_PENALTY = 2.0**59  # for each kind of violation, so that their sum fits PyVRP's integers

Note = Callable[[pyvrp.Solution, float], bool | None]  # is given each new plan and its cost; true ends the search


def local_search(
    data: pyvrp.ProblemData, neighbours: Any, seed: int, operators: Sequence[Any] = search.OPERATORS
) -> search.LocalSearch:
    perturbation = search.PerturbationManager(search.PerturbationParams(1, _MOST_REMOVED))
    improve = search.LocalSearch(data, pyvrp.RandomNumberGenerator(seed % 2**32), neighbours, perturbation)
    for operator in operators:
        if operator.supports(data):
            improve.add_operator(operator(data))
    return improve


def evaluator(prices: np.ndarray) -> pyvrp.CostEvaluator:
    """`prices` are those of a unit of any excess load, of lateness, and of excess length."""
    *load, lateness, length = prices.tolist()
    return pyvrp.CostEvaluator(load, lateness, length)


def highest_prices(data: pyvrp.ProblemData) -> np.ndarray:
    """The prices at which even the worst plan's penalties cannot overflow."""
    clients, shipments = data.clients(), data.shipments()
    stops: list[Any] = [*clients, *(end for pair in shipments for end in (pair.pickup, pair.delivery))]
    loads = [sum(map(sum, [*(x.delivery + x.pickup for x in clients), *(x.amount for x in shipments)]))]
    longest_arc, longest_time = (int(np.max(x)) for x in (data.distance_matrix(0), data.duration_matrix(0)))
    latest = max(x.tw_early for x in (*stops, *data.vehicle_types()))
    lateness = sum(2 * latest + x.service_duration for x in stops) + 2 * len(stops) * longest_time
    worst = [*loads[: data.num_load_dimensions], lateness, 2 * len(stops) * longest_arc]
    return _LARGEST_PENALTY / (1 + np.array(worst, float))


def mean_leg(model: DayModel, plan: pyvrp.Solution) -> float:
    """The unit of temperatures. Routes that take a forbidden arc do not count."""
    routes = [route for route in plan.routes() if route.distance() < model.forbidden]
    return sum(x.distance() for x in routes) / max(sum(len(x) - 1 for x in routes), 1) or model.longest_road / 10


def slowness(model: DayModel, plan: pyvrp.Solution) -> float:
    """How much longer a round takes than usual. Moves are slow in a very long route, and those of pairs most of all."""
    longest = max(map(len, plan.routes()), default=0)
    return max(1, longest * (1 + 20 * len(model.facts.pairs) / len(model.distances)) / _USUAL_ROUTE)


def usual_rounds(size: int) -> int:
    """The rounds of each lane, without a deadline."""
    return round(min(max(3 * size**2, 300), 800 * math.sqrt(size)))


def first_prices(data: pyvrp.ProblemData, plan: pyvrp.Solution, worth: float) -> np.ndarray:
    """The prices at which a stop's share of load, time or length in this plan costs `worth`."""
    stops = max(plan.num_clients() + 2 * plan.num_shipments(), 1)
    loads = [*(x.delivery + x.pickup for x in data.clients()), *(x.amount for x in data.shipments())]
    load = [sum(map(sum, loads)) / len(loads)] * data.num_load_dimensions
    time_taken = sum(x.travel_duration() + x.service_duration() for x in plan.routes()) / stops
    return worth / np.maximum([*load, time_taken, plan.distance() / stops], 1)


class Lane:
    """It may pass through plans that break a limit, at prices that it adapts so that about half of them hold.

    Attributes:
        best: the cheapest plan that it has seen hold, if any.
    """

    def __init__(self, data: pyvrp.ProblemData, neighbours: Any, prices: np.ndarray, seed: int) -> None:
        self._improve, self._random = local_search(data, neighbours, seed), random.Random(seed)
        self._highest = highest_prices(data)
        self._lowest = np.minimum(prices, self._highest) / 100
        self._prices, self._broken = np.minimum(prices, self._highest), list[tuple[int, ...]]()
        self._judge = evaluator(self._prices)
        self.best: pyvrp.Solution | None = None
        self.best_cost = math.inf

    def run(self, start: pyvrp.Solution, effort: Effort, cooling: Cooling, note: Note | None = None) -> None:
        """Anneals from a plan, which may lack stops."""
        current, cost = start, math.inf
        self._offer(start)
        for spent in _rounds(effort):
            plan = self._improve(current, self._judge, exhaustive=cost == math.inf)
            new_cost = self._judge.penalised_cost(plan)
            if new_cost < self.best_cost:
                self._offer(plan)
            if note and new_cost != cost and note(plan, new_cost):
                return
            if new_cost < cost - cooling.at(spent) * math.log(1 - self._random.random()):
                current, cost = plan, new_cost
            self._broken.append((*plan.excess_load(), plan.time_warp(), plan.excess_distance()))
            if len(self._broken) == _ROUNDS_PER_PRICE:
                self._adapt_prices()
                cost = self._judge.penalised_cost(current)

    def _offer(self, plan: pyvrp.Solution) -> None:
        if plan.is_feasible() and (cost := self._judge.cost(plan)) < self.best_cost:
            self.best, self.best_cost = plan, cost

    def _adapt_prices(self) -> None:
        held = np.equal(self._broken, 0).mean(0)
        step = _PRICE_STEP ** (_FEASIBLE_SHARE - held) * np.where(held, 1, 2)
        self._prices, self._broken = np.clip(self._prices * step, self._lowest, self._highest), []
        self._judge = evaluator(self._prices)


def _rounds(effort: Effort) -> Iterator[float]:
    """The share of the effort that is spent, before each round. There is at least one."""
    started, spent, count = time.monotonic(), 0.0, 0
    while spent < 1 and not effort.is_cancelled():
        yield spent
        count, before = count + 1, spent
        if effort.deadline is None:
            spent = count / max(effort.rounds, 1)
        else:
            spent = min(1, (time.monotonic() - started) / max(effort.deadline - started, 1e-9))
        if effort.report:
            effort.report(spent - before)
