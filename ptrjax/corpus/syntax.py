"""`Language`, which says where a language's functions and their documentation lie, and the parser that follows it."""

import functools
import importlib
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from ptrjax.corpus.pairs import Lazy, Pair
from ptrjax.corpus.words import FEWEST_WORDS, code_words, sentence_words
from ptrjax.formats.text import PathLike, decode, plain_name, printable, read_bytes, reading

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

MAX_BYTES = 2**24  # its syntax tree takes about a hundred times as much


class Method(NamedTuple):
    """A method, constructor or function, as it stands in a file."""

    name: str
    line: int
    code: str  # without its documentation
    documentation: str
    has_body: bool
    tree: Iterable[str]
    owner: str = ""  # the innermost named class around it
    comments: str = ""  # in Java, all that lies between it and the code before it

    @property
    def is_documented(self) -> bool:
        return bool(self.documentation.strip("/* \t\n"))


class Language(NamedTuple):
    """All that ptrjax knows of a programming language.

    Attributes:
        name: its name in lower case, as in `Pair.language`.
        suffix: how its files' names end.
        grammar: the module that has its tree-sitter grammar.
        query: a tree-sitter query that captures each `@function`, and each `@class` that may own one.
        method: reads a function's node, given the file's bytes; None if the node only declares a type.
        sentence: the first sentence of a function's documentation, as plain text.
        rescue: reads a file that the grammar refuses, given its text, its name and the tree with the errors.
        package: the package that a file's tree declares, if any.
        encoding: the encoding that a file's bytes declare, if any.
    """

    name: str
    suffix: str
    grammar: str
    query: str
    method: Callable[["Node", bytes], Method | None]
    sentence: Callable[[str], str]
    rescue: Callable[[str, str, "Node"], "SourceFile"]
    package: Callable[["Node"], str | None] = lambda root: None
    encoding: Callable[[bytes], str | None] = lambda data: None

    def open(self, path: PathLike, encoding: str | None = None) -> "SourceFile":
        with reading(path):
            return self.parse(self.decode(read_bytes(path, MAX_BYTES), encoding), str(path))

    def decode(self, data: bytes, encoding: str | None = None) -> str:
        """Decodes a file. `encoding` serves for one that does not declare its own."""
        return decode(data, self.encoding(data) or encoding)

    def parse(self, text: str, name: str) -> "SourceFile":
        source = text.encode(errors="replace")
        root = self.tree(source)
        if root.has_error:
            return self.rescue(text, name, root)
        return SourceFile(name, self, self.package(root), self.methods(root, source), is_parsed=True)

    def tree(self, source: bytes) -> "Node":
        from tree_sitter import Parser

        return Parser(_compiled(self.grammar, self.query)[0]).parse(source).root_node

    def methods(self, root: "Node", source: bytes) -> list[Method]:
        from tree_sitter import QueryCursor

        captures = QueryCursor(_compiled(self.grammar, self.query)[1]).captures(root)
        methods = []
        classes: list[tuple[int, str]] = []  # where each open class ends, and its name
        for kind, node in sorted(((k, x) for k, nodes in captures.items() for x in nodes), key=_start):
            while classes and classes[-1][0] <= node.start_byte:
                classes.pop()
            if kind == "class":
                classes.append((node.end_byte, text_of(node.child_by_field_name("name"))))
            elif method := self.method(node, source):
                methods.append(method._replace(owner=classes[-1][1]) if classes else method)
        return methods


class SourceFile(NamedTuple):
    """A parsed file, with all its methods in order, documented or not."""

    name: str
    language: Language
    package: str | None
    methods: list[Method]
    fault: str = ""  # where the grammar fails, and what came of that
    is_broken: bool = False  # it is certainly faulty, so methods may be lost
    is_parsed: bool = False  # the grammar took it as it stands

    def pair(self, method: Method, code: Iterable[str], summary: str) -> Pair:
        folder, module = _place(self.name, self.language.suffix)
        return Pair(
            f"{self.name}:{method.line}:{method.name}",
            code,
            summary,
            method.tree,
            project=self.package or folder,
            file=self.name,
            name=method.name,
            owner=method.owner or module,
            language=self.language.name,
            text=method.code,
        )

    def summary(self, method: Method, fewest_words: int = FEWEST_WORDS) -> str:
        return sentence_words(self.language.sentence(method.documentation), fewest_words)

    def pairs(self, *, undocumented: bool = False) -> list[Pair]:
        """Returns a `Pair` for each method or, with `undocumented`, for each one that has no documentation."""
        methods = (x for x in self.methods if not (undocumented and x.is_documented))
        return [self.pair(x, Lazy(code_words, x.code), self.summary(x)) for x in methods]

    def report(self) -> None:
        """Logs the file's fault, if it has one. Raises a ValueError if it is broken and no method was found."""
        if self.is_broken and not self.methods:
            raise ValueError(f"{self.name}: {self.fault}")
        if self.fault:
            logging.getLogger("ptrjax").warning("%s", printable(f"{self.name}: {self.fault}"))


def left_out(names: list[str]) -> str:
    """The end of a fault's message, which names the methods that are lost."""
    verb = "are" if names[1:] else "is"
    return f", so {', '.join(names[:5])}{' and more' * (len(names) > 5)} {verb} left out" if names else ""


def first_error(node: "Node") -> int:
    """The line of the innermost error that comes first."""
    while faulty := [child for child in node.children if child.has_error]:
        node = faulty[0]
    return node.start_point[0] + 1


def text_of(node: "Node | None") -> str:
    return node.text.decode() if node and node.text else ""


def flattened(root: "Node") -> Iterator[str]:
    """Yields a tree's node types in structure-based traversal (Hu et al., 2018).

    It uses a stack and not recursion, since trees can be very deep.
    """
    pending: list[Node | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
        elif children := [child for child in node.named_children if not child.type.endswith("comment")]:
            yield f"({node.type}"
            pending += [f"){node.type}", *reversed(children)]
        else:
            yield node.type


def _start(capture: tuple[str, "Node"]) -> int:
    return capture[1].start_byte


@functools.lru_cache(maxsize=1)
def _place(name: str, suffix: str) -> tuple[str, str]:
    """A file's folder, and its module's name; code that comes from no file has none."""
    folder, plain = PurePath(name).parent, plain_name(name)
    module = plain.stem if plain.suffix.lower() == suffix else ""
    return str(folder), folder.name if module == "__init__" else module


@functools.cache
def _compiled(grammar: str, query: str) -> tuple["tree_sitter.Language", "tree_sitter.Query"]:
    import tree_sitter

    language = tree_sitter.Language(importlib.import_module(grammar).language())
    return language, tree_sitter.Query(language, query)
