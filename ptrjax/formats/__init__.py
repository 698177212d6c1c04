"""Readers of users' files: routing problems, labelled examples and reference costs. They do not import JAX."""

from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.examples import read_examples
from ptrjax.formats.problem import Problem
from ptrjax.formats.reference import read_reference_costs
from ptrjax.formats.routing import read_problem
from ptrjax.formats.shops import Shop
from ptrjax.formats.text import printable

__all__ = ["Day", "Problem", "Shop", "Vehicle", "printable", "read_examples", "read_problem", "read_reference_costs"]
