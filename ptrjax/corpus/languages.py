"""The languages that ptrjax reads, and their source files on disk."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ptrjax.corpus.comments import is_python
from ptrjax.corpus.java import JAVA
from ptrjax.corpus.python import PYTHON
from ptrjax.corpus.syntax import MAX_BYTES, Language, SourceFile
from ptrjax.formats.text import PathLike, plain_name, read_bytes, reading, skipped

LANGUAGES = {language.name: language for language in (JAVA, PYTHON)}
_NOT_OWN = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def language_named(name: str) -> Language:
    if name not in LANGUAGES:
        raise ValueError(f"language must be {' or '.join(LANGUAGES)}, not {name!r}")
    return LANGUAGES[name]


def language_of(path: PathLike) -> Language | None:
    """The language that a file's name says, whatever its compression."""
    suffix = plain_name(path).suffix.lower()
    return next((language for language in LANGUAGES.values() if language.suffix == suffix), None)


def parse_source(text: str, name: str = "code", language: str | None = None) -> SourceFile:
    """Parses a whole file's text, or functions that stand alone.

    Args:
        text: the code.
        name: what to call it in ids and messages.
        language: "java" or "python". By default the suffix of `name` decides and, failing that, the code: it is Python
            if its first function begins with `def`.

    Returns:
        The file. Its `report()` tells of any part that does not parse.
    """
    found = language_named(language) if language else language_of(name) or (PYTHON if is_python(text) else JAVA)
    return found.parse(text, name)


def open_source(path: PathLike, encoding: str | None = None) -> SourceFile:
    """Reads and parses a source file. Its suffix or, failing that, its code decides the language.

    Args:
        path: the file, which may be compressed.
        encoding: its encoding, if it is not UTF-8 and the file does not declare it.

    Returns:
        The file. Its `report()` tells of any part that does not parse.
    """
    with reading(path):
        data = read_bytes(path, MAX_BYTES)
        language = language_of(path) or (PYTHON if is_python(data.decode(errors="replace")) else JAVA)
        file = language.parse(language.decode(data, encoding), str(path))
        if file.fault and not language_of(path):
            raise ValueError("it is not named .java or .py, and does not parse as either. No other language is read")
        return file


def source_files(path: PathLike) -> list[Path]:
    """Lists the source files under a folder.

    Args:
        path: a folder; or a file, which is listed whatever its name.

    Returns:
        The Java and Python files in order, but for hidden ones, virtual environments and installed packages.
    """
    if not stat.S_ISDIR(os.stat(path).st_mode):
        return [Path(path)]
    return sorted(filter(language_of, own_files(Path(path))))


def own_files(root: Path) -> Iterator[Path]:
    """Yields the files under a folder that are its project's own. Links to folders are not followed."""
    for folder, folders, files in root.walk(on_error=lambda error: skipped(f"{error.filename}: {error.strerror}")):
        folders[:] = [name for name in folders if _is_own(folder / name)]
        yield from (folder / name for name in files if not name.startswith(".") and os.path.isfile(folder / name))


def _is_own(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)
    return not (folder.name.startswith(".") or folder.name in _NOT_OWN or is_environment)
