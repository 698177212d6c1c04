"""Finds a method's name in code that cannot be parsed, because a corpus has split it into tokens or words."""

import itertools
import re

from ptrjax.corpus.comments import without_comments

_HEADER_LENGTH = 600  # characters
_MOST_WORDS = 3  # of a name whose end is not marked
_MODIFIERS = "public protected private static final abstract synchronized native strictfp default"
_PRIMITIVES = "void boolean byte char short int long float double"
_OPENERS = frozenset(_MODIFIERS.split())
_SIMPLE_TYPES = frozenset(_PRIMITIVES.split())
_KEYWORDS = frozenset(["def", "func", "function", "fn"])
_AFTER_A_NAME = _OPENERS | _SIMPLE_TYPES | {"return", "if", "this", "throws", "try", "super", "self", "cls"}
_VERBS = frozenset(
    """get set is has to as create make build new find add remove read write load parse compute calculate generate
    convert copy clone next lookup retrieve fetch extract resolve do execute process select open init initialize
    put from of apply evaluate run call send save update delete insert check validate handle prepare""".split()  # noqa: SIM905
)
_DECLARATION = re.compile(rf"(?<!\S)(?:{'|'.join([*_MODIFIERS.split(), 'void', 'def'])})\s")
_BODY = re.compile(r"\)[\w\s,.]*\{")
_ANNOTATION = re.compile(r"@\s*[\w.]+\s*(?:\([^()]*\))?")
_TYPE_PARAMETERS = re.compile(rf"^(?:\s*(?:{'|'.join(_MODIFIERS.split())})\b)*\s*<(?:[^<>]|<[^<>]*>)*>")
_PYTHON_NAME = re.compile(r"(?:async\s+)?def\s+(\w+)\s*[(\[]")


def name_in(code: str) -> str:
    """Returns the name of the method that `code` declares. One that the corpus has split keeps its spaces.

    Where camel case is lost, as in `public hash map get user list ( )`, the name is a best guess.
    """
    text = without_comments(code).lstrip()[:_HEADER_LENGTH]
    if "@" in text.partition("(")[0]:
        declared = _DECLARATION.search(_BODY.split(text, maxsplit=1)[0])
        text = text[declared.start() :] if declared else _ANNOTATION.sub(" ", text)
    if found := _PYTHON_NAME.match(text):
        return found[1]
    header, bracket, rest = _TYPE_PARAMETERS.sub("", text).partition("(")
    if not bracket:
        return _among_words(re.findall(r"[\w$]+", header))
    *before, last = re.split(r"[>\]]", header)
    tokens = list(itertools.dropwhile(_OPENERS.__contains__, re.findall(r"[\w$]+", last)))
    return " ".join(tokens if before else tokens[_name_start(tokens, rest) :])


def _name_start(tokens: list[str], rest: str) -> int:
    """How many of `tokens` are the type that the method returns."""
    if len(tokens) < 2:
        return 0
    if tokens[0] in _KEYWORDS or (tokens[0] in _SIMPLE_TYPES and tokens[1] not in ("buffer", "array")):
        return 1
    if not " ".join(tokens).islower():
        return max((i for i, x in enumerate(tokens) if i and x[0].islower()), default=len(tokens) - 1)
    if verb := next((i for i, x in enumerate(tokens) if i and x in _VERBS), 0):
        return verb
    # The body often declares or makes a value of the type.
    return max((i for i in range(2, len(tokens)) if f" {' '.join(tokens[:i])} " in rest), default=1)


def _among_words(found: list[str]) -> str:
    """With no bracket after it, a name ends at a keyword or a repeated word."""
    found = list(itertools.dropwhile(lambda x: x in _OPENERS or x in ("override", "async"), found))
    if len(found) > 1 and found[0] == "def" and not (found[1].isalpha() and found[1].islower()):
        return found[1]  # it is not split
    name: list[str] = []
    for word in found[_name_start([x.lower() for x in found[: _MOST_WORDS + 1]], "") :][:_MOST_WORDS]:
        if name and (word in _AFTER_A_NAME or word in name or (word == "string" and name[-1] != "to")):
            break
        name.append(word)
    return " ".join(name)
