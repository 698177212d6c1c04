"""Finding functions by their indentation alone, in Python that the grammar cannot parse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\#[^\n]*|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\\n"""
    r"|(?P<opening>[(\[{])|(?P<closing>[)\]}])|(?P<indent>\n[ \t]*+)(?=[^\s#])",
    re.DOTALL,
)
_HEADER = re.compile(r"(?:async[ \t]+)?(def|class)[ \t]+(\w+)|(@)\w")


class Block(NamedTuple):
    """A function with its decorators, moved to the left margin."""

    name: str
    owner: str
    line: int
    code: str


class _Statement(NamedTuple):
    start: int
    line: int
    indent: str
    kind: str  # "def", "class", "@" or ""
    name: str


def functions(text: str) -> list[Block]:
    text = f"\n{text}\n."  # so that the first statement follows a line's end, and a last one closes every block
    blocks, decorator = [], None
    still_open: list[_Statement] = []
    for statement in _statements(text):
        while still_open and len(still_open[-1].indent) >= len(statement.indent):
            if (closed := still_open.pop()).kind == "def":
                owner = next((x.name for x in reversed(still_open) if x.kind == "class"), "")
                code = text[closed.start : statement.start].replace(f"\n{closed.indent}", "\n")
                blocks.append(Block(closed.name, owner, closed.line, code.rstrip()))
        first = decorator or statement
        if statement.name:
            still_open.append(statement._replace(start=first.start, line=first.line))
        decorator = first if statement.kind == "@" else None
    return sorted(blocks, key=lambda block: block.line)


def _statements(text: str) -> Iterator[_Statement]:
    """Yields the statements that begin a line. A definition begins one even if a bracket was left open."""
    depth = line = counted = 0
    for token in _TOKEN.finditer(text):
        depth = max(0, depth + (token.lastgroup == "opening") - (token.lastgroup == "closing"))
        if token.lastgroup != "indent":
            continue
        start = token.end()
        if (header := _HEADER.match(text, start)) or not depth or start == len(text) - 1:
            depth, line, counted = 0, line + text.count("\n", counted, start), start
            kind, name = (header[1] or header[3], header[2] or "") if header else ("", "")
            yield _Statement(start, line, token[0][1:], kind, name)
