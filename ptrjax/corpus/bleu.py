"""BLEU in three variants, on a scale of 0 to 100."""

import collections
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from ptrjax.corpus.words import without_markers

VARIANTS = {
    "bleu": "Funcom's: unsmoothed corpus BLEU-4 after dropping every token with '<', <UNK> included",
    "bleu_standard": "unsmoothed corpus BLEU-4 up to </s>, with <UNK> as an error",
    "bleu_smoothed": "CodeXGLUE's: the mean of each method's smoothed BLEU-4, up to </s>, with <UNK> as an error",
}
_ORDERS = 4
_TOKEN = re.compile(r"[^\W_]+|\S")  # what CodeXGLUE's two passes come to: each mark, even "_", is a token
_MISSED = "\ufffd"  # one token and one character, which stands for a predicted <UNK>


def bleu_scores(predictions: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Computes corpus BLEU, unsmoothed and on a scale of 0 to 100.

    Args:
        predictions: the predicted summaries, each as words between spaces. They may include markers such as `<s>`.
        references: the correct summary for each prediction, in the same form.

    Returns:
        `bleu`, which is BLEU-4 as the Funcom benchmark computes it, after dropping every token that contains "<";
        `bleu_1` to `bleu_4`, its single n-gram orders; and `bleu_standard`, which counts `<UNK>` as an error.

    Examples:
        >>> from ptrjax.corpus import bleu_scores
        >>> scores = bleu_scores(["returns the number of rows"], ["returns the number of columns"])
        >>> round(scores["bleu_1"]), round(scores["bleu"])
        (80, 67)
    """
    _check_texts(predictions, references)
    kept = [
        [" ".join(x for x in text.split() if "<" not in x) for text in texts] for texts in (predictions, references)
    ]
    funcom = _corpus_bleu(*kept)
    # Funcom's figure is NLTK's, in which a prediction that is too short for an n-gram still counts as one miss.
    lengths = [len(text.split()) for text in kept[0]]
    precisions = [hits / sum(max(1, length - order) for length in lengths) for order, hits in enumerate(funcom.counts)]
    cut = [without_markers(text.partition("</s>")[0]).replace("<UNK>", "<missed>") for text in predictions]
    return {
        "bleu": 100 * funcom.bp * math.prod(precisions) ** 0.25,
        **{f"bleu_{order}": 100 * funcom.bp * precision for order, precision in enumerate(precisions, start=1)},
        "bleu_standard": _corpus_bleu(cut, list(map(without_markers, references))).score,
    }


def smoothed_bleus(predictions: Sequence[str], references: Sequence[str]) -> Float[np.ndarray, " methods"]:
    """Computes each method's smoothed BLEU-4, as CodeXGLUE's code-to-text evaluator does. Their mean is its figure.

    It adds one to the matches and to the count of each order above the first, and to both lengths in the brevity
    penalty. Case is ignored, and each punctuation mark is a token.

    Args:
        predictions: the predicted summaries. Markers such as `<s>`, and whatever follows `</s>`, are dropped.
        references: the correct summary for each prediction.

    Returns:
        A score from 0 to 100 for each method.

    Examples:
        >>> from ptrjax.corpus import smoothed_bleus
        >>> smoothed_bleus(["returns the number of rows"], ["returns the number of columns"]).round(1).tolist()
        [75.2]
    """
    pairs = plain_pairs(predictions, references)
    return np.array([_smoothed_bleu(tokens(predicted), tokens(wanted)) for predicted, wanted in pairs])


def plain_pairs(predictions: Sequence[str], references: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs each prediction, up to `</s>`, with its reference. Both lose their markers, and `<UNK>` matches nothing."""
    _check_texts(predictions, references)
    return [
        (without_markers(predicted.partition("</s>")[0]).replace("<UNK>", _MISSED), without_markers(wanted))
        for predicted, wanted in zip(predictions, references, strict=True)
    ]


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def _smoothed_bleu(predicted: list[str], wanted: list[str]) -> float:
    product = 1.0
    for order in range(1, _ORDERS + 1):
        guesses, added = _ngrams(predicted, order), int(order > 1)
        if count := guesses.total() + added:  # the evaluator lets an empty prediction pass with its brevity penalty
            product *= ((guesses & _ngrams(wanted, order)).total() + added) / count
    return 100 * product ** (1 / _ORDERS) * math.exp(min(0, 1 - (len(wanted) + 1) / (len(predicted) + 1)))


def _ngrams(words: list[str], order: int) -> collections.Counter[tuple[str, ...]]:
    return collections.Counter(zip(*(words[start:] for start in range(order)), strict=False))


def _check_texts(predictions: Sequence[str], references: Sequence[str]) -> None:
    if isinstance(predictions, str) or not len(predictions) or len(predictions) != len(references):
        raise ValueError("predictions and references must be lists of texts, equally long and not empty")


def _corpus_bleu(predictions: Sequence[str], references: Sequence[str]) -> Any:
    from sacrebleu.metrics import BLEU  # slow to import

    return BLEU(tokenize="none", smooth_method="none", force=True).corpus_score(predictions, [references])
