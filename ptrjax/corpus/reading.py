"""`Reading`: the rules by which a corpus's text becomes words, which the readers of all formats share."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import ClassVar

from ptrjax.corpus.comments import is_python
from ptrjax.corpus.java import tree_of
from ptrjax.corpus.pairs import Lazy, Pair
from ptrjax.corpus.syntax import Language
from ptrjax.corpus.words import FEWEST_WORDS, code_words, first_sentence
from ptrjax.formats.text import PathLike, read_lines, reading, skipped


@dataclasses.dataclass(frozen=True)
class Reading:
    """How files are decoded, and how code, summaries and trees are split into words.

    Runs store hashes of their training methods' words, so any change to these rules needs a new `edition`, with the old
    rules kept as a subclass.

    Attributes:
        encoding: the files' encoding, if it is not UTF-8.
        fewest_words: a summary with fewer words counts as missing.
        is_quiet: whether to suppress warnings about skipped input.
        language: if given, only source files in this language are read.
    """

    encoding: str | None = None
    fewest_words: int = FEWEST_WORDS
    is_quiet: bool = False
    language: str | None = None

    edition: ClassVar[int] = 2

    def lines(self, path: PathLike) -> Iterator[str]:
        return read_lines(path, self.encoding)

    def code(self, text: str) -> Iterable[str]:
        return Lazy(code_words, text)

    def summary(self, documentation: str) -> str:
        return first_sentence(documentation, self.fewest_words)

    def tree(self, code: str) -> Iterable[str] | None:
        return None if is_python(code) else Lazy(tree_of, code)

    def source(self, data: bytes, name: str, language: Language) -> list[Pair]:
        """Parses a source file, and returns the methods that have a body."""
        with reading(name):
            file = language.parse(language.decode(data, self.encoding), name)
        if not self.is_quiet:
            file.report()
        methods = (x for x in file.methods if x.has_body)
        return [file.pair(x, self.code(x.code), file.summary(x, self.fewest_words)) for x in methods]

    def skipped(self, what: str) -> None:
        if not self.is_quiet:
            skipped(what)
