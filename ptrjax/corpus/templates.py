"""Finds the summaries that were filled in from a template, as an IDE or a code generator does it."""

import collections
import itertools
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from ptrjax.corpus.words import words

_FEWEST_FIXED_WORDS = 3  # people write "returns the ..." too
_FEWEST_USES = 5
_METHODS_PER_USE = 2000  # in a large set, people too repeat a phrase five times
_COMMON = 4  # times as many uses: then a slot may hold any words
_ANY_WORDS = r"\S+(?: \S+){0,4}"

Frame = tuple[str | None, ...]  # None is a slot


def are_templated(summaries: Sequence[str], names: Sequence[str]) -> Bool[np.ndarray, " methods"]:
    """Marks the summaries that many others share, once the words of each method's name are taken out of its own."""
    frames = list(map(_frame, summaries, names))
    uses = collections.Counter(x for x in frames if len(x) - x.count(None) >= _FEWEST_FIXED_WORDS)
    fewest = max(_FEWEST_USES, len(frames) / _METHODS_PER_USE)
    common = [_pattern(frame) for frame, count in uses.items() if count >= _COMMON * fewest]
    fits = (any(pattern.fullmatch(summary) for pattern in common) for summary in summaries)
    return np.array([uses[frame] >= fewest for frame in frames], bool) | np.fromiter(fits, bool)


def _frame(summary: str, name: str) -> Frame:
    runs = itertools.groupby(summary.split(), set(words(name)).__contains__)
    return tuple(word for is_named, run in runs for word in ([None] if is_named else run))


def _pattern(frame: Frame) -> re.Pattern[str]:
    return re.compile(" ".join(_ANY_WORDS if word is None else re.escape(word) for word in frame))
