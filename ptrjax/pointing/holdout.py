"""Telling examples apart, so that a pointer network is never measured on what it was trained on."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ptrjax.base import Example
from ptrjax.formats.text import skipped
from ptrjax.runs.hashes import hashes_from_text, hashes_to_text
from ptrjax.tasks import Task


class TrainedOn(NamedTuple):
    """The inputs of one training run. A run that starts from another keeps that one's record beside its own."""

    fields: tuple[str, ...] | None  # those that were hashed; None in format 1, which hashed `items` alone
    hashes: np.ndarray


def fields_read(task: Task, examples: Sequence[Example], used_elsewhere: Sequence[str] = ()) -> tuple[str, ...]:
    """The fields that the task's instances depend on. The user is told of the others, which may be misspelt."""
    kinds = {frozenset(example): example for example in reversed(examples)}.values()
    read = {name for example in kinds for name in example if _is_read(task, example, name)}
    if unread := {name for example in kinds for name in example} - read - {*used_elsewhere}:
        skipped(f"these fields of the examples, which {type(task).__name__} does not read: {', '.join(sorted(unread))}")
    return tuple(sorted(read))


def _is_read(task: Task, example: Example, name: str) -> bool:
    """Whether removing or changing the field changes the instance. That holds however `read` gets at it."""

    def instance(example: Example) -> list[bytes]:
        return [np.asarray(x).tobytes() for x in jax.tree.leaves(task.read(example, len(example.get("items", ()))))]

    without = {key: x for key, x in example.items() if key != name}
    try:
        return not instance(dict(example)) == instance(without) == instance(without | {name: example[name] + 1})
    except Exception:  # a user's `read` may raise anything at a field that it needs
        return True


def input_hashes(examples: Sequence[Example], fields: Sequence[str] | None) -> np.ndarray:
    """Of these fields alone, since a copy of an example may have another id."""
    if fields is None:
        return np.array([_hash(x, {"items"} & x.keys() or x.keys() - {"output"}) for x in examples], np.uint32)
    return np.array([zlib.crc32(b"".join(_content(x, name) for name in fields)) for x in examples], np.uint32)


def _content(example: Example, name: str) -> bytes:
    """The same for a copy in another format, where -0.0 may be 0 and the fields beside `items` padded with zeros."""
    values = example[name].astype("<f8").ravel() + 0.0 if name in example else np.zeros(0)
    count = len(values) if name == "items" else np.flatnonzero(values).max(initial=-1) + 1
    return f"{name in example} {count}:".encode() + values[:count].tobytes()


def was_trained_on(examples: Sequence[Example], records: Sequence[TrainedOn]) -> np.ndarray:
    """A boolean for each example."""
    found = np.zeros(len(examples), bool)
    for fields, hashes in records:
        found |= np.isin(input_hashes(examples, fields), hashes)
    return found


def fingerprint(examples: Sequence[Example]) -> int:
    """Of every field of every example, in order: a resumed run must have the very same data."""
    return zlib.crc32(np.array([_hash(x, x.keys()) for x in examples], "<u4").tobytes())


def _hash(example: Example, names: Iterable[str]) -> int:
    return zlib.crc32(b"".join(example[name].astype("<f8").tobytes() for name in sorted(names)))


def to_json(records: Sequence[TrainedOn]) -> list[dict[str, Any]]:
    return [{"fields": fields, "hashes": hashes_to_text(hashes)} for fields, hashes in records]


def from_json(saved: str | list[dict[str, Any]]) -> tuple[TrainedOn, ...]:
    """Format 1 saved one string of hashes."""
    if isinstance(saved, str):
        return (TrainedOn(None, hashes_from_text(saved)),)
    return tuple(
        TrainedOn(None if x["fields"] is None else tuple(x["fields"]), hashes_from_text(x["hashes"])) for x in saved
    )
