"""Reads text from users' files, whatever their compression and encoding."""

import codecs
import contextlib
import csv
import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
MAX_BYTES = 2**28
_LONGEST_LINE = 2**25  # characters
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def printable(text: str) -> str:
    """Escapes control characters, so that text from a file is safe to show in a terminal or a plot.

    Args:
        text: any text.

    Returns:
        The text, with each unprintable character written as its Python escape.
    """
    return text if text.isprintable() else "".join(char if _is_harmless(char) else ascii(char)[1:-1] for char in text)


def _is_harmless(char: str) -> bool:
    """Whether a character is printable, a space, a soft hyphen, or a joiner as Persian and emoji use."""
    return char.isprintable() or unicodedata.category(char) == "Zs" or char in "\u00ad\u200c\u200d"


def composed(text: str) -> str:
    """Joins each accent with its letter (Unicode NFC), since macOS may save them as two characters."""
    return unicodedata.normalize("NFC", text)


def skipped(what: str) -> None:
    """Logs a warning about input that is left out."""
    logging.getLogger("ptrjax").warning("Skipped %s", printable(what))


def assumed(what: str) -> None:
    """Logs a warning about how input is read."""
    logging.getLogger("ptrjax").warning("Assumed %s", printable(what))


def check_new(path: PathLike) -> None:
    if Path(path).exists():
        raise FileExistsError(f"{path} exists already, and is not replaced")


def plain_name(path: PathLike) -> Path:
    """The file's name without the suffix of its compression."""
    name = Path(Path(path).name)
    return name.with_suffix("") if name.suffix.lower() in _COMPRESSED else name


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turns any error about a file's content into a ValueError that begins with the file's name."""
    try:
        yield
    except (ValueError, csv.Error, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


@contextlib.contextmanager
def opened(path: PathLike, mode: str, **options: Any) -> Iterator[Any]:
    """Opens a file that may be compressed. Damaged compression becomes a ValueError."""
    from xopen import xopen  # here, so that what reads no file runs without it

    with xopen(path, mode, threads=0, **options) as file:  # type: ignore[call-overload]
        try:
            yield file
        except MemoryError:
            raise
        except Exception as error:  # each kind of compression has exceptions of its own
            raise ValueError(f"it is damaged: {error}") from None


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def _codec(start: bytes, encoding: str | None) -> tuple[str, str]:
    """Returns the `encoding` and `errors` with which to decode a file that begins with the bytes `start`."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    try:
        name = codecs.lookup(encoding or marked or "utf-8").name
        "a".encode(name)  # a codec such as base64 is not for text
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}; give one such as cp1250, cp1251 or shift_jis") from None
    if marked and not name.startswith(marked):
        raise ValueError(f"it is marked as {marked} text, so it is not {encoding}")
    return ("utf-8-sig", "windows-1252") if name.startswith("utf-8") else (name, "strict")


def decode(data: bytes, encoding: str | None = None) -> str:
    """Decodes bytes to text, with every line ending in a line feed.

    Without an `encoding`, a byte-order mark decides. Failing that it is UTF-8, with invalid bytes read as Windows-1252.
    """
    try:
        text = data.decode(*_codec(data, encoding))
    except UnicodeDecodeError as error:
        what = f"it is read as {encoding}" if encoding else f"it begins as {error.encoding}"
        raise ValueError(f"{what} text, but is damaged at byte {error.start}") from None
    if "\0" in text:
        raise ValueError("it is not text: it has NUL characters")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file of any size, with their ends, decoded as `decode` does it."""
    with opened(path, "rb") as file:
        start = file.read(4)
    name, errors = _codec(start, encoding)
    with opened(path, "rt", encoding=name, errors=errors) as file:
        while len(line := file.readline(_LONGEST_LINE)) not in (0, _LONGEST_LINE):
            yield line
    if line:
        raise ValueError(f"it has a line that is longer than the limit of {_LONGEST_LINE // 2**20} MB")


def check_bytes(count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"it is larger than the limit of {limit // 2**20:,} MB")


def read_blocks(path: PathLike, limit: int = MAX_BYTES) -> Iterator[bytes]:
    """A file's bytes, unpacked. Raises as soon as they pass the limit."""
    check_bytes(os.path.getsize(path), limit)
    count = 0
    with opened(path, "rb") as file:
        while count <= limit and (block := file.read(2**20)):
            count += len(block)
            yield block
    check_bytes(count, limit)


def read_bytes(path: PathLike, limit: int = MAX_BYTES) -> bytes:
    return b"".join(read_blocks(path, limit))


def read_text(path: PathLike, limit: int = MAX_BYTES, encoding: str | None = None) -> str:
    return decode(read_bytes(path, limit), encoding)


def lines_of(text: str) -> Iterator[str]:
    """Yields lines with their ends, lazily, so that a reader can refuse a huge file at its first lines."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))
