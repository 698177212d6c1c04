"""Parses Java source into methods, with their documentation comments and flattened syntax trees."""

import functools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from ptrjax.corpus.java_tokens import Tokens
from ptrjax.corpus.pairs import Lazy, Pair
from ptrjax.corpus.words import code_words, first_sentence
from ptrjax.formats.text import PathLike, printable, read_text, reading

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

MAX_BYTES = 2**24  # its syntax tree takes about a hundred times as much
_COMMENT = re.compile(r"/\*.*?\*/|///[^\n]*(?:\n[ \t]*///[^\n]*)*|//[^\n]*", re.DOTALL)
_BANNER = re.compile(r"/\*\*\*.*\*\*/\Z|(?:///.*+\s++)*?////")


class Method(NamedTuple):
    name: str
    line: int
    code: str
    comments: str  # all that lies between it and the code before it
    has_body: bool
    tree: Iterable[str]

    def documentation(self, openings: tuple[str, ...] = ("/**", "///")) -> str:
        """Returns the last documentation comment before the method, unless it is a decorative banner."""
        found = [comment for comment in _COMMENT.findall(self.comments) if comment.startswith(openings)]
        return found[-1] if found and not _BANNER.match(found[-1]) else ""


class JavaFile(NamedTuple):
    name: str
    package: str | None
    methods: list[Method]
    fault: str = ""  # where the grammar fails, and what came of that
    is_broken: bool = False  # it is certainly not Java, so methods may be lost
    is_parsed: bool = False  # the grammar took it as it stands

    def pair(self, method: Method, code: Iterable[str], summary: str) -> Pair:
        project = self.package or str(PurePath(self.name).parent)
        return Pair(f"{self.name}:{method.line}:{method.name}", code, summary, method.tree, None, project, self.name)

    def pairs(self) -> list[Pair]:
        return [self.pair(x, Lazy(code_words, x.code), first_sentence(x.documentation())) for x in self.methods]

    def report(self) -> None:
        """Logs the file's fault, if it has one. Raises a ValueError if it is broken and no method was found."""
        if self.is_broken and not self.methods:
            raise ValueError(f"{self.name}: {self.fault}")
        if self.fault:
            logging.getLogger("ptrjax").warning("%s", printable(f"{self.name}: {self.fault}"))


def read_java(path: PathLike, *, encoding: str | None = None) -> list[Pair]:
    """Reads every method and constructor of a Java file, documented or not.

    If part of the file does not parse, it logs a warning and returns the methods that it can still find.

    Args:
        path: the file, which may be compressed.
        encoding: its encoding, if it is not UTF-8.

    Returns:
        A `Pair` for each method, with the id `file:line:name`. An undocumented method has an empty summary.

    Examples:
        >>> import pathlib
        >>> from ptrjax.corpus import read_java
        >>> _ = pathlib.Path("A.java").write_text("class A { /** Counts the rows. */ int rowCount() { return n; } }")
        >>> [pair] = read_java("A.java")
        >>> pair.id, list(pair.code), pair.summary
        ('A.java:1:rowCount', ['int', 'row', 'count', 'return', 'n'], 'counts the rows')
    """
    file = open_java(path, encoding)
    file.report()
    return file.pairs()


def open_java(path: PathLike, encoding: str | None) -> JavaFile:
    with reading(path):
        return parse_java(read_text(path, MAX_BYTES, encoding), str(path))


def parse_java(text: str, name: str) -> JavaFile:
    """Parses a whole file, or methods without a class. Where the grammar fails, it matches brackets instead."""
    source = text.encode(errors="replace")
    root = _parse(source)
    if not root.has_error:
        declaration = next((node for node in root.children if node.type == "package_declaration"), None)
        package = _text(declaration.named_children[-1]) if declaration else None
        return JavaFile(name, package, _methods(root, source), is_parsed=True)
    tokens = Tokens(text)
    methods, lost, line, counted = [], [], 1, 0
    for span in tokens.methods():
        line, counted = line + text.count("\n", counted, span.start), max(counted, span.start)
        code = text[span.start : span.end]
        if span.end is not None and (tokens.is_balanced or not _parse_member(code).has_error):
            comments = text[span.comments_start : span.start]
            methods.append(Method(span.name, line, code, comments, span.has_body, Lazy(tree_of, code)))
        else:
            lost.append(span.name)
    if tokens.is_balanced and not _parse_member(text).has_error:
        return JavaFile(name, None, methods)
    fault = f"line {_first_error(root)} does not parse as Java"
    if tokens.is_balanced and (methods or tokens.types):
        fault += ", or is newer than the parser; every method is read all the same"
        return JavaFile(name, tokens.package(), methods, fault)
    fault += f", so {', '.join(lost[:5])}{' and more' * (len(lost) > 5)} is left out" if lost else ""
    return JavaFile(name, tokens.package(), methods, fault, is_broken=True)


def tree_of(method: str) -> Iterator[str]:
    """The flattened tree of a method that stands alone."""
    root = _parse_member(method)
    body = root.children[0].child_by_field_name("body") or root
    return _flattened(next((node for node in body.named_children if not node.is_extra), body))


@functools.cache
def _java() -> "Language":
    import tree_sitter
    import tree_sitter_java

    return tree_sitter.Language(tree_sitter_java.language())


@functools.cache
def _methods_query() -> "Query":
    from tree_sitter import Query

    return Query(_java(), "[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @method")


def _parse(source: bytes) -> "Node":
    from tree_sitter import Parser

    return Parser(_java()).parse(source).root_node


def _parse_member(code: str) -> "Node":
    return _parse(f"class C {{{code}\n}}".encode(errors="replace"))


def _first_error(node: "Node") -> int:
    """The line of the innermost error that comes first."""
    while faulty := [child for child in node.children if child.has_error]:
        node = faulty[0]
    return node.start_point[0] + 1


def _methods(root: "Node", source: bytes) -> list[Method]:
    from tree_sitter import QueryCursor

    methods = []
    for node in sorted(QueryCursor(_methods_query()).captures(root).get("method", []), key=lambda x: x.start_byte):
        before = node.prev_sibling
        while before and before.type.endswith("comment"):
            before = before.prev_sibling
        comments = source[before.end_byte if before else 0 : node.start_byte].decode()
        name, has_body = _text(node.child_by_field_name("name")), node.child_by_field_name("body") is not None
        methods.append(Method(name, node.start_point[0] + 1, _text(node), comments, has_body, Lazy(_flattened, node)))
    return methods


def _text(node: "Node | None") -> str:
    return node.text.decode() if node and node.text else ""


def _flattened(root: "Node") -> Iterator[str]:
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
