"""Removes comments and docstrings from code, since they may give the summary away."""

import re

_DEF = re.compile(r"^[ \t]*(?:async\s+)?def\s+[\w.]+\s*(?:[(\[]|$)", re.MULTILINE)
_TRIPLE_QUOTED = r'"""(?:\\.|[^\\])*?"""' + r"|'''(?:\\.|[^\\])*?'''"
_PYTHON_TOKEN = re.compile(
    rf"""(?P<comment>\#[^\n]*)
    |(?P<string>[rRuUbBfF]{{0,2}}(?:{_TRIPLE_QUOTED}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))
    |(?P<space>(?:[ \t\r]|\\\n)+)
    |[^"'\#()\[\]{{}}\n:;\\]+|.""",  # what can neither begin nor end a statement is one token, for speed
    re.DOTALL | re.VERBOSE,
)
_OPERATION = re.compile(r" *[.%]")
# Literals are matched so that a comment marker inside one is left alone. Funcom's text has spaces between symbols.
_TEXT_BLOCK = r'(?<!\A)"""[ \t]*\r?\n(?:\\.|[^\\])*?"""'
_LITERAL = r'"(?!"")(?:\\ ?.|[^"\\\n])*"' + r"|'(?!'')(?:\\ ?.|[^'\\\n])*'|`[^`]*`"
_LITERAL_OR_COMMENT = re.compile(
    rf"({_TEXT_BLOCK}|{_LITERAL})|{_TRIPLE_QUOTED}|/ ?/[^\n]*|/ ?\*.*?(?:\* ?/|$)|(?<!\.)#[^\n]*", re.DOTALL
)


def is_python(code: str) -> bool:
    """Returns whether the code's first function begins with `def` and, unlike in Groovy or Scala, has no braces."""
    if "def" not in code or not (found := _DEF.search(code)):
        return False
    before, line = code[: found.start()], code[found.start() :].partition("\n")[0]
    is_quoted = before.lstrip().startswith("/") or re.search(r"\)[\w\s,.]*\{", before)  # by Java, say
    return not is_quoted and not re.search(r"\)(: ?[\w\[\]]+)? ?=? ?\{", line)


def without_comments(code: str) -> str:
    """Removes comments: by Python's syntax if `is_python`, and otherwise by that of Java and its kin."""
    if is_python(code):
        return _without_docstrings(code)
    if "/" in code or "#" in code or '"""' in code or "'''" in code:
        return " ".join(filter(None, _LITERAL_OR_COMMENT.split(code)))
    return code


def _without_docstrings(code: str) -> str:
    """Drops each string that is a statement. `ast` would refuse Python 2, and code that is cut or on one line."""
    kept, depth, begins_statement = [], 0, True
    for token in _PYTHON_TOKEN.finditer(code):
        kind, text = token.lastgroup, token[0]
        is_docstring = kind == "string" and begins_statement and not _OPERATION.match(code, token.end())
        if is_docstring or kind in ("comment", "space"):
            kept.append(" ")
            continue
        kept.append(text)
        depth += (text in "([{") - (text in ")]}")
        begins_statement = (depth == 0 and text in "\n:;") or (begins_statement and text in "(\n")
    return "".join(kept)
