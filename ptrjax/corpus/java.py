"""Java: its methods and constructors, their documentation comments, and the rescue of files that do not parse."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ptrjax.corpus.java_tokens import Tokens
from ptrjax.corpus.pairs import Lazy, Pair
from ptrjax.corpus.sentences import plain_first_sentence
from ptrjax.corpus.syntax import Language, Method, SourceFile, first_error, flattened, left_out, text_of
from ptrjax.formats.text import PathLike

if TYPE_CHECKING:
    from tree_sitter import Node

_COMMENT = re.compile(r"/\*.*?\*/|///[^\n]*(?:\n[ \t]*///[^\n]*)*|//[^\n]*", re.DOTALL)
_BANNER = re.compile(r"/\*\*\*.*\*\*/\Z|(?:///.*+\s++)*?////")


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
    file = JAVA.open(path, encoding)
    file.report()
    return file.pairs()


def javadoc(comments: str, openings: tuple[str, ...] = ("/**", "///")) -> str:
    """Returns the last documentation comment among `comments`, unless it is a decorative banner."""
    found = [comment for comment in _COMMENT.findall(comments) if comment.startswith(openings)]
    return found[-1] if found and not _BANNER.match(found[-1]) else ""


def tree_of(method: str) -> Iterator[str]:
    """The flattened tree of a method that stands alone."""
    root = _parse_member(method)
    body = root.children[0].child_by_field_name("body") or root
    return flattened(next((node for node in body.named_children if not node.is_extra), body))


def _method(node: "Node", source: bytes) -> Method:
    before = node.prev_sibling
    while before and before.type.endswith("comment"):
        before = before.prev_sibling
    comments = source[before.end_byte if before else 0 : node.start_byte].decode()
    name, has_body = text_of(node.child_by_field_name("name")), node.child_by_field_name("body") is not None
    line, tree = node.start_point[0] + 1, Lazy(flattened, node)
    return Method(name, line, text_of(node), javadoc(comments), has_body, tree, comments=comments)


def _package(root: "Node") -> str | None:
    declaration = next((node for node in root.children if node.type == "package_declaration"), None)
    return text_of(declaration.named_children[-1]) if declaration else None


def _by_brackets(text: str, name: str, root: "Node") -> SourceFile:
    """Reads methods without a class, and files where the grammar fails, by matching brackets."""
    tokens = Tokens(text)
    methods, lost, line, counted = [], [], 1, 0
    for span in tokens.methods():
        line, counted = line + text.count("\n", counted, span.start), max(counted, span.start)
        code = text[span.start : span.end]
        if span.end is not None and (tokens.is_balanced or not _parse_member(code).has_error):
            comments, tree = text[span.comments_start : span.start], Lazy(tree_of, code)
            methods.append(Method(span.name, line, code, javadoc(comments), span.has_body, tree, comments=comments))
        else:
            lost.append(span.name)
    if tokens.is_balanced and not _parse_member(text).has_error:
        return SourceFile(name, JAVA, None, methods)
    fault = f"line {first_error(root)} does not parse as Java"
    if tokens.is_balanced and (methods or tokens.types):
        fault += ", or is newer than the parser; every method is read all the same"
        return SourceFile(name, JAVA, tokens.package(), methods, fault)
    return SourceFile(name, JAVA, tokens.package(), methods, fault + left_out(lost), is_broken=True)


def _parse_member(code: str) -> "Node":
    return JAVA.tree(f"class C {{{code}\n}}".encode(errors="replace"))


JAVA: Language = Language(
    name="java",
    suffix=".java",
    grammar="tree_sitter_java",
    query="""[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @function
        [(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)] @class""",
    method=_method,
    sentence=plain_first_sentence,
    rescue=_by_brackets,
    package=_package,
)
