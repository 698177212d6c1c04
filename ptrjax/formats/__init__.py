"""Files <-> arrays."""

from ptrjax.formats.answers import format_tour
from ptrjax.formats.problem import Problem
from ptrjax.formats.reference import read_reference_costs
from ptrjax.formats.routing import read_problem
from ptrjax.formats.text import printable
from ptrjax.formats.tsplib import read_tsplib

__all__ = ["Problem", "format_tour", "printable", "read_problem", "read_reference_costs", "read_tsplib"]
