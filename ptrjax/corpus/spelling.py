"""Turns a summary's lower-case words back into a sentence."""

import re
from collections.abc import Sequence

from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.words import joined, words

_LONGEST = 4000  # characters of code that are searched for identifiers
# Strings and comments are matched so that their words are passed over.
_NOT_CODE = r'"(?:\\.|[^"\\\n])*"' + r"|'(?:\\.|[^'\\\n])*'|(?:#|//).*|/\*(?s:.*?)\*/"
_TOKEN = re.compile(_NOT_CODE + r"|([^\W\d]\w*)(?=( \w|[.(])?)")
_ACRONYM = re.compile(r"[A-Z]{2,}\d*(?![a-z])")
_APOSTROPHE = re.compile(r"(?<=\w\w)(?<!\bthe)(?<!\bof)(?<!\bif)(?<!\bin) (?=s \w)|(?<=n)(?<!\ban)(?<!\bin) (?=t\b)")
_ABBREVIATION = re.compile(r"\b(?:(e) (g)|(i) (e))\b")
_SMALL_WORDS = {"a", "an", "and", "as", "by", "for", "from", "has", "if", "in", "is", "not", "of", "on", "or", "to"}
_CONSTANTS = {"python": ("True", "False", "None")}
_USUAL = "API ASCII CPU CSV GPU HTML HTTP HTTPS IP JSON PDF SQL SSL TCP TLS UDP URI URL UTC UTF UUID XML"
# The article before a word whose first sound its letters tell. "U" and "h" do not, nor do capitals that are read out.
_ARTICLE = re.compile(
    r"(?<= )(?:(a)(?= (?!(?:and|as|in|is|if|on|or|of|one|once|eu\w+)\b)[aeioAEIO]\w)|an(?= [b-dfgj-np-tv-z][aeiou]))"
)


def as_sentence(found: Sequence[str], method: Pair) -> str:
    """Joins a summary's words, with a capital and a full stop, and with identifiers spelt as `method` spells them."""
    spellings, pieces, place = _spellings(method), [], 0
    while place < len(found):
        # The first word is nearly always a verb, even where an identifier begins with it.
        runs = (tuple(found[place:end]) for end in range(len(found) if place else 1, place, -1))
        run = next((x for x in runs if x in spellings), (found[place],))
        pieces.append(spellings.get(run, run[0]))
        place += len(run)
    text = _ABBREVIATION.sub(lambda x: ".".join(filter(None, x.groups())) + ".", _APOSTROPHE.sub("'", joined(pieces)))
    text = _ARTICLE.sub(lambda x: "an" if x[1] else "a", text)
    return text and text[0].upper() + text[1:].removesuffix(".") + "."


def _spellings(method: Pair) -> dict[tuple[str, ...], str]:
    """The spelling of each identifier of several words, and of each acronym, by its words."""
    usual = (*_USUAL.split(), *_CONSTANTS.get(method.language, ()))
    spellings: dict[tuple[str, ...], str] = {(name.lower(),): name for name in usual}
    found = dict.fromkeys([(method.owner, " "), *_TOKEN.findall(method.text[:_LONGEST])])
    for name, following in found:
        parts = tuple(words(name))
        # "Is empty" and "get value" are plain English, whichever methods the code calls.
        is_phrase = not name.lstrip("_")[:1].isupper() and (following == "(" or not _SMALL_WORDS.isdisjoint(parts))
        if len(parts) > 1 and not is_phrase:
            spellings.setdefault(parts, name.strip("_"))
        # A name all in capitals is an acronym where it is a type, and otherwise a constant.
        if not name.isupper() or (len(parts) == 1 and following):
            spellings.update(((acronym.lower(),), acronym) for acronym in _ACRONYM.findall(name))
    return spellings
