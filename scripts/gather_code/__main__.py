"""Gathers the corpora that the shipped summarisers are trained on, from the packages in packages.tsv.

    python scripts/gather_code OUT --work FOLDER

It writes OUT/{java,python}/{train,val,test}.jsonl and OUT/NOTICES.txt. docs/corpora.md gives its rules.
"""

import argparse
import collections
import functools
import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from licences import Terms, terms_by_file
from methods import extracted
from notices import Credit, notices
from packages import LIST, Package, fetch, read_list
from selection import Record, chosen

from ptrjax.formats.text import check_new

_KEYS = ("id", "project", "file", "name", "owner", "language", "code", "docstring")


def gather(packages: list[Package], work: Path, out: Path) -> None:
    languages = sorted({package.language for package in packages})
    for name in (*languages, "NOTICES.txt"):
        check_new(out / name)
    fetch(packages, work)
    with ProcessPoolExecutor() as pool:
        files = dict(zip(packages, pool.map(functools.partial(extracted, work=work), packages), strict=True))
    credits = []
    for language in languages:
        credits += _write_corpus({x: file for x, file in files.items() if x.language == language}, out / language)
    (out / "NOTICES.txt").write_text(notices(credits), encoding="utf-8")


def _write_corpus(files: dict[Package, Path], folder: Path) -> list[Credit]:
    """Writes one language's splits, and prints their sizes. Returns the credits of the training packages."""
    projects: dict[str, list[list[Record]]] = collections.defaultdict(list)
    legal: dict[Package, tuple[dict[str, Terms], str]] = {}
    for package, file in files.items():
        methods, documents = json.loads(file.read_text()).values()
        terms = terms_by_file(documents, {x["file"] for x in methods})
        if not terms:
            raise ValueError(f"{package.name} has no documented code under a permissive licence")
        if other := {x.name for x in terms.values() if not x.name.startswith(tuple(package.licence.split("; ")))}:
            raise ValueError(f"{package.name} has code under {min(other)}, but the list says {package.licence}")
        projects[package.split].append([x for x in methods if x["file"] in terms or package.split == "none"])
        notice = min((name for name in documents if "notice" in name.lower()), key=len, default="")
        legal[package] = terms, documents.get(notice, "")
    splits, used = chosen(projects), collections.defaultdict(set)
    folder.mkdir(parents=True)
    for split, methods in splits.items():
        with (folder / f"{split}.jsonl").open("w", encoding="utf-8") as lines:
            lines.writelines(json.dumps({key: x[key] for key in _KEYS}) + "\n" for x in methods)
        summaries, names = (len({x[key] for x in methods}) for key in ("summary", "project"))
        print(f"{folder.name} {split}: {len(methods):,} methods, {summaries:,} distinct summaries, {names} projects")
    for method in splits["train"]:
        used[method["project"]].add(method["file"])
    return [
        Credit(package, sorted({terms[file] for file in used[package.name]}), notice)
        for package, (terms, notice) in legal.items()
        if package.name in used
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="the folder to write to")
    parser.add_argument("--work", type=Path, required=True, help="keeps the downloads, so that a second run goes on")
    parser.add_argument("--list", type=Path, default=LIST, help="another list of packages")
    arguments = parser.parse_args()
    try:
        gather(read_list(arguments.list), arguments.work, arguments.out)
    except (ValueError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
