"""Finds the training method whose code is most like a test method's, by the cosine of their TF-IDF vectors."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from ptrjax.base import PAD

WORDS_COMPARED = 50  # the first of each method
_HALVED_AT = 10  # the position at which a word counts half as much as the first, since the signature says the most
_MOST_POSTINGS = 20_000  # occurrences in training of the words by which one method's candidates are found
_CANDIDATES = 50
_QUERIES_AT_ONCE = 256


class Neighbour(NamedTuple):
    """The training method that is nearest to some other."""

    summary: str
    similarity: float  # of their code, from 0 to 1


def nearest_methods(
    training: Int[np.ndarray, "N length"], summaries: Sequence[str], tests: Int[np.ndarray, "M length"]
) -> list[Neighbour]:
    """Returns the nearest training method for each test method. Both are given as word ids of one vocabulary.

    A method's rarest words choose a few candidates, and all its words choose among those. So the time for each test
    method is bounded, whatever the size of the training set.
    """
    vectors = _counts(np.concatenate([training[:, :WORDS_COMPARED], tests[:, :WORDS_COMPARED]]))
    frequency = np.bincount(vectors.indices[: vectors.indptr[len(training)]], minlength=vectors.shape[1])
    vectors.data *= np.log((2 + len(training)) / (1 + frequency)).astype(np.float32)[vectors.indices]
    vectors.data /= np.sqrt(vectors.power(2).sum(1)).repeat(np.diff(vectors.indptr))
    known, postings, found = vectors[: len(training)], vectors[: len(training)].T.tocsr(), []
    for start in range(len(training), vectors.shape[0], _QUERIES_AT_ONCE):
        queries = vectors[start : start + _QUERIES_AT_ONCE]
        candidates = _best_columns(_rarest(queries, frequency) @ postings)
        repeated = queries[np.arange(len(candidates)).repeat(_CANDIDATES)]
        cosines = known[candidates.ravel()].multiply(repeated).sum(1).reshape(candidates.shape).round(4)
        for rows, scores in zip(candidates, cosines, strict=True):
            found.append(Neighbour(summaries[rows[scores.argmax()]], round(float(scores.max()), 4)))
    return found


def word_ids(methods: Iterable[Iterable[str]], table: dict[str, int]) -> Int[np.ndarray, "methods length"]:
    """Numbers the words that are compared, for methods that no vocabulary has encoded. `table` grows."""
    table[""] = PAD
    padded = (itertools.islice(itertools.chain(code, itertools.repeat("")), WORDS_COMPARED) for code in methods)
    ids = (table.setdefault(word, len(table)) for code in padded for word in code)
    return np.fromiter(ids, np.int32).reshape(-1, WORDS_COMPARED)


def _counts(ids: np.ndarray) -> Any:
    """A sparse row for each method, with the root of each word's count, in which early words count for more."""
    from scipy import sparse  # slow to import

    count, length = ids.shape
    weights = (ids != PAD) / (1 + np.arange(length, dtype=np.float32) / _HALVED_AT)
    counts = sparse.csr_array((weights.ravel(), ids.ravel(), np.arange(count + 1, dtype=np.int32) * length))
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts.sqrt()


def _rarest(queries: Any, frequency: np.ndarray) -> Any:
    """Keeps each row's rarest words, up to the limit, but at least one that occurs in training."""
    kept = queries.copy()
    for start, end in itertools.pairwise(kept.indptr):
        costs = frequency[kept.indices[start:end]]
        order = costs.argsort(kind="stable")
        spent = costs[order].cumsum()
        kept.data[start + order[(spent > _MOST_POSTINGS) & (spent > costs[order])]] = 0
    kept.eliminate_zeros()
    return kept


def _best_columns(scores: Any) -> np.ndarray:
    """The columns of each row's highest entries, in rising order. Column 0 makes up a row that has too few."""
    best = np.zeros((scores.shape[0], _CANDIDATES), np.int64)
    for row, (start, end) in enumerate(itertools.pairwise(scores.indptr)):
        if count := min(_CANDIDATES, end - start):
            best[row, :count] = scores.indices[start + scores.data[start:end].argpartition(-count)[-count:]]
    return np.sort(best, axis=1)
