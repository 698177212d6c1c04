"""Text from users' files."""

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
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst")


def printable(text: str) -> str:
    """A name from a file must not reach a terminal, plot or file as control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def composed(text: str) -> str:
    """An accent is one character with its letter, as on a keyboard, and not two, as macOS may save it."""
    return unicodedata.normalize("NFC", text)


def skipped(what: str) -> None:
    """Tells the user of input that is passed over."""
    logging.getLogger("ptrjax").warning("Skipped %s", printable(what))


def check_new(path: PathLike) -> None:
    if Path(path).exists():
        raise FileExistsError(f"{path} exists already, and is not replaced")


def plain_name(path: PathLike) -> Path:
    """The file's name without the suffix of its compression."""
    name = Path(Path(path).name)
    return name.with_suffix("") if name.suffix.lower() in _COMPRESSED else name


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Makes every fault of a file's content a ValueError that names the file."""
    try:
        yield
    except (ValueError, csv.Error, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


@contextlib.contextmanager
def opened(path: PathLike, mode: str, **options: Any) -> Iterator[Any]:
    """A file that may be compressed."""
    from xopen import xopen  # here, so that what reads no file runs without it

    with xopen(path, mode, threads=0, **options) as file:  # type: ignore[call-overload]
        try:
            yield file
        except MemoryError:
            raise
        except Exception as error:  # each kind of compression has exceptions of its own
            raise ValueError(f"it is damaged: {error}") from None


def decode(data: bytes) -> str:
    import ftfy

    try:
        text, _ = ftfy.guess_bytes(data)
    except UnicodeDecodeError as error:
        raise ValueError(f"it begins as {error.encoding} text, but is damaged at byte {error.start}") from None
    if "\0" in text:
        raise ValueError("it is not text: it has NUL characters")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def check_bytes(count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"it is larger than the limit of {limit // 2**20:,} MB")


def read_text(path: PathLike, limit: int = MAX_BYTES) -> str:
    check_bytes(os.path.getsize(path), limit)
    data = bytearray()
    with opened(path, "rb") as file:
        while len(data) <= limit and (block := file.read(2**20)):
            data += block
    check_bytes(len(data), limit)
    return decode(bytes(data))


def lines_of(text: str) -> Iterator[str]:
    """Lazily and with their ends, so that a reader can refuse a huge file at its first lines."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))
