"""Recognises the methods that a run was trained on, even if it read them by an earlier edition of the rules."""

import collections
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ptrjax.corpus.first_edition import FirstReading
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.sources import methods_by_file
from ptrjax.corpus.splits import code_hashes
from ptrjax.formats.text import PathLike

EDITIONS = {kind.edition: kind for kind in (FirstReading, Reading)}


class TrainHashes(NamedTuple):
    """Hashes of the first `length` words of each training method, as that edition of the rules reads them."""

    edition: int
    length: int
    hashes: np.ndarray


def merged(records: Iterable[TrainHashes]) -> tuple[TrainHashes, ...]:
    """Merges the records that have the same edition and length, keeping their order."""
    found: dict[tuple[int, int], np.ndarray] = {}
    for edition, length, hashes in records:
        found[edition, length] = np.union1d(hashes, found.get((edition, length), hashes))
    return tuple(TrainHashes(*key, hashes) for key, hashes in found.items())


def trained_on(records: Sequence[TrainHashes], path: PathLike, rules: Reading, length: int) -> np.ndarray:
    """Returns the hashes of the methods that `records` list, as they would be when read by `rules` and cut to `length`.

    A record of another edition or length is translated by reading the corpus at `path` both ways.
    """
    found = [np.zeros(0, np.uint32)]
    for record in records:
        if record.length == length:
            found.append(record.hashes)  # most methods have the same words in every edition
        if (record.edition, record.length) != (rules.edition, length):
            then = _hashes_by_place(path, record.edition, rules, record.length)
            now = _hashes_by_place(path, rules.edition, rules, length)
            trained = set(record.hashes.tolist())
            found.append(np.array([x for place, x in now.items() if then.get(place) in trained], np.uint32))
    return np.concatenate(found)


def _hashes_by_place(path: PathLike, edition: int, rules: Reading, length: int) -> dict[object, int]:
    rules = EDITIONS[edition](rules.encoding, is_quiet=True, language=rules.language)
    places: list[object] = []

    def noted() -> Iterator[Pair]:
        for file, methods in methods_by_file(path, rules).items():
            counts: collections.Counter[bytes] = collections.Counter()
            with contextlib.suppress(ValueError):  # a file that those rules cannot read was not trained on
                for pair in methods:
                    name = pair.id.encode("ascii", "ignore")  # its other letters may have been misread
                    counts[name] += 1
                    places.append((file, name, counts[name]))
                    yield pair

    hashes = code_hashes(noted(), length)
    return dict(zip(places, hashes.tolist(), strict=True))
