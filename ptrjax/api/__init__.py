"""Thin compositions of the layers below, for scripts, notebooks and the command line."""

from ptrjax.api.runs import load, pretrained, train
from ptrjax.api.selftest import check
from ptrjax.api.solving import solve

__all__ = ["check", "load", "pretrained", "solve", "train"]
