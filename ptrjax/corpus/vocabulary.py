"""Converts between words and ids."""

import array
import collections
import dataclasses
import itertools
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from ptrjax.base import PAD, Methods
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.words import words

MARKERS = ("<NULL>", "<s>", "</s>", "<UNK>")  # PAD, START, END, UNKNOWN
_ROWS_AT_ONCE = 2**16


class Limits(NamedTuple):
    """The lengths to which a method's words are cut and padded.

    Attributes:
        source_length: the number of words of code.
        summary_length: the number of tokens in a summary, including `<s>` and `</s>`.
        tree_length: the number of tokens in a flattened syntax tree, or 0 if trees are not read.
        context_length: the number of tokens for the names of the method and its class, or 0 if they are not read.
    """

    source_length: int
    summary_length: int
    tree_length: int
    context_length: int = 0


class _Table(collections.defaultdict[str, int]):
    """Gives each new word the next id."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(itertools.count(len(words)).__next__, zip(words, itertools.count()))


class _Rows:
    def __init__(self, table: _Table, length: int) -> None:
        self.id_of, self.length, self.ids = table.__getitem__, length, array.array("i")

    def add(self, words: Iterable[str]) -> None:
        row = list(map(self.id_of, itertools.islice(words, self.length)))
        self.ids.fromlist(row + [PAD] * (self.length - len(row)))

    def array(self) -> np.ndarray:
        return np.frombuffer(self.ids, np.int32).reshape(-1, self.length)


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """The word for each id. Code and summaries share one list, so that a network can copy a word from one to the other.

    Attributes:
        words: the words in order of id, beginning with the markers `<NULL>`, `<s>`, `</s>` and `<UNK>`.
        num_written: how many of the first words a network can write without copying them.
        tree_words: the separate list of the syntax trees' tokens.

    Examples:
        >>> from ptrjax.corpus import Limits, Pair, Vocabulary
        >>> pair = Pair("1", code=["get", "size"], summary="the size")
        >>> methods, vocabulary = Vocabulary().encode([pair], Limits(3, 4, 0))
        >>> methods.source.tolist(), [vocabulary.words[word] for word in methods.summary[0]]
        ([[4, 5, 0]], ['<s>', 'the', 'size', '</s>'])
    """

    words: Sequence[str] = MARKERS
    num_written: int = len(MARKERS)
    tree_words: Sequence[str] = MARKERS

    def encode(self, pairs: Iterable[Pair], limits: Limits) -> tuple[Methods, Self]:
        """Converts methods to word ids, giving each new word the next free id.

        Args:
            pairs: the methods.
            limits: the lengths to cut and pad them to.

        Returns:
            The ids, as NumPy arrays; and a copy of this vocabulary with the new words at its end.
        """
        table, tree_table = _Table(self.words), _Table(self.tree_words)
        source, summary = _Rows(table, limits.source_length), _Rows(table, limits.summary_length)
        tree = _Rows(tree_table, limits.tree_length) if limits.tree_length else None
        context = _Rows(table, limits.context_length) if limits.context_length else None
        for pair in pairs:
            source.add(pair.code)
            if context:
                context.add([*words(pair.name), "<s>", *words(pair.owner), "</s>"])
            summary.add(f"<s> {pair.summary} </s>".split())
            if tree:
                if pair.tree is None:
                    raise ValueError("This model reads syntax trees, and the data has neither trees nor raw Java")
                tree.add(pair.tree)
        methods = Methods(source.array(), summary.array(), *(x and x.array() for x in (tree, context)))  # type: ignore[arg-type]
        return methods, dataclasses.replace(self, words=list(table), tree_words=list(tree_table))

    def to_json(self) -> str:
        """Returns the vocabulary as JSON text."""
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads a vocabulary from the `text` that `to_json` gave."""
        return cls(**json.loads(text))

    def __repr__(self) -> str:
        return f"Vocabulary({len(self.words):,} words, {self.num_written:,} of them for summaries)"


def fit_vocabulary(
    methods: Methods, seen: Vocabulary, training: np.ndarray, source_words: int, summary_words: int, min_count: int
) -> tuple[Vocabulary, Vocabulary]:
    """Orders words by their frequency in the `training` rows, and renumbers `methods` in place to match.

    Returns the network's vocabulary, which has only the commonest words, and one with all the words in the same order.
    """
    in_source, in_summary = (_counts(x, training, len(seen.words)) for x in (methods.source, methods.summary))
    written = _commonest(in_summary, min_count, min(summary_words, source_words))
    counts = in_source + in_summary
    counts[written] = 0
    read = _commonest(counts, min_count, source_words - len(written) + len(MARKERS))[len(MARKERS) :]
    texts = (x for x in (methods.source, methods.summary, methods.context) if x is not None)
    words = _renumber(seen.words, np.concatenate([written, read]), *texts)
    tree_words, num_tree_words = seen.tree_words, len(MARKERS)
    if methods.tree is not None:
        kept = _commonest(_counts(methods.tree, training, len(tree_words)), min_count, source_words)
        tree_words, num_tree_words = _renumber(tree_words, kept, methods.tree), len(kept)
    fitted = Vocabulary(words[: len(written) + len(read)], len(written), tree_words[:num_tree_words])
    return fitted, Vocabulary(words, len(written), tree_words)


def _counts(ids: Iterable, rows: np.ndarray, size: int) -> np.ndarray:
    pieces = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return sum(np.bincount(np.asarray(ids)[piece].ravel(), minlength=size) for piece in pieces)  # type: ignore[return-value]


def _commonest(counts: np.ndarray, min_count: int, limit: int) -> np.ndarray:
    """The ids of the markers, and then of the words by falling count, with ties in order of first appearance."""
    order = np.argsort(-counts, kind="stable")
    frequent = order[(order >= len(MARKERS)) & (counts[order] >= min_count)]
    return np.concatenate([np.arange(len(MARKERS)), frequent])[:limit]


def _renumber(words: Sequence[str], first: np.ndarray, *arrays: Iterable) -> list[str]:
    order = np.concatenate([first, np.setdiff1d(np.arange(len(words)), first)])
    new_ids = order.argsort().astype(np.int32)
    for ids in map(np.asarray, arrays):
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            ids[start : start + _ROWS_AT_ONCE] = new_ids[ids[start : start + _ROWS_AT_ONCE]]
    return [words[index] for index in order]
