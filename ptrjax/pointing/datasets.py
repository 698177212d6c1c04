"""Users' examples as a task's instances."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ptrjax.base import Example, Instance
from ptrjax.devices.memory import bucket
from ptrjax.formats.examples import read_examples
from ptrjax.formats.published import in_our_words
from ptrjax.formats.text import reading
from ptrjax.pointing import holdout
from ptrjax.pointing.holdout import TrainedOn
from ptrjax.tasks import Task
from ptrjax.tasks.plane import PlaneTask

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 2000
_FEWEST_TO_SPLIT = 20
_MAX_BYTES = 2**32


class Dataset(NamedTuple):
    training: Instance
    held_out: list[Example]
    fingerprint: int
    train_hashes: tuple[TrainedOn, ...]
    examples: Sequence[Example]  # all of them
    is_held: np.ndarray  # for each


def examples_for(task: Task, data: Any) -> list[Example]:
    """Reads examples. Tasks in the plane also take the field's test sets, whose arrays have other names."""
    examples = read_examples(data)
    if isinstance(task, PlaneTask) and type(task).read.__module__.startswith("ptrjax."):
        for number, example in enumerate(examples):
            with reading(f"example {number + 1}"):
                examples[number] = in_our_words(example, task.has_variants)
    return examples


def count_of(instances: Instance) -> int:
    return len(jax.tree.leaves(instances)[0])


def stack(task: Task, examples: Sequence[Example], numbers: Sequence[int] | None = None, slots: int = 0) -> Instance:
    """One batch, on the host, of the examples at `numbers`; padded to `slots` or else to the longest."""
    numbers = range(len(examples)) if numbers is None else numbers
    slots = slots or max(_size(examples[number]) for number in numbers)
    columns: list[np.ndarray] = []
    for row, number in enumerate(numbers):
        with reading(f"example {number + 1}"):
            leaves, structure = jax.tree.flatten(task.read(examples[number], slots))
            if row == 0:
                first: Any = structure
                if len(numbers) * sum(np.asarray(x).nbytes for x in leaves) > _MAX_BYTES:
                    raise ValueError(f"padded to {slots} items, the examples pass the limit of {_MAX_BYTES >> 30} GB")
                columns = [np.empty((len(numbers), *np.shape(x)), jax.typeof(x).dtype) for x in leaves]
            elif first != structure:
                raise ValueError("some examples have an output and some have none")
        for column, leaf in zip(columns, leaves, strict=True):
            column[row] = leaf
    return jax.tree.unflatten(first, columns)


def by_bucket(task: Task, examples: Sequence[Example]) -> list[tuple[list[int], Instance]]:
    """Batches of similar sizes, with the places of their examples."""
    groups = collections.defaultdict(list)
    for number, example in enumerate(examples):
        groups[bucket(_size(example))].append(number)
    return [(numbers, stack(task, examples, numbers, slots)) for slots, numbers in groups.items()]


def split(
    task: Task,
    examples: Sequence[Example],
    train_hashes: Sequence[TrainedOn] = (),
    is_resumed: bool = False,
    imitates: bool = False,
) -> Dataset:
    """Holds examples out by a hash of their input, so that copies fall on one side, whatever their order.

    `train_hashes` is what earlier runs were trained on, which cannot be held out. A resumed run holds out all the rest.
    A run that `imitates` reads the outputs itself.
    """
    instances, is_new = stack(task, examples), ~holdout.was_trained_on(examples, train_hashes)
    if is_resumed:
        is_held = is_new
    else:
        fields = tuple(name for name in holdout.fields_read(task, examples, ["output"] * imitates) if name != "output")
        hashes = holdout.input_hashes(examples, fields)
        distinct = np.unique(hashes)
        count = 0 if len(distinct) < _FEWEST_TO_SPLIT else min(_MOST_HELD_OUT, int(_HELD_OUT_SHARE * len(distinct)))
        is_held = np.isin(hashes, np.setdiff1d(distinct, hashes[~is_new])[:count])
        train_hashes = (*train_hashes, TrainedOn(fields, np.unique(hashes[~is_held])))
    held_out, training = list(itertools.compress(examples, is_held)), jax.tree.map(lambda x: x[~is_held], instances)
    return Dataset(training, held_out, holdout.fingerprint(examples), tuple(train_hashes), examples, is_held)


def _size(example: Example) -> int:
    return len(example.get("items", ()))
