"""Matches the lines of a predictions file with the methods that they are for: by id, by order, or by code."""

import collections
import os
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ptrjax.corpus.lines import aligned, all_lines, have_ids, read_summaries, split_named, trimmed
from ptrjax.corpus.nearest import nearest_methods, word_ids
from ptrjax.corpus.neuralcodesum import read_json_predictions
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.scoring import Unseen
from ptrjax.corpus.sources import has_reader, methods_by_file
from ptrjax.corpus.splits import check_split
from ptrjax.corpus.words import without_markers
from ptrjax.formats.text import PathLike, read_blocks, reading, skipped

_JSON = re.compile(r'\{\s*("|$)|\[\s*(["{]|$)')  # a summary may begin with {@code
Matches = list[tuple[Pair, str]]  # each method, with its prediction


def match_predictions(
    path: PathLike, references: PathLike | None, split: str, encoding: str | None
) -> tuple[Unseen, Sequence[str]]:
    """Returns the methods that the file at `path` has predictions for, less any in training, and the predictions."""
    check_split(split)
    with reading(path):
        collections.deque(read_blocks(path), maxlen=0)  # too large a file is refused before its lines take memory
    rules, lines = Reading(encoding, fewest_words=1, is_quiet=True), all_lines(path, Reading())
    if not any(lines):
        raise ValueError(f"{path} holds no prediction")
    own = list(read_json_predictions(lines, path, rules)) if _JSON.match(next(filter(None, lines))) else []
    if references is None:
        if not own:
            raise ValueError(f"To score the predictions in {path}, give their references with --data")
        if split != "test" or encoding:
            raise ValueError("split and encoding apply to data, and none is given")
        return _without_repeats(own, _Training(), path, path)
    training, pairs = _Training(), list[Pair]()
    training.ids = word_ids(training.gather(_references(references, split, rules), pairs.append), training.table)
    if own:
        matches = _by_code(own, _of_split(pairs, split), path, references)
    elif have_ids(lines):
        matches = _by_id(read_summaries(path), pairs, split, path, references)
    else:
        matches = _by_order(lines, _of_split(pairs, split), path, references)
    return _without_repeats(matches, training, path, references)


class _Training:
    """What scoring needs of a corpus's training split."""

    def __init__(self) -> None:
        self.table: dict[str, int] = {}
        self.hashes: set[int] = set()
        self.summaries: list[str] = []
        self.ids = np.zeros(0)

    def gather(self, pairs: Iterator[Pair], note: Callable[[Pair], None]) -> Iterator[Sequence[str]]:
        """Yields each training method's code. It passes on every method, a training one without its code."""
        for pair in pairs:
            if pair.split == "train" and pair.summary:
                self.hashes.add(hash(code := tuple(pair.code)))
                self.summaries.append(pair.summary)
                yield code
            note(Pair(pair.id, (), pair.summary, split="train") if pair.split == "train" else pair)


def _references(path: PathLike, split: str, rules: Reading) -> Iterator[Pair]:
    """Yields every method, even one without a summary, since it may have a line of the predictions."""
    if not os.path.isfile(path) or has_reader(path):
        yield from (pair for methods in methods_by_file(path, rules).values() for pair in methods)
        return
    if split == "val" and split_named(os.path.basename(path)) != "val":
        raise ValueError(f"{path} is one list of references, with no val split to choose")
    lines = trimmed(all_lines(path, rules))
    numbered = ((f"line {number}", text) for number, text in enumerate(lines, start=1))
    for key, text in read_summaries(path, rules).items() if have_ids(lines) else numbered:
        yield Pair(key, (), without_markers(text) if "<s>" in text else rules.summary(text), split=split)


def _of_split(pairs: list[Pair], split: str) -> list[Pair]:
    return [pair for pair in pairs if pair.split == split] or (pairs if split == "test" else [])


def _by_id(predicted: dict[str, str], pairs: list[Pair], split: str, path: PathLike, references: PathLike) -> Matches:
    chosen = _of_split([pair for pair in pairs if pair.id in predicted], split)
    found = {pair.id: pair for pair in sorted(chosen, key=lambda pair: bool(pair.summary))}
    if any(pair.summary and found[pair.id].summary != pair.summary for pair in chosen):
        raise ValueError(f"{references} has methods that share an id, so predictions cannot be matched with them")
    if split == "val" and not any(pair.split == split for pair in pairs) and not found:
        raise ValueError(f"{references} has no val split. Leave the split out to measure on all of it")
    if unknown := [key for key in predicted if key not in found]:
        raise ValueError(f"{references} has no {split} reference for method {unknown[0][:60]} of {path}")
    return [(found[key], text) for key, text in predicted.items()]


def _by_order(lines: list[str], pairs: list[Pair], path: PathLike, references: PathLike) -> Matches:
    if all(re.match(r"\d+ ", line) for line in lines if line):
        raise ValueError(f"Each line of {path} begins with a number. If it is an id, put a tab after it")
    documented = [pair for pair in pairs if pair.summary]
    pairs = documented if len(trimmed(lines)) == len(documented) else pairs
    return list(zip(pairs, aligned(lines, len(pairs), path, references), strict=True))


def _by_code(own: Matches, pairs: list[Pair], path: PathLike, references: PathLike) -> Matches:
    """NeuralCodeSum numbers its predictions by batch, so its ids are not those of the corpus's lines."""
    waiting = collections.defaultdict(list)
    for pair in reversed(pairs):
        waiting["".join(pair.code), pair.summary].append(pair)
    matches = []
    for pair, text in own:
        if not (same := waiting["".join(pair.code), pair.summary]):
            raise ValueError(f"{references} has no method with the code and reference of id {pair.id[:40]} in {path}")
        matches.append((same.pop(), text))
    return matches


def _without_repeats(
    matches: Matches, training: _Training, path: PathLike, references: PathLike
) -> tuple[Unseen, Sequence[str]]:
    if not (scored := [(pair, text) for pair, text in matches if pair.summary]):
        raise ValueError(f"No method of {path} has a summary in {references}")
    if lacking := len(matches) - len(scored):
        skipped(f"{lacking:,} predictions whose reference is empty")
    kept = [(x, text) for x, text in scored if x.split != "train" and hash(tuple(x.code)) not in training.hashes]
    if not kept:
        raise ValueError(f"Every method of {path} is also in the training split of {references}")
    if left_out := len(scored) - len(kept):
        skipped(f"{left_out:,} methods that are also in the training split")
    tests = Unseen([pair for pair, _ in kept], left_out)
    if training.summaries:
        ids = word_ids((pair.code for pair in tests.pairs), training.table)
        tests = tests._replace(nearest=nearest_methods(training.ids, training.summaries, ids))
    return tests, [text for _, text in kept]
