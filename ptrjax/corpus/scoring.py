"""Scores summaries beside two baselines, with templated and near-duplicate methods apart from the rest."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ptrjax.corpus.bleu import bleu_scores
from ptrjax.corpus.metrics import METRICS
from ptrjax.corpus.names import name_in
from ptrjax.corpus.nearest import Neighbour
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.templates import are_templated
from ptrjax.corpus.words import words

_NEAR_DUPLICATE = 0.9  # the similarity to a training method
Groups = Mapping[str, np.ndarray]  # a mask of methods, by the prefix of its scores' names


class Unseen(NamedTuple):
    """Methods to measure a model on."""

    pairs: list[Pair]
    left_out: int = 0  # how many more there were, which it was trained on
    nearest: Sequence[Neighbour] = ()  # for each method; or none, if the training set is not at hand

    def at(self, rows: Iterable[int]) -> "Unseen":
        """Returns the methods at `rows`, with none counted as left out."""
        rows = list(rows)
        return Unseen([self.pairs[x] for x in rows], 0, [self.nearest[x] for x in rows] if self.nearest else ())


def group_methods(tests: Unseen) -> Groups:
    """Divides the methods by their references and code alone. Without code, the only group is that of all."""
    every = np.ones(len(tests.pairs), bool)
    if not any(names := _names(tests.pairs)):
        return {"": every}
    templated = are_templated([pair.summary for pair in tests.pairs], names)
    if not tests.nearest:
        return {"written_": ~templated, "untemplated_": ~templated, "templated_": templated, "": every}
    is_near = np.array([x.similarity >= _NEAR_DUPLICATE for x in tests.nearest])
    return {
        "written_": ~templated & ~is_near,
        "duplicate_": ~templated & is_near,
        "untemplated_": ~templated,
        "templated_": templated,
        "": every,
    }


def score_summaries(
    tests: Unseen, predictions: Sequence[str], groups: Groups | None = None, metrics: Iterable[str] = tuple(METRICS)
) -> dict[str, float]:
    """Returns each metric of the model and of each baseline on each group, named as in `written_nearest_bleu`.

    `groups` may be those of a larger set, of which `tests` is a sample. An empty group has only its `instances`.
    """
    references = [pair.summary for pair in tests.pairs]
    systems = {"": predictions, "name_": _names(tests.pairs), "nearest_": [x.summary for x in tests.nearest]}
    statistics = {
        (system, name): METRICS[name].statistics(texts, references)
        for name in metrics
        for system, texts in systems.items()
        if not system or any(texts)
    }
    scores: dict[str, float] = {}
    for group, mask in (groups or group_methods(tests)).items():
        scores[f"{group}instances"] = int(mask.sum())
        for (system, name), rows in statistics.items() if mask.any() else ():
            scores[f"{group}{system}{name}"] = METRICS[name].of_sums(rows[mask].sum(0))
    return scores | ({"left_out": tests.left_out} if tests.left_out else {}) | bleu_scores(predictions, references)


def _names(pairs: Iterable[Pair]) -> list[str]:
    """Each method's name as words. An earlier version's run kept only the words of the code."""
    return [" ".join(words(pair.name or name_in(pair.text or " ".join(pair.code)))) for pair in pairs]
