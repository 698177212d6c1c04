"""Thin compositions of the layers below, for scripts, notebooks and the command line."""

from ptrjax.api.runs import load, train
from ptrjax.api.selftest import check
from ptrjax.api.solving import Solution, solve

__all__ = ["Solution", "check", "load", "solve", "train"]
