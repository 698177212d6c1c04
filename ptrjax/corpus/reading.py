"""The rules by which a corpus's text becomes words. The readers of each format are given them."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import ClassVar

from ptrjax.corpus.comments import is_python
from ptrjax.corpus.java import parse_java, tree_of
from ptrjax.corpus.pairs import Lazy, Pair
from ptrjax.corpus.words import FEWEST_WORDS, code_words, first_sentence
from ptrjax.formats.text import PathLike, decode, read_lines, reading, skipped


@dataclasses.dataclass(frozen=True)
class Reading:
    """Runs store hashes of words, so a change to these rules is a new edition. The old one stays, as a subclass."""

    encoding: str | None = None
    fewest_words: int = FEWEST_WORDS  # in a summary
    is_quiet: bool = False

    edition: ClassVar[int] = 2

    def lines(self, path: PathLike) -> Iterator[str]:
        return read_lines(path, self.encoding)

    def code(self, text: str) -> Iterable[str]:
        return Lazy(code_words, text)

    def summary(self, documentation: str) -> str:
        return first_sentence(documentation, self.fewest_words)

    def tree(self, code: str) -> Iterable[str] | None:
        return None if is_python(code) else Lazy(tree_of, code)

    def java(self, data: bytes, name: str) -> list[Pair]:
        """The methods that have a body."""
        with reading(name):
            file = parse_java(decode(data, self.encoding), name)
        if not self.is_quiet:
            file.report()
        return [file.pair(x, self.code(x.code), self.summary(x.documentation())) for x in file.methods if x.has_body]

    def skipped(self, what: str) -> None:
        if not self.is_quiet:
            skipped(what)
