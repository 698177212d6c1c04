"""Users' routing problems: the network proposes, local search polishes, and an independent check has the last word."""

from ptrjax.solver.pipeline import search
from ptrjax.solver.proposals import propose
from ptrjax.solver.solution import Solution

__all__ = ["Solution", "propose", "search"]
