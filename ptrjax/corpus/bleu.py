"""Corpus BLEU in two variants, on a scale of 0 to 100."""

import math
from collections.abc import Sequence
from typing import Any

from ptrjax.corpus.words import without_markers

VARIANTS = {
    "bleu": "Funcom's: unsmoothed corpus BLEU-4 after dropping every token with '<', <UNK> included",
    "bleu_standard": "unsmoothed corpus BLEU-4 up to </s>, with <UNK> as an error",
}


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
    if isinstance(predictions, str) or not len(predictions) or len(predictions) != len(references):
        raise ValueError("predictions and references must be lists of texts, equally long and not empty")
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


def _corpus_bleu(predictions: Sequence[str], references: Sequence[str]) -> Any:
    from sacrebleu.metrics import BLEU  # slow to import

    return BLEU(tokenize="none", smooth_method="none", force=True).corpus_score(predictions, [references])
