"""Users' problems: the network proposes, local search polishes, and an independent check has the last word."""

from ptrjax.solver.pipeline import propose, search
from ptrjax.solver.planning.reasons import NoPlan
from ptrjax.solver.solution import Solution
from ptrjax.solver.variants import variant_of

__all__ = ["NoPlan", "Solution", "propose", "search", "variant_of"]
