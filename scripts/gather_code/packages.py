"""The list of packages, and fetching them with apt and pip as this machine has them set up."""

import csv
import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

LIST = Path(__file__).with_name("packages.tsv")
_SUITE = "bookworm"
# The same wheel on any machine. Only its .py files are read.
_WHEEL = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--python-version=3.13"]
_PLATFORMS = [f"--platform=manylinux{x}_x86_64" for x in ("_2_28", "_2_27", "2014")]


class Package(NamedTuple):
    language: str  # Java comes from Debian's source packages, and Python from PyPI's wheels
    name: str
    version: str
    split: str  # "train", "val", "test", or "none" for code that must be in no split
    licence: str

    def folder(self, work: Path) -> Path:
        return work / self.language / f"{self.name}_{self.version.replace(':', '_')}"


def read_list(path: Path = LIST) -> list[Package]:
    with path.open(encoding="utf-8", newline="") as file:
        return [Package(**row) for row in csv.DictReader(file, delimiter="\t")]


def fetch(packages: list[Package], work: Path) -> None:
    """Downloads the packages that `work` lacks. Nothing is installed, built or run."""
    missing = [package for package in packages if not package.folder(work).exists()]
    apt = _private_apt(work / "apt") if any(package.language == "java" for package in missing) else []
    for package in missing:
        if package.language == "java":
            command = [*apt, "source", "--only-source", "--download-only", f"{package.name}={package.version}"]
        else:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", *_WHEEL, *_PLATFORMS]
            command = [*pip, f"{package.name}=={package.version}"]
        partial = Path(f"{package.folder(work)}.partial")
        partial.mkdir(parents=True, exist_ok=True)
        subprocess.run(command, cwd=partial, check=True)
        partial.rename(package.folder(work))


def _private_apt(state: Path) -> list[str]:
    """Lists the source packages of the machine's own Debian mirror in `state`. Returns the apt-get that uses it."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", f"Release: {_SUITE}"]
    mirrors = subprocess.run(query, check=True, capture_output=True, text=True).stdout.split()
    if not mirrors:
        raise ValueError(f"apt has no source for Debian's {_SUITE}, which the Java packages come from")
    for folder in ("lists/partial", "cache", "parts"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(f"deb-src {mirrors[0]} {_SUITE} main\n")
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "parts", "State::Lists": "lists", "Cache": "cache"}
    apt = ["apt-get", "-qq", *(f"-oDir::{option}={state.resolve() / place}" for option, place in places.items())]
    subprocess.run([*apt, "update"], check=True)
    return apt


def members(folder: Path, is_wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """Yields the path and content of each wanted file in a package's archives, without unpacking them."""
    for path in sorted(folder.iterdir()):
        if path.suffix == ".whl":
            with zipfile.ZipFile(path) as wheel:
                yield from ((name, wheel.read(name)) for name in sorted(wheel.namelist()) if is_wanted(name))
        elif re.search(r"\.tar\.\w+$", path.name):
            with tarfile.open(path) as archive:
                for entry in archive:
                    name = entry.name.removeprefix("./")
                    name = name if ".debian.tar." in path.name else name.partition("/")[2] or name
                    if entry.isfile() and is_wanted(name):
                        yield name, archive.extractfile(entry).read()
