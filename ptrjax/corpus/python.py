"""Python: its functions, their docstrings, and the rescue of files that do not parse."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ptrjax.corpus.docstrings import docstring_sentence
from ptrjax.corpus.pairs import Lazy
from ptrjax.corpus.python_blocks import functions
from ptrjax.corpus.syntax import Language, Method, SourceFile, first_error, flattened, left_out, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_OVERLOAD = re.compile(rb"^[ \t]*@[ \t]*(?:\w+\.)*overload[ \t]*(?:#.*)?$", re.MULTILINE)
_STRINGS = ("string", "concatenated_string", "parenthesized_expression")


def _method(node: "Node", source: bytes) -> Method | None:
    parent = node.parent
    whole = parent if parent and parent.type == "decorated_definition" else node
    if _OVERLOAD.search(source[whole.start_byte : node.start_byte]):
        return None
    body = node.child_by_field_name("body")
    statements = [x for x in body.named_children if not x.is_extra] if body else []
    docstring = _docstring(statements[0]) if statements else None
    code = source[whole.start_byte : whole.end_byte]
    if docstring is not None:
        first = statements.pop(0)
        after = source[first.end_byte : whole.end_byte].lstrip(b"; \t\n")
        code = source[whole.start_byte : first.start_byte] + (after or b"...")
    row, column = whole.start_point
    text = code.replace(b"\n" + source[whole.start_byte - column : whole.start_byte], b"\n").decode()
    has_body = any(source[x.start_byte : x.end_byte] != b"..." for x in statements)
    name = text_of(node.child_by_field_name("name"))
    return Method(name, row + 1, text, docstring or "", has_body, Lazy(_tree_of, text))


def _docstring(statement: "Node") -> str | None:
    """The value of a statement that is a plain string: not bytes, and not an f-string."""
    if statement.type != "expression_statement" or statement.children[0].type not in _STRINGS:
        return None
    match _parsed(f"({text_of(statement)}\n)"):
        case ast.Module(body=[ast.Expr(value=ast.Constant(value=str(text)))]):
            return text
    return None


def _tree_of(function: str) -> Iterator[str]:
    """Parses a function again, so that its tree does not tell whether it had a docstring."""
    root = PYTHON.tree(function.encode())
    return flattened(root.child(0) or root)


def _parsed(text: str) -> ast.Module | Exception:
    """Parses text as the running Python does, which may know newer syntax than the grammar."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of invalid escapes, which are not ours to mend
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:  # the last two: it is nested too deeply
        return error


def _by_indentation(text: str, name: str, root: "Node") -> SourceFile:
    """Parses each function by itself, since the grammar's own recovery may swallow those that follow an error."""
    methods, lost = [], []
    for block in functions(text):
        source = block.code.encode(errors="replace")
        tree = PYTHON.tree(source)
        found = [x for x in PYTHON.methods(tree, source)[:1] if x.name == block.name and x.line == 1]
        if tree.has_error and (not found or isinstance(_parsed(block.code), Exception)):
            lost.append(block.name)
        else:
            methods += [x._replace(line=block.line, owner=block.owner) for x in found]
    error = _parsed(text)
    if not isinstance(error, Exception) and not lost:
        return SourceFile(name, PYTHON, None, methods)
    fault = f"line {getattr(error, 'lineno', None) or first_error(root)} does not parse as Python{left_out(lost)}"
    return SourceFile(name, PYTHON, None, methods, fault, is_broken=True)


def _declared_encoding(data: bytes) -> str | None:
    """The encoding that a `# coding:` comment names, unless it is UTF-8."""
    if b"\0" in data:  # UTF-16, which Python itself refuses
        return None
    lines = (line.decode("ascii", "replace").encode() for line in io.BytesIO(data))  # else it insists on UTF-8
    try:
        name, _ = tokenize.detect_encoding(lambda: next(lines, b""))
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    return None if name == "utf-8" else name


PYTHON: Language = Language(
    name="python",
    suffix=".py",
    grammar="tree_sitter_python",
    query="(function_definition) @function (class_definition) @class",
    method=_method,
    sentence=docstring_sentence,
    rescue=_by_indentation,
    encoding=_declared_encoding,
)
