"""A real day: the `vrp` network proposes, and PyVRP polishes. `solver.planning` does the work."""

import importlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptrjax.formats.problem import Problem
from ptrjax.nets import Policy
from ptrjax.solver.local_search.annealing import Effort, Map
from ptrjax.solver.planning import proposing, repairing
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.lanes import slowness, usual_rounds
from ptrjax.solver.planning.model import DayModel, Plan
from ptrjax.solver.planning.parts import Router
from ptrjax.solver.planning.reasons import check_servable
from ptrjax.solver.solution import Solution
from ptrjax.solver.variants.base import Variant
from ptrjax.solver.views import Model
from ptrjax.tasks import Task
from ptrjax.tasks.vrp import VRP

_POLISH = "ptrjax.solver.planning.polishing"  # HiGHS is slow to import, so that is done while the network runs
_RESCUE_SHARE = 0.8  # of a time budget, at most, goes to finding any plan that holds


class Draft(NamedTuple):
    """A plan with every stop in it, and other plans that the polish may also start from. The least is the best."""

    is_broken: bool
    cost: int
    plan: Plan
    others: Sequence[Plan] = ()


class Days(Variant[Problem, Draft]):
    """A proposal is the network's best plan and then its others. Each may lack stops."""

    task, can_fail = "vrp", True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.model = DayModel(Facts(problem))

    @classmethod
    def check(cls, problem: Problem) -> None:
        check_servable(Facts(problem))

    @classmethod
    def check_model(cls, problem: Problem, net: Policy, task: Task) -> None:
        super().check_model(problem, net, task)
        if type(task) is not VRP:
            raise ValueError("solve adds rules to vrp itself, so it needs a model of that task")

    @classmethod
    def uses_seed(cls, net: Policy) -> bool:
        return True

    @classmethod
    def propose(
        cls, model: Model, problems: Sequence[Problem], deadline: float | None, seed: int, alone: bool
    ) -> list[list[list[Plan]]]:
        def plans(problem: Problem) -> list[Plan]:
            router = Router(model.net, model.params, cls(problem).model)
            found = proposing.first_plans(router, deadline)
            return [proposing.routed_again(router, found[0], deadline, seed)] if alone else found

        return [[plans(problem)] for problem in problems]

    @classmethod
    def load_polish(cls) -> None:
        importlib.import_module(_POLISH)

    def candidates(self, proposals: Sequence[list[Plan]]) -> list[Draft]:
        model = self.model
        whole = [(repairing.completed(model, plan), others) for plan, *others in proposals]
        return [Draft(not x.is_feasible(), model.cost(x), model.plan(x), others) for x, others in whole]

    def cost(self, draft: Draft) -> Draft:
        return draft

    def polish(self, starts: Sequence[Draft], effort: Effort, run: Map = map) -> Draft:
        from ptrjax.solver.planning.polishing import polish

        model, plan = self.model, starts[0].plan
        if not plan:
            return starts[0]
        effort = effort._replace(rounds=round(usual_rounds(len(self.problem)) / slowness(model, model.solution(plan))))
        if starts[0].is_broken:
            rescue = next(effort._replace(report=None).stages([_RESCUE_SHARE]))
            plan = repairing.rescued(model, model.solution(plan), rescue, len(starts), run)
            if not (whole := repairing.completed(model, plan)).is_feasible():
                remedy = "More vehicles or longer hours may help, or a longer search with --seconds"
                raise repairing.left_out(
                    model, plan, "no plan was found that serves every stop. The best leaves out {}", remedy
                )
            plan = model.plan(whole)
        best = polish(model, [plan, *starts[0].others], effort, len(starts), run)
        return Draft(False, model.cost(best), model.plan(best))

    def solution(self, answer: Draft, proposed: Draft) -> Solution:
        if answer.is_broken:
            plan = repairing.holding_part(self.model, self.model.solution(answer.plan))
            remedy = "Without --no-polish, the search may find room"
            raise repairing.left_out(self.model, plan, "the network's plan leaves out {}", remedy)
        if proposed.is_broken:
            return self._solution(answer.plan)
        first = self._solution(proposed.plan)
        # Rounded lengths may rank two plans of all but equal cost the wrong way round.
        best = min(self._solution(answer.plan), first, key=lambda solution: solution.cost)
        return Solution(self.problem, best.paths, first.paths, best.vehicles, first.cost)

    def _solution(self, plan: Plan) -> Solution:
        paths = [np.array(trip.rows) for trip in plan]
        return Solution(self.problem, paths, vehicles=[trip.vehicle for trip in plan])
