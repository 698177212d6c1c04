"""Scoring a file of predicted summaries."""

import os
import re
from collections.abc import Container

from ptrjax.corpus.bleu import bleu_scores
from ptrjax.corpus.lines import read_summaries, split_named
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.sources import documented_methods, has_reader
from ptrjax.corpus.splits import check_split
from ptrjax.corpus.words import first_sentence, without_markers, words
from ptrjax.formats.text import PathLike, skipped

_MARKER = re.compile(r"(<s>|</s>|<NULL>|<UNK>)")


def score_predictions(
    predictions: PathLike, references: PathLike, split: str = "test", *, encoding: str | None = None
) -> dict[str, float]:
    r"""Computes the BLEU of a file of predicted summaries.

    Predictions and references are split into words by the same rules. As in the Funcom benchmark, methods without a
    prediction do not count. Nor do methods whose code is also in the corpus's training split.

    Args:
        predictions: a file with an id, a tab and a summary on each line.
        references: a file of the same form, such as `coms.test`, or any corpus.
        split: "val" uses only the validation references. "test" uses the test ones, or all if no prediction is of one.
        encoding: the encoding of `references`, if it is not UTF-8.

    Returns:
        The scores of `corpus.bleu_scores`; `instances`, the number of methods scored; and `left_out`, the number that
        were also in the training split, if there are any.

    Examples:
        >>> import pathlib, ptrjax
        >>> _ = pathlib.Path("predicted.txt").write_text("7\treturns the number of rows\n")
        >>> _ = pathlib.Path("coms.test").write_text("7\t<s> returns the number of columns </s>\n")
        >>> round(ptrjax.score_predictions("predicted.txt", "coms.test")["bleu"])
        67
    """
    check_split(split)
    if not (predicted := read_summaries(predictions)):
        raise ValueError(f"{predictions} holds no prediction")
    rules = Reading(encoding, fewest_words=1, is_quiet=True)
    expected, repeats = _references(references, split, rules, predicted)
    if unknown := [key for key in predicted if key not in expected]:
        raise ValueError(f"{references} has no {split} reference for method {unknown[0][:60]} of {predictions}")
    if not (keys := [key for key in predicted if key not in repeats]):
        raise ValueError(f"Every method of {predictions} is also in the training split of {references}")
    if repeats:
        skipped(f"{len(repeats):,} methods that are also in the training split")
    texts, wanted = [predicted[key] for key in keys], [expected[key] for key in keys]
    plain = list(map(_normalised, wanted))
    # References that keep capitals or punctuation are a model's own tokens, if the predictions have its markers too.
    if plain == wanted or not all(map(_MARKER.search, texts)):
        texts, wanted = [_normalised(x) if _MARKER.search(x) else first_sentence(x, 1) for x in texts], plain
    return {"instances": len(keys), **({"left_out": len(repeats)} if repeats else {}), **bleu_scores(texts, wanted)}


def _normalised(tokens: str) -> str:
    pieces = ([piece] if _MARKER.fullmatch(piece) else words(piece) for piece in _MARKER.split(tokens))
    return " ".join(word for piece in pieces for word in piece)


def _references(path: PathLike, split: str, rules: Reading, ids: Container[str]) -> tuple[dict[str, str], set[str]]:
    """The summaries by id, and the ids of those whose code is also a training method's."""
    if os.path.isfile(path) and not has_reader(path):
        if split == "val" and split_named(os.path.basename(path)) != "val":
            raise ValueError(f"{path} is one list of references, with no val split to choose")
        texts = read_summaries(path, rules)
        return {key: without_markers(x) if "<s>" in x else rules.summary(x) for key, x in texts.items()}, set()
    pairs, training = [], set()
    for pair in documented_methods(path, rules):
        if pair.id in ids:
            pairs.append(pair)
        if pair.split == "train":
            training.add(hash(tuple(pair.code)))
    chosen = [pair for pair in pairs if pair.split == split] or (pairs if split == "test" else [])
    expected = {pair.id: pair.summary for pair in chosen}
    if any(expected[pair.id] != pair.summary for pair in chosen):
        raise ValueError(f"{path} has methods that share an id, so predictions cannot be matched with them")
    return expected, {pair.id for pair in chosen if hash(tuple(pair.code)) in training}
