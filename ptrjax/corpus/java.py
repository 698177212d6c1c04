"""Java source -> methods, with their first Javadoc sentence and flattened syntax tree."""

import functools
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING

from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.words import code_words, first_sentence
from ptrjax.formats.text import PathLike, read_text, reading

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

MAX_BYTES = 2**24  # its syntax tree takes about a hundred times as much


@functools.cache
def _java() -> "Language":
    import tree_sitter
    import tree_sitter_java

    return tree_sitter.Language(tree_sitter_java.language())


@functools.cache
def _methods_query() -> "Query":
    from tree_sitter import Query

    return Query(_java(), "[(method_declaration) (constructor_declaration)] @method")


def read_java(path: PathLike) -> list[Pair]:
    with reading(path):
        return parse_java(read_text(path, MAX_BYTES), str(path))


def parse_java(text: str, file: str, *, bodies_only: bool = False) -> list[Pair]:
    """Each method and constructor, with the id `file:line:name`. A syntax error is a ValueError that names the line."""
    from tree_sitter import QueryCursor

    root = _parse(text)
    if root.has_error:
        node = root
        while not node.is_error and (faulty := [child for child in node.children if child.has_error]):
            node = faulty[0]
        raise ValueError(f"line {node.start_point[0] + 1} does not parse as Java")
    declaration = next((node for node in root.children if node.type == "package_declaration"), None)
    package = _text(declaration.named_children[-1]) if declaration else str(PurePath(file).parent)
    found = QueryCursor(_methods_query()).captures(root).get("method", [])
    return [
        Pair(
            f"{file}:{node.start_point[0] + 1}:{_text(node.child_by_field_name('name'))}",
            code_words(_text(node)),
            first_sentence(_javadoc(node)),
            _flattened(node),
            project=package,
            file=file,
        )
        for node in sorted(found, key=lambda node: node.start_byte)
        if not bodies_only or node.child_by_field_name("body")
    ]


def tree_of(method: str) -> Iterator[str]:
    """The flattened tree of a method that stands alone. It is parsed when first read."""
    root = _parse(f"class C {{{method}\n}}")
    body = root.children[0].child_by_field_name("body") or root
    yield from _flattened(next((node for node in body.named_children if not node.is_extra), body))


def _parse(text: str) -> "Node":
    from tree_sitter import Parser

    return Parser(_java()).parse(text.encode(errors="replace")).root_node


def _text(node: "Node | None") -> str:
    return node.text.decode() if node and node.text else ""


def _javadoc(method: "Node") -> str:
    node = method.prev_sibling
    while node and node.type.endswith("comment") and not _text(node).startswith("/**"):
        node = node.prev_sibling
    text = _text(node) if node and node.type == "block_comment" else ""
    return "" if text.startswith("/***") and text.endswith("**/") and "\n" not in text else text  # a banner


def _flattened(root: "Node") -> Iterator[str]:
    """A structure-based traversal (Hu et al., 2018) of node types only. A stack, since trees can be very deep."""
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
