"""The instances that choose a run's best parameters, apart from those that it is trained and tested on."""

import itertools
import zlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ptrjax.base import Example, Instance
from ptrjax.formats.text import skipped
from ptrjax.pointing import datasets, holdout
from ptrjax.recipes.base import OWN
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import Task
from ptrjax.training.base import Record, Selection

_KEY = 2**31 - 2  # the test sets have the next
_MOST_DRAWN = 100_000


def validation_set(
    task: Task,
    given: Any,
    like: Instance,
    examples: Sequence[Example] | None,
    train_hashes: Sequence[holdout.TrainedOn] = (),
) -> Instance:
    """`given` is a count, a batch with the structure of `like`, or examples.

    `examples` are the run's own, and `train_hashes` also covers those of any run that it started from.
    """
    if isinstance(given, str) and given == OWN:
        raise ValueError("This run has a validation set of your own. Pass it, in Python, as validation=.")
    if isinstance(given, int):
        if examples:
            raise ValueError(
                "A run on examples cannot draw its validation set, so give a file or examples as validation"
            )
        if given not in range(1, _MOST_DRAWN + 1):
            raise ValueError(f"validation must be from 1 to {_MOST_DRAWN:,} instances, not {given}")
        return jax.jit(jax.vmap(task.sample))(jax.random.split(jax.random.key(_KEY), given))
    if not examples and _is_batch(given, like):
        return given
    found = datasets.examples_for(task, given)
    if examples:
        fields = tuple(name for name in holdout.fields_read(task, found) if name != "output")
        is_own = np.isin(holdout.input_hashes(found, fields), holdout.input_hashes(examples, fields))
        found = _without(found, is_own, "in data too")
    found = _without(found, holdout.was_trained_on(found, train_hashes), "in the data of the run that init names")
    return datasets.stack(task, found)


def _without(examples: list[Example], is_seen: np.ndarray, where: str) -> list[Example]:
    if is_seen.all():
        raise ValueError(f"Every validation example is {where}, so give others")
    if is_seen.any():
        skipped(f"{is_seen.sum():,} validation examples that are {where}")
    return list(itertools.compress(examples, ~is_seen))


def _is_batch(given: Any, like: Instance) -> bool:
    if len({jax.tree.structure(given), jax.tree.structure(like)}) > 1:
        return False
    return all(getattr(x, "ndim", None) == y.ndim for x, y in zip(*map(jax.tree.leaves, (given, like)), strict=True))


def selection_by(recipe: Recipe, instances: Instance) -> Selection:
    fingerprint = zlib.crc32(b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(instances)))
    return Selection(recipe.validation_interval, recipe.patience, _rank, fingerprint)


def _rank(metrics: Record) -> tuple[float, float]:
    """More feasible answers come first; then the cost, the reward or else the loss."""
    cost = metrics.get(
        "val_cost", -metrics["val_reward"] if "val_reward" in metrics else metrics.get("val_loss", np.inf)
    )
    return -metrics.get("val_feasible_fraction", 1.0), cost
