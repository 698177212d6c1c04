"""Finds the corpus files at a path, and picks a reader for each by its name."""

import functools
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ptrjax.corpus import lines, neuralcodesum
from ptrjax.corpus.funcom import read_funcom_pickle
from ptrjax.corpus.languages import LANGUAGES, language_named, language_of, own_files
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.python import PYTHON
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.syntax import MAX_BYTES, Language
from ptrjax.formats.text import PathLike, check_bytes, decode, plain_name, read_bytes, reading

_ARCHIVES = (".zip", ".jar", ".whl")
_SOURCES = (*_ARCHIVES, *(language.suffix for language in LANGUAGES.values()))
_KINDS = ".java, .py, .zip, .jar, .whl, .jsonl, .tsv, .code with .nl, tdats.* with coms.*, code.original or dataset.pkl"
Reader = Callable[[Reading], Iterator[Pair]]


def read_pairs(path: PathLike, *, encoding: str | None = None, language: str | None = None) -> Iterator[Pair]:
    """Reads the documented methods of a corpus. It logs a warning about whatever it leaves out.

    Args:
        path: a file or folder of Java or Python source, or a corpus in any format that docs/corpora.md lists.
        encoding: the files' encoding, if it is not UTF-8.
        language: "java" or "python", to read only that language's source files. By default, a folder or archive that
            has both is read as Java.

    Returns:
        An iterator over the methods whose summary is not empty. Files are read as it advances.
    """
    return documented_methods(path, Reading(encoding, language=language))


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
    readers = {file: reader for file in _candidates(path, rules) if (reader := _reader(file, root))}
    if not readers and rules.language:
        raise ValueError(f"{path} holds no {rules.language.title()} source")
    if not readers:
        raise ValueError(f"{path} holds no code with summaries. It must be, or have, {_KINDS}")

    def methods(file: Path) -> Iterator[Pair]:
        # In source code, a folder named test holds unit tests.
        names = () if plain_name(file).suffix in _SOURCES else file.relative_to(root).parts[::-1]
        split = next(filter(None, map(lines.split_named, names)), None)
        return (pair._replace(split=split) if split and not pair.split else pair for pair in readers[file](rules))

    return {file: methods(file) for file in readers}


def _candidates(path: Path, rules: Reading) -> list[Path]:
    """Lists the files to read: the first that a folder has of Java files, `dataset.pkl`, other corpora and Python."""
    wanted = language_named(rules.language) if rules.language else None
    if not stat.S_ISDIR(path.stat().st_mode):
        return [path] if not wanted or wanted in _languages(path) else []
    own = sorted(x for x in own_files(path) if x.suffix != ".json")
    if wanted:
        return [x for x in own if wanted in _languages(x)]
    python = [x for x in own if _languages(x) == [PYTHON]]
    if python and not any(x.suffix == ".java" for x in own) and not any(map(_is_other_data, own)):
        return python
    if python:
        _note_python(path, len(python), rules)
    files = sorted(
        x for x in path.rglob("*") if _is_visible(x.relative_to(path)) and x.is_file() and x.suffix != ".json"
    )
    if any(x.suffix == ".java" for x in files):
        return [x for x in files if plain_name(x).suffix == ".java"]
    files = neuralcodesum.without_twins(files)
    return [x for x in files if x.name == "dataset.pkl"] or [x for x in files if _languages(x) != [PYTHON]]


def _is_other_data(file: Path) -> bool:
    """Whether a file holds methods, and is not Python source. A .jar of classes holds none."""
    return _languages(file) not in ([], [PYTHON]) if plain_name(file).suffix in _SOURCES else has_reader(file)


def _languages(file: Path) -> list[Language]:
    """The language of a source file, or those of the files in an archive."""
    names = [file.name]
    if file.suffix.lower() == ".whl":
        return [PYTHON]
    if file.suffix.lower() in _ARCHIVES:
        try:
            with zipfile.ZipFile(file) as archive:
                names = [name for name in archive.namelist() if _is_visible(Path(name))]
        except zipfile.BadZipFile:
            return list(LANGUAGES.values())  # so that its reader says what is wrong
    found = {language.name for language in map(language_of, names) if language}
    return [language for language in LANGUAGES.values() if language.name in found]


def _note_python(path: Path, count: int, rules: Reading) -> None:
    rules.skipped(f"{count:,} Python file{'s' * (count > 1)} in {path}, since Java or a corpus file comes first")


def has_reader(file: PathLike) -> bool:
    return _reader(Path(file), Path(file).parent) is not None


def _is_visible(relative: Path) -> bool:
    return not any(part.startswith(".") or part == "__MACOSX" for part in relative.parts)


def _reader(file: Path, root: Path) -> Reader | None:
    name = plain_name(file)
    suffix, stem = name.suffix.lower(), name.name.partition(".")[0]

    def beside(other: str) -> Path | None:
        return next((x for x in sorted(file.parent.iterdir()) if plain_name(x).name == other), None)

    if language := language_of(file):
        read = functools.partial(read_bytes, file, MAX_BYTES)
        return functools.partial(_source, language, str(file.relative_to(root)), read)
    if name.name in neuralcodesum.CODE_FILES:
        return neuralcodesum.reader(file, beside)
    if suffix == ".code" or (stem in ("tdats", "dats") and suffix != ".tok"):
        wanted = f"{name.stem}.nl" if suffix == ".code" else name.name.replace(stem, "coms", 1)
        if not (summaries := beside(wanted)):
            raise FileNotFoundError(f"{file} needs {wanted} beside it")
        trees = None if suffix == ".code" else beside(name.name.replace(stem, "smls", 1))
        return functools.partial(lines.read_parallel, file, summaries, trees)
    readers: dict[str, Callable[[Path, Reading], Iterator[Pair]]] = {
        **dict.fromkeys(_ARCHIVES, _archive),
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
            entries = sorted((x for x in archive.infolist() if _is_visible(Path(x.filename))), key=lambda x: x.filename)
            found = {name: [x for x in entries if x.filename.endswith(y.suffix)] for name, y in LANGUAGES.items()}
            # Some wheels carry a little Java.
            name = rules.language or ("java" if found["java"] and path.suffix.lower() != ".whl" else "python")
            if name == "java" and found["python"] and not rules.language:
                _note_python(path, len(found["python"]), rules)
            for entry in found[name]:
                yield from _source(LANGUAGES[name], entry.filename, functools.partial(read, entry), rules)
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path}: {error}") from None


def _source(language: Language, name: str, read: Callable[[], bytes], rules: Reading) -> Iterator[Pair]:
    try:
        with reading(name):
            data = read()
        yield from rules.source(data, name, language)
    except ValueError as error:
        rules.skipped(str(error))
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        rules.skipped(f"{name}: {error}")
