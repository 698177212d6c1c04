"""Files <-> arrays."""

from ptrjax.formats.problem import Problem
from ptrjax.formats.reference import read_reference_costs
from ptrjax.formats.text import printable
from ptrjax.formats.tsplib import format_tour, read_tsplib

__all__ = ["Problem", "format_tour", "printable", "read_reference_costs", "read_tsplib"]
