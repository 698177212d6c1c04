"""Reads NeuralCodeSum's corpora, which are matched line by line, and the JSON lines that it predicts."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ptrjax.corpus.lines import aligned, all_lines, trimmed
from ptrjax.corpus.names import name_in
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.formats.text import PathLike, plain_name

CODE_FILES = _SPLIT, _WHOLE = "code.original_subtoken", "code.original"


def reader(file: Path, beside: Callable[[str], Path | None]) -> Callable[[Reading], Iterator[Pair]]:
    """Returns the reader of either of `CODE_FILES`. `beside` finds a file in the same folder."""
    if not (summaries := beside("javadoc.original")):
        raise FileNotFoundError(f"{file} needs javadoc.original beside it")
    return functools.partial(_read, beside(_SPLIT) or file, summaries, beside(_WHOLE))


def without_twins(files: list[Path]) -> list[Path]:
    """Drops each `code.original` that has the same methods beside it, split into subtokens."""
    folders = {file.parent for file in files if plain_name(file).name == _SPLIT}
    return [file for file in files if plain_name(file).name != _WHOLE or file.parent not in folders]


def _read(code_file: Path, summary_file: Path, named_file: Path | None, rules: Reading) -> Iterator[Pair]:
    """The words are those that NeuralCodeSum's models read. `named_file` has the identifiers whole."""
    methods = trimmed(all_lines(code_file, rules))

    def matching(file: Path) -> list[str]:
        return aligned(all_lines(file, rules), len(methods), file, code_file)

    folder, named = code_file.resolve().parent.name, matching(named_file) if named_file else methods
    for number, (code, summary, whole) in enumerate(zip(methods, matching(summary_file), named, strict=True), start=1):
        if code:
            yield _pair(f"{folder}:{number}", code, summary, name_in(whole), rules)


def read_json_predictions(lines: Sequence[str], path: PathLike, rules: Reading) -> Iterator[tuple[Pair, str]]:
    """Yields each method, with its reference, and its best prediction."""
    for number, line in enumerate(lines, start=1):
        try:
            if line:
                record = json.loads(line)
                texts = record["code"], _first(record["references"]), _first(record["predictions"])
                code, reference, predicted = map(str.strip, texts)
                yield _pair(str(record["id"]), code, reference, name_in(code), rules), predicted.replace("<blank>", "")
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ValueError(
                f"{path}: line {number}: expected NeuralCodeSum's JSON, with id, code, predictions and references"
            ) from None


def _first(texts: str | list[str]) -> str:
    return texts if isinstance(texts, str) else texts[0]


def _pair(key: str, code: str, summary: str, name: str, rules: Reading) -> Pair:
    is_java = code.endswith("}") and "def " not in code.partition("{")[0]  # its Python has lost most punctuation
    tree, language = (rules.tree(code), "java") if is_java else (None, "python" if "def " in code else "")
    return Pair(key, rules.code(code), rules.summary(summary), tree, name=name, language=language)
