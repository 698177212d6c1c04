"""A results folder as one archive, in parts that are small enough to be sent back from a lent machine."""

import io
import tarfile

NAME = "results.tar.gz"
PART_BYTES = 15_000_000


def pack(folder, destination):
    """`cat results.tar.gz.* | tar xz` gives the folder's files back."""
    destination.mkdir(parents=True, exist_ok=True)
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        for file in sorted(folder.rglob("*")):
            if file.is_file() and not file.name.startswith(NAME):
                archive.add(file, file.relative_to(folder))
    for stale in destination.glob(f"{NAME}.*"):
        stale.unlink()
    content.seek(0)
    for number, part in enumerate(iter(lambda: content.read(PART_BYTES), b"")):
        (destination / f"{NAME}.{number:02}").write_bytes(part)
