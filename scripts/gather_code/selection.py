"""Chooses each split's methods: no repeated code, no copy of another split's files, and no project that dominates."""

import collections
import itertools
from collections.abc import Iterator

Record = dict[str, str]
MOST_OF_A_PROJECT = {"train": 15_000, "val": 650, "test": 1100}
MOST_OF_A_SUMMARY = 3  # in a split
_FEWEST_SHARED = 3  # methods, in a file that is a copy
_COPY_SHARE = 0.3  # of its methods


def chosen(projects: dict[str, list[list[Record]]]) -> dict[str, list[Record]]:
    """Takes each split's projects, and those of "none", each as a list of its methods. Returns each split's methods."""
    barred = [x for project in projects["none"] for x in project]
    seen = {x["hash"] for x in barred}
    reserved = {mark for split in ("none", "val", "test") for xs in projects[split] for x in xs for mark in _marks(x)}
    result: dict[str, list[Record]] = {}
    for split in ("train", "test", "val"):  # so code that a training project also has is in no held-out set
        counts: collections.Counter[str] = collections.Counter()
        result[split] = []
        for project in sorted(projects[split], key=len):  # what a large project shares, it has often copied
            kept = []
            methods = _without_copies(project, reserved) if split == "train" else project
            for method in sorted(methods, key=lambda x: x["hash"]):  # a fixed random order, for the cap
                is_new = method["hash"] not in seen and counts[method["summary"]] < MOST_OF_A_SUMMARY
                seen.add(method["hash"])
                if is_new and len(kept) < MOST_OF_A_PROJECT[split]:
                    counts[method["summary"]] += 1
                    kept.append(method)
            result[split] += kept
    return result


def _marks(method: Record) -> Iterator[object]:
    """What shows a method to be a copy, even of another version. Short code and summaries recur by chance."""
    if len(method["code"]) > 200:
        yield method["hash"]
    if method["summary"].count(" ") >= 5:
        yield method["name"], method["summary"]


def _without_copies(project: list[Record], reserved: set[object]) -> Iterator[Record]:
    for _, group in itertools.groupby(project, key=lambda x: x["file"]):
        methods = list(group)
        own = [x for x in methods if reserved.isdisjoint(_marks(x))]
        if len(methods) - len(own) < max(_FEWEST_SHARED, _COPY_SHARE * len(methods)):
            yield from own
