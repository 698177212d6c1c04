"""A pointer network's answers to users' examples."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import Example, Instance, Params
from ptrjax.devices.memory import decoding_chunk
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import PointerNet
from ptrjax.pointing.datasets import by_bucket
from ptrjax.pointing.evaluation import num_items
from ptrjax.pointing.holdout import fields_read
from ptrjax.tasks import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_BEAM = 1024
_MAX_CHOICES = 2**24  # rollouts x items, for one example
_MOST_AT_ONCE_ON_CPU = 16  # examples a device: one alone pays for as many
_MOST_PAIRS_ON_CPU = 2**19  # of items, in those examples


class Search(NamedTuple):
    """The options of `Run.predict`."""

    beam: int | None
    symmetries: bool
    num_rollouts: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """The answer to one example."""

    output: list[int] | None  # indices from 0; None if no path that was tried obeys the task's rule
    cost: float | None  # if the task has one; a reward is a negative cost
    task: Task = dataclasses.field(repr=False)
    instance: Instance = dataclasses.field(repr=False)
    choices: np.ndarray = dataclasses.field(repr=False)

    def plot(self) -> "Figure":
        """The task's own drawing."""
        from ptrjax import plots

        return plots.answer(self.task, self.instance, self.choices, "" if self.cost is None else f"{self.cost:.6g}")


def predict(
    net: PointerNet, params: Params, task: Task, examples: Sequence[Example], seed: int | None, search: Search
) -> list[Prediction]:
    if search.beam is not None and search.beam not in range(1, _MAX_BEAM + 1):
        raise ValueError(f"beam must be from 1 to {_MAX_BEAM}, not {search.beam}")
    for name in ("num_rollouts", "temperature", "top_k", "top_p"):
        if seed is None and getattr(search, name) is not None:
            raise ValueError(f"{name} applies to sampling, so give a seed")
    if seed is not None and seed < 0:
        raise ValueError(f"seed must be zero or more, not {seed}")
    inputs = [{name: x for name, x in example.items() if name != "output"} for example in examples]
    fields_read(task, inputs)
    seeds = None if seed is None else np.random.default_rng(seed).integers(2**31, size=len(inputs), dtype=np.int32)
    found = {}
    for numbers, instances in by_bucket(task, inputs):
        searcher = _searcher(net, task, num_items(task, instances), search)
        best = searcher(params, (instances, None if seeds is None else seeds[numbers]))
        for row, (number, choices, cost) in enumerate(zip(numbers, *best, strict=True)):
            instance = jax.tree.map(lambda x, row=row: x[row], instances)
            output = task.output(instance, choices) if cost < np.inf else None
            shown_cost = float(cost) + 0.0 if task.has_cost and cost < np.inf else None
            found[number] = Prediction(output, shown_cost, task, instance, choices)
    return [found[number] for number in range(len(inputs))]


@functools.lru_cache(maxsize=32)
def _searcher(net: PointerNet, task: Task, size: int, search: Search) -> Any:
    options = {name: x for name, x in search._asdict().items() if x is not None}
    num_starts = options.pop("num_rollouts", decoding.affordable_starts(size) if task.multi_start else 1)
    if num_starts not in range(1, _MAX_CHOICES // size + 1):
        raise ValueError(f"num_rollouts must be from 1 to {_MAX_CHOICES // size:,} at this size, not {num_starts}")

    def best(params: Params, batch: tuple[Instance, Any]) -> decoding.Best:
        instances, seeds = batch
        key = None if seeds is None else jax.vmap(jax.random.key)(seeds)
        return decoding.best_path(net, params, task, instances, num_starts=num_starts, key=key, **options)

    # Chunks of another size round differently, so the size must not depend on how many examples there are.
    chunk_size = decoding_chunk(max(search.beam or 1, num_starts), size)
    if jax.default_backend() == "cpu":
        chunk_size = min(chunk_size, _MOST_AT_ONCE_ON_CPU, max(1, _MOST_PAIRS_ON_CPU // size**2))
    return sharded_map(best, chunk_size)
