"""Scoring a file of predicted summaries."""

import re
from collections.abc import Sequence

from ptrjax.corpus.matching import match_predictions
from ptrjax.corpus.scoring import Unseen, score_summaries
from ptrjax.corpus.words import first_sentence, words
from ptrjax.formats.text import PathLike

_MARKER = re.compile(r"(<s>|</s>|<NULL>|<UNK>)")


def score_predictions(
    predictions: PathLike, references: PathLike | None = None, split: str = "test", *, encoding: str | None = None
) -> dict[str, float]:
    r"""Scores a file of predicted summaries, beside the baselines that its references allow.

    Predictions and references are split into words by the same rules. As in the Funcom benchmark, methods without a
    prediction do not count. Nor do methods whose code is also in the corpus's training split.

    Args:
        predictions: a file with a summary on each line, after an id and a tab or else in the order of `references`;
            or NeuralCodeSum's JSON lines.
        references: a text file of the same form, such as `coms.test`, or any corpus. NeuralCodeSum's JSON has its own.
        split: "val" uses only the validation references. "test" uses the test ones, or all if no prediction is of one.
        encoding: the encoding of `references`, if it is not UTF-8.

    Returns:
        The scores of `corpus.summary_scores`; `instances`, the number of methods scored; and `left_out`, the number
        that were also in the training split, if there are any. If the references have code, there are also scores for
        each group of methods and each baseline, such as `written_name_bleu_smoothed`; see docs/scores.md.

    Examples:
        >>> import pathlib, ptrjax
        >>> _ = pathlib.Path("predicted.txt").write_text("7\treturns the number of rows\n")
        >>> _ = pathlib.Path("coms.test").write_text("7\t<s> returns the number of columns </s>\n")
        >>> round(ptrjax.score_predictions("predicted.txt", "coms.test")["bleu"])
        67
    """
    tests, texts = match_predictions(predictions, references, split, encoding)
    tests, (texts,) = in_the_same_words(tests, texts)
    return score_summaries(tests, texts)


def in_the_same_words(tests: Unseen, *predictions: Sequence[str]) -> tuple[Unseen, list[Sequence[str]]]:
    """Splits the references, and each model's predictions, into words by one set of rules."""
    pairs = [pair._replace(summary=normalised(pair.summary)) for pair in tests.pairs]
    is_plain = all(ours.summary == theirs.summary for ours, theirs in zip(pairs, tests.pairs, strict=True))
    # References that keep capitals or punctuation are a model's own tokens, if the predictions have its markers too.
    if not is_plain and all(_MARKER.search(text) for texts in predictions for text in texts):
        return tests, list(predictions)
    nearest = [x._replace(summary=normalised(x.summary)) for x in tests.nearest]
    return Unseen(pairs, tests.left_out, nearest), [list(map(_prediction_words, texts)) for texts in predictions]


def normalised(tokens: str) -> str:
    pieces = ([piece] if _MARKER.fullmatch(piece) else words(piece) for piece in _MARKER.split(tokens))
    return " ".join(word for piece in pieces for word in piece)


def _prediction_words(text: str) -> str:
    """Other toolkits' `<unk>` stays as a wrong word. It would otherwise be dropped as an HTML tag."""
    return normalised(text) if _MARKER.search(text) else first_sentence(text.replace("<unk>", " unk "), 1)
