"""Splits code and documentation into lower-case words."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ptrjax.corpus.comments import without_comments
from ptrjax.corpus.sentences import plain_first_sentence
from ptrjax.formats.text import composed

FEWEST_WORDS = 3
_MARKERS = ("<s>", "</s>", "<NULL>")
_ASCII_IDENTIFIER = re.compile(r"[A-Za-z0-9]+")
_HUMP = re.compile(r"A+(?!a)0*|A?[a0]+")  # over A for a capital, a for any other letter, and 0 for a digit
# A letter of a script that puts no spaces between words.
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{N}]]"


@functools.cache
def _unicode_pattern(pattern: str) -> Any:
    import regex  # `re` knows neither scripts nor the vowel signs of Hindi or Thai

    return regex.compile(pattern, regex.VERSION1)


@functools.lru_cache(maxsize=2**18)
def humps(identifier: str) -> tuple[str, ...]:
    """Splits a camel-case identifier into its parts, in lower case."""
    shape = "".join("A" if char.isupper() else "0" if char.isdigit() else "a" for char in identifier)
    return tuple(identifier[hump.start() : hump.end()].lower() for hump in _HUMP.finditer(shape))


def words(text: str) -> Iterator[str]:
    """Splits text at camel case, underscores and punctuation, which is dropped. Each Chinese character is a word."""
    if text.isascii():
        identifiers = _ASCII_IDENTIFIER.findall(text)
    else:
        pattern = _unicode_pattern(rf"{_UNSPACED}\p{{M}}*|(?:[[\p{{L}}\p{{N}}]--{_UNSPACED}]\p{{M}}*)+")
        identifiers = pattern.findall(composed(text))
    return itertools.chain.from_iterable(map(humps, identifiers))


def joined(found: Iterable[str]) -> str:
    """Joins words into text, with spaces except in scripts that use none."""
    text = " ".join(found)
    return text if text.isascii() else _unicode_pattern(rf"(?<={_UNSPACED}\p{{M}}*) (?={_UNSPACED})").sub("", text)


def code_words(code: str) -> Iterator[str]:
    return words(without_comments(code))


def without_markers(summary: str) -> str:
    return " ".join([word for word in summary.split() if word not in _MARKERS])


def first_sentence(documentation: str, fewest_words: int = FEWEST_WORDS) -> str:
    """The words of the first sentence of a documentation comment or plain text; empty if it says too little."""
    return sentence_words(plain_first_sentence(documentation), fewest_words)


def sentence_words(sentence: str, fewest_words: int = FEWEST_WORDS) -> str:
    found = list(words(sentence))
    return " ".join(found) if len(found) >= fewest_words else ""
