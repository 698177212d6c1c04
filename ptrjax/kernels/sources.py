"""Names the kernels' source for whatever is cached of them. In a checkout it changes while the version does not."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def source_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
