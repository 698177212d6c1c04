"""Thin compositions of the layers below, for scripts, notebooks and the command line."""

from ptrjax.api.runs import load, pretrained, train
from ptrjax.api.selftest import check
from ptrjax.api.solving import solve
from ptrjax.api.summarizing import score_predictions, summarize

__all__ = ["check", "load", "pretrained", "score_predictions", "solve", "summarize", "train"]
