"""Thin compositions of the layers below, for scripts, notebooks and the command line."""

from ptrjax.api.runs import load, pretrained
from ptrjax.api.selftest import check
from ptrjax.api.solving import solve
from ptrjax.api.summarizing import summarize
from ptrjax.api.training import train
from ptrjax.corpus.predictions import score_predictions

__all__ = ["check", "load", "pretrained", "score_predictions", "solve", "summarize", "train"]
