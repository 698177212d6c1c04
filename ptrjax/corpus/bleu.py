"""BLEU in three variants, on a scale of 0 to 100."""

import collections
import math
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from ptrjax.corpus.words import without_markers

VARIANTS = {
    "bleu": "Funcom's: unsmoothed corpus BLEU-4 after dropping every token with '<', <UNK> included",
    "bleu_standard": "unsmoothed corpus BLEU-4 up to </s>, with <UNK> as an error",
    "bleu_smoothed": "CodeXGLUE's: the mean of each method's smoothed BLEU-4, up to </s>, with <UNK> as an error",
}
_ORDERS = (1, 2, 3, 4)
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
    from sacrebleu.metrics import BLEU  # slow to import

    predicted, wanted = zip(*plain_pairs(predictions, references), strict=True)
    standard = BLEU(tokenize="none", smooth_method="none", force=True).corpus_score(predicted, [wanted])
    return funcom_scores(funcom_counts(predictions, references).sum(0)) | {"bleu_standard": standard.score}


def funcom_counts(predictions: Sequence[str], references: Sequence[str]) -> Int[np.ndarray, "methods 10"]:
    """For each method: the two lengths, then the matches of each order, then the n-grams of each order."""
    _check_texts(predictions, references)
    rows = []
    for texts in zip(predictions, references, strict=True):
        predicted, wanted = ([word for word in text.split() if "<" not in word] for text in texts)
        # Funcom's figure is NLTK's, in which a prediction that is too short for an n-gram still counts as one miss.
        guesses = [max(1, len(predicted) - order + 1) for order in _ORDERS]
        rows.append([len(predicted), len(wanted), *(_matches(predicted, wanted, x) for x in _ORDERS), *guesses])
    return np.array(rows)


def funcom_scores(sums: np.ndarray) -> dict[str, float]:
    """`bleu` and its single orders, from the sum of some rows of `funcom_counts`."""
    length, wanted = sums[:2].tolist()
    brevity = math.exp(min(0, 1 - wanted / length)) if length else 0.0
    precisions = np.divide(*np.split(sums[2:], 2)).tolist()
    orders = {f"bleu_{order}": 100 * brevity * x for order, x in zip(_ORDERS, precisions, strict=True)}
    return {"bleu": 100 * brevity * math.prod(precisions) ** (1 / len(_ORDERS)), **orders}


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
    for order in _ORDERS if predicted else ():  # the evaluator lets an empty prediction keep its brevity penalty
        added = int(order > 1)
        product *= (_matches(predicted, wanted, order) + added) / (max(0, len(predicted) - order + 1) + added)
    return 100 * product ** (1 / len(_ORDERS)) * math.exp(min(0, 1 - (len(wanted) + 1) / (len(predicted) + 1)))


def _matches(predicted: list[str], wanted: list[str], order: int) -> int:
    """How many of the predicted n-grams are in the reference, which matches each of its own only once."""
    ours, theirs = (collections.Counter(zip(*(x[i:] for i in range(order)), strict=False)) for x in (predicted, wanted))
    return (ours & theirs).total()


def _check_texts(predictions: Sequence[str], references: Sequence[str]) -> None:
    if isinstance(predictions, str) or not len(predictions) or len(predictions) != len(references):
        raise ValueError("predictions and references must be lists of texts, equally long and not empty")
