"""The metrics by which summaries are compared, each a function of sums, so that methods can be grouped or resampled."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from ptrjax.corpus.bleu import bleu_scores, funcom_counts, funcom_scores, plain_pairs, smoothed_bleus, tokens

Texts = Sequence[str]


class Metric(NamedTuple):
    """A score from 0 to 100."""

    statistics: Callable[[Texts, Texts], np.ndarray]  # a row for each prediction and its reference
    of_sums: Callable[[np.ndarray], float]  # the score of any methods, from the sum of their rows


def summary_scores(predictions: Texts, references: Texts) -> dict[str, float]:
    """Computes every metric of predicted summaries, on a scale of 0 to 100. docs/scores.md defines them.

    Args:
        predictions: the predicted summaries, each as words between spaces. They may include markers such as `<s>`.
        references: the correct summary for each prediction, in the same form.

    Returns:
        The scores of `bleu_scores`; `bleu_smoothed`, which is CodeXGLUE's; `rouge_l`; and `chrf`.

    Examples:
        >>> from ptrjax.corpus import summary_scores
        >>> scores = summary_scores(["returns the number of rows"], ["returns the number of columns"])
        >>> round(scores["bleu_smoothed"]), round(scores["rouge_l"])
        (75, 80)
    """
    scores = {name: x.of_sums(x.statistics(predictions, references).sum(0)) for name, x in METRICS.items()}
    return bleu_scores(predictions, references) | scores


def rouge_ls(predictions: Texts, references: Texts) -> Float[np.ndarray, " methods"]:
    """Returns each method's ROUGE-L: the F1 of the longest common subsequence of its tokens."""
    from rapidfuzz.distance import LCSseq  # here, so that training runs without it

    pairs = [(tokens(predicted), tokens(wanted)) for predicted, wanted in plain_pairs(predictions, references)]
    return np.array([200 * LCSseq.similarity(a, b) / max(1, len(a) + len(b)) for a, b in pairs])


def _mean_of(scores: Callable[[Texts, Texts], np.ndarray]) -> Metric:
    def with_count(predictions: Texts, references: Texts) -> np.ndarray:
        return np.stack([scores(predictions, references), np.ones(len(references))], axis=1)

    return Metric(with_count, lambda sums: float(sums[0] / sums[1]))


@functools.cache
def _chrf() -> Any:
    from sacrebleu.metrics import CHRF  # slow to import

    return CHRF()


def _chrf_counts(predictions: Texts, references: Texts) -> np.ndarray:
    """The two halves of `corpus_score` have no public names. sacreBLEU's own bootstrap calls them like this."""
    predicted, wanted = zip(*plain_pairs(predictions, references), strict=True)
    return np.array(_chrf()._extract_corpus_statistics(predicted, [wanted]))


METRICS = {
    "bleu_smoothed": _mean_of(smoothed_bleus),
    "bleu": Metric(funcom_counts, lambda sums: funcom_scores(sums)["bleu"]),
    "rouge_l": _mean_of(rouge_ls),
    "chrf": Metric(_chrf_counts, lambda sums: _chrf()._compute_score_from_stats(sums.tolist()).score),
}
