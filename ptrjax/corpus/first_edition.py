"""The first edition of the rules that turn text into words; see `Reading`. Never change it: saved hashes depend on it.

Runs whose `corpus.json` names no edition used these rules. They are kept only to resume those runs, and to recognise
the methods that they were trained on.
"""

import codecs
import html
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from ptrjax.corpus.java import JAVA, javadoc, tree_of
from ptrjax.corpus.pairs import Lazy, Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.syntax import Language, Method
from ptrjax.corpus.words import humps
from ptrjax.formats.text import PathLike, composed, decode, opened, reading

_IDENTIFIER = re.compile(r"[^\W_]+")
_LITERAL = r'"(?:\\ ?.|[^"\\\n])*"' + r"|'(?:\\ ?.|[^'\\\n]){1,8}'"
_LITERAL_OR_COMMENT = re.compile(
    rf'"{{3}}.*?"{{3}}|\'{{3}}.*?\'{{3}}|({_LITERAL})|/ ?/[^\n]*|/ ?\*.*?(?:\* ?/|$)|#[^\n]*', re.DOTALL
)
_BLOCK_TAG = re.compile(r"^\s*@\w|\s@(param|return|throws|exception|see|since|deprecated)\b", re.MULTILINE)
_INLINE_TAG = re.compile(r"\{@(\w+)\s*([^{}]*)\}")
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\.(\s|$)|(?<=\S)\s*(<(p|pre|ul|ol|table|h\d)\b|\n\s*\n)", re.I
)


class FirstReading(Reading):
    edition = 1

    def lines(self, path: PathLike) -> Iterator[str]:
        with opened(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            yield from file

    def code(self, text: str) -> Iterable[str]:
        return _words(" ".join(filter(None, _LITERAL_OR_COMMENT.split(text))))

    def summary(self, documentation: str) -> str:
        text = re.sub(r"^\s*/\*+|\*+/\s*$|^[ \t]*\*+", " ", documentation[:4000], flags=re.MULTILINE)
        text = _BLOCK_TAG.split(re.sub(r"<!--.*?-->", " ", text, flags=re.DOTALL), maxsplit=1)[0]
        text = _INLINE_TAG.sub(_inline_text, _INLINE_TAG.sub(_inline_text, text))
        sentence = _SENTENCE_END.split(text, maxsplit=1)[0]
        found = list(_words(html.unescape(re.sub(r"</?\w[^<>]*>", " ", sentence))))
        return " ".join(found) if len(found) >= 3 else ""

    def tree(self, code: str) -> Iterable[str]:
        return Lazy(tree_of, code)

    def source(self, data: bytes, name: str, language: Language) -> list[Pair]:
        """Returns the methods that have a body. Those that this edition skipped get no summary."""
        if language is not JAVA:
            return []
        with reading(name):
            file = JAVA.parse(_decoded(data), name)
        was_read = file.is_parsed and PurePath(name).suffix.lower() == ".java"

        def summary(method: Method) -> str:
            is_compact = next(iter(method.tree)) == "(compact_constructor_declaration"
            return self.summary(javadoc(method.comments, ("/**",))) if was_read and not is_compact else ""

        return [file.pair(x, self.code(x.code), summary(x)) for x in file.methods if x.has_body]


def _decoded(data: bytes) -> str:
    """Decodes a file as this edition did: if it is not UTF-8 or UTF-16, all of it in one legacy encoding."""
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            data.decode()
        except UnicodeDecodeError:
            data = data.decode("mac_roman" if b"\r" in data and b"\n" not in data else "cp1252", "replace").encode()
    return decode(data)


def _words(text: str) -> Iterator[str]:
    return itertools.chain.from_iterable(map(humps, _IDENTIFIER.findall(composed(text))))


def _inline_text(tag: re.Match[str]) -> str:
    name, content = tag.groups()
    if name in ("link", "linkplain"):
        reference, label = re.match(r"([^\s(]*)(?:\([^)]*\))?\s*(.*)", content, re.DOTALL).groups()  # type: ignore[union-attr]
        content = label or re.split(r"[.#]", reference)[-1]
    escaped = html.escape(content.replace(".", " ")) if name in ("code", "literal") else content
    return {"inheritDoc": ". ", "return": f"returns {escaped}. "}.get(name, escaped)
