"""Finds the corpus files at a path, and picks a reader for each by its name."""

import functools
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ptrjax.corpus import lines
from ptrjax.corpus.funcom import read_funcom_pickle
from ptrjax.corpus.java import JAVA
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.syntax import MAX_BYTES
from ptrjax.formats.text import PathLike, check_bytes, decode, plain_name, read_bytes, reading

_KINDS = ".java, .zip, .jar, .jsonl, .tsv, .code with .nl, tdats.* with coms.*, or dataset.pkl"
Reader = Callable[[Reading], Iterator[Pair]]


def read_pairs(path: PathLike, *, encoding: str | None = None) -> Iterator[Pair]:
    """Reads the documented methods of a corpus. It logs a warning about whatever it leaves out.

    Args:
        path: a file or folder of Java source, or a corpus in any format that docs/summarizing.md lists.
        encoding: the files' encoding, if it is not UTF-8.

    Returns:
        An iterator over the methods whose summary is not empty. Files are read as it advances.
    """
    return documented_methods(path, Reading(encoding))


def documented_methods(path: PathLike, rules: Reading) -> Iterator[Pair]:
    count = left_out = 0
    for methods in methods_by_file(path, rules).values():
        for pair in methods:
            count += 1
            if pair.summary:
                yield pair
            else:
                left_out += 1
    if left_out:
        rules.skipped(f"{left_out:,} of {count:,} methods, for want of a summary of {rules.fewest_words} words or more")


def methods_by_file(path: PathLike, rules: Reading) -> dict[Path, Iterator[Pair]]:
    """Returns a lazy iterator over each file's methods, with or without a summary."""
    decode(b"", rules.encoding)  # an unknown encoding is one error, not one for each file
    path = Path(path)
    root = path if path.is_dir() else path.parent
    readers = {file: reader for file in _candidates(path) if (reader := _reader(file, root))}
    if not readers:
        raise ValueError(f"{path} holds no code with summaries. It must be, or have, {_KINDS}")

    def methods(file: Path) -> Iterator[Pair]:
        # In Java source, a folder named test holds unit tests.
        names = () if plain_name(file).suffix in (".java", ".zip", ".jar") else file.relative_to(root).parts[::-1]
        split = next(filter(None, map(lines.split_named, names)), None)
        return (pair._replace(split=split) if split and not pair.split else pair for pair in readers[file](rules))

    return {file: methods(file) for file in readers}


def _candidates(path: Path) -> list[Path]:
    """Lists the files to read: only the Java files if there are any, else only `dataset.pkl`, else all."""
    if not stat.S_ISDIR(path.stat().st_mode):
        return [path]
    files = sorted(
        x for x in path.rglob("*") if _is_visible(x.relative_to(path)) and x.is_file() and x.suffix != ".json"
    )
    if any(x.suffix == ".java" for x in files):
        return [x for x in files if plain_name(x).suffix == ".java"]
    return [x for x in files if x.name == "dataset.pkl"] or files


def has_reader(file: PathLike) -> bool:
    return _reader(Path(file), Path(file).parent) is not None


def _is_visible(relative: Path) -> bool:
    return not any(part.startswith(".") or part == "__MACOSX" for part in relative.parts)


def _reader(file: Path, root: Path) -> Reader | None:
    name = plain_name(file)
    suffix, stem = name.suffix.lower(), name.name.partition(".")[0]

    def beside(other: str) -> Path | None:
        return next((x for x in sorted(file.parent.iterdir()) if plain_name(x).name == other), None)

    if suffix == ".java":
        return functools.partial(_java, str(file.relative_to(root)), functools.partial(read_bytes, file, MAX_BYTES))
    if suffix == ".code" or (stem in ("tdats", "dats") and suffix != ".tok"):
        wanted = f"{name.stem}.nl" if suffix == ".code" else name.name.replace(stem, "coms", 1)
        if not (summaries := beside(wanted)):
            raise FileNotFoundError(f"{file} needs {wanted} beside it")
        trees = None if suffix == ".code" else beside(name.name.replace(stem, "smls", 1))
        return functools.partial(lines.read_parallel, file, summaries, trees)
    readers: dict[str, Callable[[Path, Reading], Iterator[Pair]]] = {
        **dict.fromkeys((".zip", ".jar"), _archive),
        **dict.fromkeys((".jsonl", ".ndjson", ".json"), lines.read_json_lines),
        ".tsv": lines.read_tdat_lines,
        ".pkl": read_funcom_pickle,
    }
    return functools.partial(readers[suffix], file) if suffix in readers else None


def _archive(path: Path, rules: Reading) -> Iterator[Pair]:
    def read(entry: zipfile.ZipInfo) -> bytes:
        check_bytes(entry.file_size, MAX_BYTES)
        return archive.read(entry)

    try:
        with zipfile.ZipFile(path) as archive:
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                if entry.filename.endswith(".java") and _is_visible(Path(entry.filename)):
                    yield from _java(entry.filename, functools.partial(read, entry), rules)
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path}: {error}") from None


def _java(name: str, read: Callable[[], bytes], rules: Reading) -> Iterator[Pair]:
    try:
        with reading(name):
            data = read()
        yield from rules.source(data, name, JAVA)
    except ValueError as error:
        rules.skipped(str(error))
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        rules.skipped(f"{name}: {error}")
