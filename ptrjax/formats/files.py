"""Atomic writes: a file is written under a temporary name, and renamed once it is complete."""

import contextlib
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ptrjax.formats.text import PathLike, check_new


def final_name(name: str) -> str:
    """Strips the suffix from a temporary file's name, as left by a killed process. Other names are unchanged."""
    return re.sub(r"(\.[0-9a-f]{8})?\.tmp$", "", name)


@contextlib.contextmanager
def written_whole(path: PathLike, *, replace: bool = True) -> Iterator[BinaryIO]:
    """Opens a binary file that is renamed to `path` if the block succeeds. An OSError names `path`."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f"{target.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            check_new(path)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_atomically(path: PathLike, content: str | bytes, *, replace: bool = True) -> None:
    """Writes bytes, or text as UTF-8. With `replace=False`, an existing file is an error."""
    with written_whole(path, replace=replace) as file:
        file.write(content.encode() if isinstance(content, str) else content)
