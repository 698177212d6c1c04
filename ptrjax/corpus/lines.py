"""Corpora with a method on each line: Funcom's and TL-CodeSum's text files, and JSON lines."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ptrjax.corpus.names import name_in
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.words import without_markers
from ptrjax.formats.text import PathLike, printable, reading

_WITH_ID = re.compile(r"([^\t]*)\t(.*)|([^,\s]+),(.*)", re.DOTALL)
_JSON_KEYS = {
    "code": ("code", "func_code_string", "function", "method", "source"),
    "summary": ("summary", "docstring", "func_documentation_string", "comment", "nl"),
    "project": ("project", "repo", "repository_name", "package"),
    "file": ("file", "path", "func_path_in_repository"),
    "split": ("split", "partition", "split_name"),
    "id": ("id",),
    "name": ("name", "func_name"),
    "owner": ("owner",),
    "language": ("language",),
}


def split_named(name: str) -> str | None:
    """Returns "train", "val" or "test" if the name of a file, folder or field mentions that split."""
    match = re.search(r"(?<![a-z])(train|val|dev|test)(ing|id|idation)?(?![a-z])", name.lower())
    return match[1].replace("dev", "val") if match else None


def _lines(path: PathLike, rules: Reading) -> Iterator[tuple[int, str]]:
    with reading(path):
        numbered = enumerate(rules.lines(path), start=1)
        yield from ((number, line.rstrip("\n")) for number, line in numbered if not line.isspace())


def all_lines(path: PathLike, rules: Reading) -> list[str]:
    """The file's lines, stripped. Blank ones stay, since they hold a place where lines are matched by order."""
    with reading(path):
        lines = [line.strip(" \n") if line.strip() else "" for line in rules.lines(path)]
        if any("\0" in line for line in lines):
            raise ValueError("it is not text: it has NUL characters")
    return lines


def trimmed(lines: Sequence[str]) -> Sequence[str]:
    """Drops the blank lines at the end."""
    return lines[: max((number for number, line in enumerate(lines, start=1) if line), default=0)]


def have_ids(lines: Sequence[str]) -> bool:
    """Whether a file's lines begin with ids. A few that look so may be sentences such as "Returns, if any, ..."."""
    filled = list(filter(None, lines))
    return any("\t" in x.strip() for x in filled) or 2 * sum(bool(_WITH_ID.fullmatch(x)) for x in filled) > len(filled)


def aligned(lines: Sequence[str], count: int, path: PathLike, other: PathLike) -> list[str]:
    """Returns one of `path`'s lines for each of the `count` methods in `other`, dropping blank ones that are extra."""
    if len(trimmed(lines)) <= count <= len(lines):
        return list(lines[:count])
    if len(filled := list(filter(None, lines))) == count:
        return filled
    raise ValueError(
        f"{path} has {len(lines):,} lines and no ids, but {other} has {count:,} methods, so they cannot be matched"
    )


def _by_id(path: PathLike, rules: Reading) -> Iterator[tuple[str, str]]:
    for number, line in _lines(path, rules):
        if not (match := _WITH_ID.fullmatch(line)):
            raise ValueError(f"{path}: line {number}: expected an id, a tab or comma, and text; found {line[:40]!r}")
        yield (match[1] or match[3] or "").strip(), match[2] or match[4] or ""


def read_summaries(path: PathLike, rules: Reading | None = None) -> dict[str, str]:
    """Reads a file of references or predictions in Funcom's format.

    Args:
        path: a text file with an id, a tab or comma, and a summary on each line.
        rules: how to decode the file; by default as UTF-8.

    Returns:
        The summaries by id, as they are written, with any markers such as `<s>`.
    """
    summaries: dict[str, str] = {}
    for key, text in _by_id(path, rules or Reading()):
        if summaries.setdefault(key, text) != text:
            raise ValueError(f"{path}: method {key[:40]} has two different lines")
    return summaries


def format_predictions(predictions: Iterable[tuple[str, Iterable[str]]]) -> str:
    """Formats predictions as the text that `read_summaries` reads.

    Args:
        predictions: each method's id, and the tokens of its summary.

    Returns:
        A line for each method: its id, a tab, and the tokens between spaces.
    """
    return "".join(f"{printable(key)}\t{' '.join(tokens)}\n" for key, tokens in predictions)


def read_tdat_lines(path: Path, rules: Reading) -> Iterator[Pair]:
    """Reads lines that each hold an id, a tab, and `TDAT: code COM: <s> summary </s>`."""
    for key, text in _by_id(path, rules):
        code, marker, summary = text.rpartition("COM: ")
        if not marker or not code.startswith("TDAT:"):
            raise ValueError(f"{path}: method {key[:40]} is not of the form 'TDAT: code COM: summary'")
        code = code[5:].replace("<NL>", "\n")
        yield Pair(key, rules.code(code), without_markers(summary), name=name_in(code), language="java")


def read_parallel(code_file: Path, summary_file: Path, tree_file: Path | None, rules: Reading) -> Iterator[Pair]:
    """Reads code, summaries and perhaps trees from separate files, and joins them by id.

    A summary without Funcom's markers is taken for a documentation comment, and cut to its first sentence.
    """
    summaries, trees = read_summaries(summary_file, rules), tree_file and _by_id(tree_file, rules)
    for key, code in _by_id(code_file, rules):
        tree_key, tree = next(trees, (None, "")) if trees else (key, None)
        if key not in summaries or tree_key != key:
            lacking = tree_file if key in summaries else summary_file
            raise ValueError(f"{code_file}: method {key[:40]} has no matching line in {lacking}")
        text = summaries[key]
        summary = without_markers(text) if "<s>" in text else rules.summary(text)
        is_java = ".code" in code_file.suffixes
        nodes = tree.split() if tree else rules.tree(code) if is_java else None
        yield Pair(key, rules.code(code), summary, nodes, name=name_in(code), language="java")


def read_json_lines(path: Path, rules: Reading) -> Iterator[Pair]:
    """Reads JSON lines. A bad line is skipped with a warning, but a bad first line is a ValueError."""
    is_first, place = True, f"{path.resolve().parent.name}/{path.name}"
    for number, line in _lines(path, rules):
        try:
            yield _from_json(json.loads(line), f"{place}:{number}", rules)
        except (ValueError, RecursionError) as error:
            if is_first:
                raise ValueError(f"{path}: line {number}: {error}") from None
            rules.skipped(f"{path}: line {number}: {error}")
        is_first = False


def _from_json(record: object, default_id: str, rules: Reading) -> Pair:
    fields = {key.lower(): x for key, x in record.items() if x is not None} if isinstance(record, dict) else {}
    found = {role: next((fields[key] for key in keys if key in fields), None) for role, keys in _JSON_KEYS.items()}
    code, summary = found.pop("code"), found.pop("summary")
    if not isinstance(code, str) or not isinstance(summary, str):
        raise ValueError('expected a JSON object with the texts "code" and "summary"')
    project, file, split, key, name, owner, language = ("" if x is None else str(x) for x in found.values())
    summary = without_markers(summary) if summary.startswith("<s>") else rules.summary(summary)
    scope, _, name = name.rpartition(".")  # CodeSearchNet writes Class.method
    owner = owner or scope.rpartition(".")[2]
    pair = Pair(key or default_id, rules.code(code), summary, rules.tree(code), split_named(split), project, file)
    return pair._replace(name=name or name_in(code), owner=owner, language=language.lower(), text=code)
