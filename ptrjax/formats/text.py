"""Text from users' files."""

import contextlib
import csv
import lzma
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import ftfy
from xopen import xopen

PathLike = str | os.PathLike[str]
MAX_BYTES = 2**28
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst")


def printable(text: str) -> str:
    """A name from a file must not reach a terminal, plot or file as control codes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def plain_name(path: PathLike) -> Path:
    """The file's name without the suffix of its compression."""
    name = Path(Path(path).name)
    return name.with_suffix("") if name.suffix.lower() in _COMPRESSED else name


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Makes every fault of a file's content a ValueError that names the file."""
    try:
        yield
    except (ValueError, EOFError, csv.Error, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def decode(data: bytes) -> str:
    text, _ = ftfy.guess_bytes(data)
    if "\0" in text:
        raise ValueError("it is not text: it has NUL characters")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike) -> str:
    """The whole of a file, which may be compressed."""
    with xopen(path, "rb", threads=0) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
    return decode(data)
