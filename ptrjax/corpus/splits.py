"""Splits a corpus into training, validation and test sets."""

import array
import dataclasses
import zlib
from collections.abc import Iterable, Iterator

import jax
import numpy as np
from jaxtyping import Int

from ptrjax.base import PAD, Methods
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.vocabulary import Limits, Vocabulary
from ptrjax.formats.text import skipped

SPLITS = ("train", "val", "test")
_TRAIN, _VAL, _TEST, _NONE = range(4)
_HELD_OUT_SHARE = 0.05  # for each of validation and test


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    """A corpus in memory as word ids, divided into splits. A "row" is a method's index in it.

    Attributes:
        methods: all the methods, as NumPy arrays.
        vocabulary: the word for each id. It includes every word in `methods`.
        ids: each method's `Pair.id`.
        summaries: each method's summary as uncut text, for BLEU.
        rows: the rows of "train", "val" and "test".
        stated: the rows of those splits that the data itself names, as opposed to those that ptrjax made.
        fingerprint: a checksum of the summaries, by which a run recognises the corpus that it was trained on.
        hashes: a hash of each method's code, which is the same in any corpus.
        labels: each method's `Pair.name`, `Pair.owner` and `Pair.language`.
    """

    methods: Methods
    vocabulary: Vocabulary
    ids: list[str]
    summaries: list[str]
    rows: dict[str, np.ndarray]
    stated: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    fingerprint: int = 0
    hashes: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint32))
    labels: list[tuple[str, str, str]] = dataclasses.field(default_factory=list)

    def arrays(self, rows: Int[np.ndarray, " B"]) -> Methods:
        """Returns the methods at `rows`, as a batch."""
        return jax.tree.map(lambda x: x[rows], self.methods)

    def pairs(self, rows: Iterable[int]) -> Iterator[Pair]:
        """Yields the methods at `rows` as words, with their code and trees cut to the length that a network reads."""
        source, tree = self.methods.source, self.methods.tree
        for row in rows:
            code = [self.vocabulary.words[word] for word in source[row].tolist() if word != PAD]
            nodes = None if tree is None else [self.vocabulary.tree_words[x] for x in tree[row].tolist() if x != PAD]
            name, owner, language = self.labels[row]
            yield Pair(self.ids[row], code, self.summaries[row], nodes, name=name, owner=owner, language=language)


def load_corpus(pairs: Iterable[Pair], limits: Limits, vocabulary: Vocabulary) -> Corpus:
    """Encodes pairs as word ids, and divides them into training, validation and test sets.

    Splits that the data names are kept. A missing validation or test set gets about 5% of the training methods, as
    whole projects if possible and otherwise whole files. Methods whose code or summary is also in training are then
    dropped from it.

    Args:
        pairs: the methods, as `read_pairs` gives them.
        limits: the lengths to cut and pad them to.
        vocabulary: the words that already have ids; `Vocabulary()` to start afresh.

    Returns:
        The corpus.
    """
    ids, summaries, columns, fingerprint = [], [], array.array("q"), 0
    held_out, labels = set(), []

    def noted() -> Iterator[Pair]:
        nonlocal fingerprint
        for pair in pairs:
            if pair.split in ("val", "test"):  # a folder may hold a sample of its test file beside it
                if (pair.split, pair.id, pair.summary) in held_out:
                    continue
                held_out.add((pair.split, pair.id, pair.summary))
            ids.append(pair.id)
            summaries.append(pair.summary)
            labels.append((pair.name, pair.owner, pair.language))
            fingerprint = zlib.crc32(pair.summary.encode(errors="replace"), fingerprint)
            columns.extend((SPLITS.index(pair.split) if pair.split else _NONE, _hash(pair.project), _hash(pair.file)))
            yield pair

    methods, vocabulary = vocabulary.encode(noted(), limits)
    if not ids:
        raise ValueError("The data has no method with a summary of at least 3 words")
    stated, projects, files = np.array(columns).reshape(-1, 3).T
    split, code = stated.copy(), _code_hashes(methods, vocabulary)
    if (stated == _TRAIN).any():
        if count := (stated == _NONE).sum():
            skipped(f"{count:,} methods in files that name no split, since the data has a training split")
    elif (stated == _NONE).any():
        split[(stated == _NONE) & ~np.isin(code, code[stated != _NONE])] = _TRAIN
    else:
        split[:] = _TRAIN  # a lone test or validation file is all there is to divide
    if missing := [kind for kind in (_TEST, _VAL) if not (split == kind).any()]:
        attempts = (_hold_out(split, groups, missing) for groups in (projects, files, code))
        split = next((attempt for attempt in attempts if attempt is not None), split)
        for likeness in (code, np.array(list(map(_hash, summaries)))):
            split[np.isin(split, missing) & np.isin(likeness, likeness[split == _TRAIN])] = _NONE
    rows, named = ({name: np.flatnonzero(x == kind) for kind, name in enumerate(SPLITS)} for x in (split, stated))
    named = {name: found for name, found in named.items() if len(found)}
    return Corpus(methods, vocabulary, ids, summaries, rows, named, fingerprint, code, labels)


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def check_split(split: str) -> None:
    if split not in ("val", "test"):
        raise ValueError(f"split must be val or test, not {split!r}")


def code_hashes(pairs: Iterable[Pair], length: int) -> np.ndarray:
    """Hashes the first `length` words of each method's code, as `Corpus.hashes` does."""
    return _code_hashes(*Vocabulary().encode(pairs, Limits(length, 1, 0)))


def _code_hashes(methods: Methods, vocabulary: Vocabulary) -> np.ndarray:
    ids, of_word = np.asarray(methods.source), np.array(list(map(_hash, vocabulary.words)), np.uint32)
    weights = np.random.RandomState(0).randint(2**32, size=ids.shape[1], dtype=np.uint32) | 1
    return np.concatenate([of_word[ids[start : start + 2**16]] @ weights for start in range(0, len(ids) or 1, 2**16)])


def _hold_out(split: np.ndarray, groups: np.ndarray, kinds: list[int]) -> np.ndarray | None:
    """Moves whole groups out of training, in a fixed random order. None if the groups are too few or too large."""
    names, sizes = np.unique(groups[split == _TRAIN], return_counts=True)
    order = np.random.RandomState(0).permutation(np.flatnonzero(sizes <= max(1, 3 * _HELD_OUT_SHARE * sizes.sum())))
    split = split.copy()
    for kind in kinds:
        count = int(np.searchsorted(sizes[order].cumsum(), _HELD_OUT_SHARE * sizes.sum())) + 1
        if count > len(order) or len(names) <= len(kinds):
            return None
        split[(split == _TRAIN) & np.isin(groups, names[order[:count]])] = kind
        order = order[count:]
    return split
