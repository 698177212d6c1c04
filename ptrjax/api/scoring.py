"""Measuring a summariser, and comparing two."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ptrjax.api.summarizing import summarizer
from ptrjax.corpus import format_predictions
from ptrjax.corpus.bootstrap import paired_bootstrap
from ptrjax.corpus.matching import match_predictions
from ptrjax.corpus.predictions import in_the_same_words, normalised
from ptrjax.corpus.scoring import Unseen, group_methods
from ptrjax.formats.files import write_atomically
from ptrjax.formats.text import PathLike, check_new, plain_name
from ptrjax.summarization.summarizer import Summarizer


def evaluate_summarizer(
    run: Summarizer, data: PathLike | None, split: str, beam: int | None, out: Path | None, encoding: str | None = None
) -> dict[str, float]:
    """`run.evaluate` on a split, with the predictions written to the new file `out`."""
    if out:
        check_new(out)
        if plain_name(out).name != out.name:
            raise ValueError(f"Predictions are plain text, so --out cannot name a {out.suffix} file")
    tests = run.test_set(data, split, encoding)
    summaries = run.write(tests.pairs, beam=beam)
    metrics = run.score(tests, summaries)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, format_predictions((x.method, x.tokens) for x in summaries), replace=False)
    return metrics


def compare(
    first: PathLike | Summarizer,
    second: PathLike | Summarizer,
    data: PathLike | None = None,
    split: str = "test",
    *,
    beam: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
) -> dict[str, Any]:
    r"""Compares two summarisers on the same methods, by a paired bootstrap.

    A method is left out if either was trained on it, or has no prediction for it.

    Args:
        first: a summariser, its run folder, the name of weights in the package, or a file of predictions.
        second: the same.
        data: a corpus, or references for two files. Without it, two runs are compared on the test methods that both
            keep, and two of NeuralCodeSum's JSON files on their own references.
        split: "test" or "val". If `data` has no test split, "test" takes all of it.
        beam: the width of each run's search; by default its own.
        seed: of the resampling.
        encoding: the encoding of `data`, if it is not UTF-8.

    Returns:
        `instances` and `left_out`, the numbers of methods; `written`, the results on code that people wrote, if there
        is any; and `all`. Each of those two has its `instances`, and for each metric the scores `first` and `second`,
        their `difference`, its 95% interval from `low` to `high`, and the two-sided `p`.

    Examples:
        >>> import pathlib, ptrjax
        >>> for name, text in ("a", "opens the door"), ("b", "opens the window"), ("gold", "opens the door"):
        ...     _ = pathlib.Path(name).write_text(f"{text}\n")
        >>> round(ptrjax.compare("a", "b", "gold")["all"]["rouge_l"]["difference"])
        33
    """
    if seed < 0:
        raise ValueError(f"seed must be 0 or more, not {seed}")
    if beam is not None and is_predictions(first) and is_predictions(second):
        raise ValueError("beam applies to a run, not to predictions files")
    if data is None and is_predictions(first) != is_predictions(second):
        raise ValueError("To compare a run with a predictions file, give their corpus with --data")
    sides = [_Side(source, data, split, encoding) for source in (first, second)]
    if not (keys := [key for key in sides[0].rows if key in sides[1].rows]):
        hint = "" if data else ". Give a corpus with --data"
        raise ValueError(f"The two have no method in common that neither was trained on{hint}")
    ours, theirs = (side.tests.at(side.rows[key] for key in keys) for side in sides)
    nearest = [max(both, key=lambda x: x.similarity) for both in zip(ours.nearest, theirs.nearest, strict=False)]
    tests = ours._replace(nearest=nearest or ours.nearest or theirs.nearest)
    tests, texts = in_the_same_words(tests, *(side.predictions(keys, beam) for side in sides))
    offered = max(len(side.rows) + side.tests.left_out for side in sides)
    results: dict[str, Any] = {"instances": len(keys), "left_out": offered - len(keys)}
    groups, references = group_methods(tests), [pair.summary for pair in tests.pairs]
    for name, prefix in ("written", "written_"), ("all", ""):
        if rows := np.flatnonzero(groups.get(prefix, [])).tolist():
            a, b, wanted = ([column[row] for row in rows] for column in (*texts, references))
            results[name] = paired_bootstrap(a, b, wanted, seed)
    return results


def is_predictions(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source) and Path(source).suffix != ".npz"


class _Side:
    """One of two models: the methods that it may be scored on, and its summaries of them."""

    def __init__(self, source: Any, data: PathLike | None, split: str, encoding: str | None) -> None:
        self.run = None if is_predictions(source) else summarizer(source)
        self.tests: Unseen
        self.texts: Sequence[str] = ()
        if self.run:
            self.tests = self.run.test_set(data, split, encoding)
        else:
            self.tests, self.texts = match_predictions(source, data, split, encoding)
        self.rows = {(pair.id, normalised(pair.summary)): row for row, pair in enumerate(self.tests.pairs)}

    def predictions(self, keys: Sequence[tuple[str, str]], beam: int | None) -> list[str]:
        rows = [self.rows[key] for key in keys]
        if not self.run:
            return [self.texts[row] for row in rows]
        return [" ".join(x.tokens) for x in self.run.write(self.tests.at(rows).pairs, beam=beam)]
