"""Finding methods by their brackets alone, in Java that the grammar cannot parse: broken, or newer than it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|"{3}(?:\\.|[^\\])*?"{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|\d[\w.]*|(?P<word>(?:[\w$]|\\u+[0-9a-fA-F]{4}|[^\x00-\x7f\s])+)|->|&&|\S",
    re.DOTALL,
)
_OPENING = {")": "(", "]": "[", "}": "{"}
_MODIFIERS = {"public", "protected", "private", "static", "final", "abstract", "default", "synchronized", "native"}
_CONTROL = {"if", "for", "while", "switch", "catch", "try", "synchronized"}
_NOT_IN_A_HEADER = {"new", "return", "throw", "else", "do", "case", "yield", "assert", "class", "interface", "enum"}
_DECLARING = ("class", "interface", "enum", "record")


class Span(NamedTuple):
    """Where a method lies in the text."""

    name: str
    comments_start: int
    start: int
    end: int | None  # None if its body is never closed
    has_body: bool


class Tokens:
    """A file's tokens without its comments, and which brackets match."""

    def __init__(self, text: str) -> None:
        self.matches = [match for match in _TOKEN.finditer(text) if match.lastgroup != "comment"]
        self.texts = [*(match[0] for match in self.matches), ""]  # the last stands for what is beyond either end
        self.partners: dict[int, int] = {}
        # Java of any version has no unclosed quote or bracket.
        self.is_balanced = not {'"', "'"} & set(self.texts)
        still_open: dict[str, list[int]] = {opening: [] for opening in _OPENING.values()}
        for place, token in enumerate(self.texts):
            if token in still_open:
                still_open[token].append(place)
            elif token in _OPENING and still_open[_OPENING[token]]:
                partner = still_open[_OPENING[token]].pop()
                self.partners |= {place: partner, partner: place}
            elif token in _OPENING:
                self.is_balanced = False
        self.is_balanced &= not any(still_open.values())
        # Each type's name, and the keyword that declares it.
        self.types = {
            self.texts[i + 1]: x for i, x in enumerate(self.texts) if x in _DECLARING and self._is_word(i + 1)
        }

    def package(self) -> str | None:
        if "package" not in self.texts:
            return None
        rest = self.texts[self.texts.index("package") + 1 :]
        return "".join(rest[: rest.index(";")]) if ";" in rest else None

    def methods(self) -> Iterator[Span]:
        for place, name in enumerate(self.texts):
            if not self._is_word(place) or name in _CONTROL or (body := self._body_after(place)) is None:
                continue
            has_body = self.texts[body] == "{"
            if (first := self._header_before(place, has_body)) is not None:
                last = self.partners.get(body) if has_body else body
                comments_start = self.matches[first - 1].end() if first else 0
                end = None if last is None else self.matches[last].end()
                yield Span(name, comments_start, self.matches[first].start(), end, has_body)

    def _is_word(self, place: int) -> bool:
        return 0 <= place < len(self.matches) and self.matches[place].lastgroup == "word"

    def _body_after(self, name: int) -> int | None:
        """The place of the `{` or `;` that would follow the parameters, if this were a method's name."""
        place = name + 1
        if self.texts[place] == "{" and self.types.get(self.texts[name]) == "record":
            return place
        if self.texts[place] != "(" or place not in self.partners:
            return None
        place = self.partners[place] + 1
        if self.texts[place] in ("throws", "[", "@"):
            while self._is_word(place) or self.texts[place] in (".", ",", "@", "[", "]"):
                place += 1
        return place if self.texts[place] in ("{", ";") else None

    def _header_before(self, name: int, has_body: bool) -> int | None:
        """The place of the first annotation, modifier or type; None if these are not a method's."""
        if self.texts[name - 1] in (".", "@", ",", "record"):
            return None
        first, rest = name, []
        while True:
            if (annotation := self._annotation_ending_at(first - 1)) is not None:
                first = annotation
            elif self._is_word(first - 1) or self.texts[first - 1] in (".", ",", "<", ">", "?", "[", "]", "&"):
                first -= 1
                rest += [] if self.texts[first] in _MODIFIERS else [self.texts[first]]
            else:
                break
        if _NOT_IN_A_HEADER.intersection(rest) or rest.count("<") != rest.count(">"):
            return None
        begins_member = self.texts[first - 1] in ("", ";", "{", "}")
        # Without a return type it is a constructor, a call or an enum's constant.
        if not rest or rest[0] in (",", "?", "&", "<", "["):
            return first if not rest and has_body and begins_member and self._may_construct(name) else None
        return first if has_body or begins_member else None

    def _may_construct(self, name: int) -> bool:
        return not self.types or self.texts[name] in self.types

    def _annotation_ending_at(self, place: int) -> int | None:
        if self.texts[place] == ")" and place in self.partners:
            place = self.partners[place] - 1
        while self._is_word(place) and self.texts[place - 1] == ".":
            place -= 2
        return place - 1 if self._is_word(place) and self.texts[place - 1] == "@" else None
