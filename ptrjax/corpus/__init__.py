"""Corpora of source code and its summaries: reading them, splitting them, encoding them as word ids, and scores."""

from ptrjax.corpus.bleu import bleu_scores, smoothed_bleus
from ptrjax.corpus.java import read_java
from ptrjax.corpus.lines import format_predictions, read_summaries
from ptrjax.corpus.metrics import summary_scores
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.sources import read_pairs
from ptrjax.corpus.splits import Corpus, load_corpus
from ptrjax.corpus.vocabulary import Limits, Vocabulary

__all__ = [
    "Corpus",
    "Limits",
    "Pair",
    "Vocabulary",
    "bleu_scores",
    "format_predictions",
    "load_corpus",
    "read_java",
    "read_pairs",
    "read_summaries",
    "smoothed_bleus",
    "summary_scores",
]
