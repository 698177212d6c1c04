"""A summariser's test set: how it is taken from a corpus, and kept in the run folder."""

import itertools
import json
from collections.abc import Iterable, Mapping

import numpy as np

from ptrjax.corpus import Corpus, Pair
from ptrjax.corpus.nearest import Neighbour, nearest_methods
from ptrjax.corpus.scoring import Unseen

Neighbours = Mapping[tuple[str, str], Neighbour]  # by a test method's id and summary
_LABELS = ("name", "owner", "language")


def neighbours_in(corpus: Corpus, training: np.ndarray, tests: np.ndarray) -> Neighbours:
    """Finds the nearest of the rows `training` for each of the rows `tests`."""
    if not len(training) or not len(tests):
        return {}
    source = np.asarray(corpus.methods.source)
    found = nearest_methods(source[training], [corpus.summaries[row] for row in training], source[tests])
    return {(corpus.ids[row], corpus.summaries[row]): x for row, x in zip(tests, found, strict=True)}


def unseen(pairs: Iterable[Pair], is_new: np.ndarray, neighbours: Neighbours) -> Unseen:
    """Keeps the new methods. They get neighbours only if all have one, since a baseline must cover the same methods."""
    kept = list(itertools.compress(pairs, is_new))
    nearest = [neighbours[key] for pair in kept if (key := (pair.id, pair.summary)) in neighbours]
    return Unseen(kept, int((~is_new).sum()), nearest if len(nearest) == len(kept) else ())


def tests_to_text(pairs: Iterable[Pair], neighbours: Neighbours) -> str:
    def line(pair: Pair) -> str:
        more = {name: getattr(pair, name) for name in _LABELS} | {"nearest": neighbours.get((pair.id, pair.summary))}
        return json.dumps([pair.id, pair.code, pair.summary, pair.tree, more]) + "\n"

    return "".join(map(line, pairs))


def tests_from_text(text: str) -> tuple[list[Pair], Neighbours]:
    """Reads what `tests_to_text` wrote, or an earlier version's lines, which end at the tree."""
    pairs, neighbours = [], {}
    for key, code, summary, tree, *rest in map(json.loads, text.splitlines()):
        more = dict(*rest)
        if nearest := more.pop("nearest", None):
            neighbours[key, summary] = Neighbour(*nearest)
        pairs.append(Pair(key, code, summary, tree, **more))
    return pairs, neighbours
