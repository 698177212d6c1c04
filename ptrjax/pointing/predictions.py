"""A pointer network's answers to users' examples."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
from jaxtyping import Int

from ptrjax.base import Example, Instance, Params
from ptrjax.decoding.search import Search, num_items_of, run_search
from ptrjax.nets import Policy
from ptrjax.pointing.datasets import by_bucket
from ptrjax.pointing.holdout import fields_read
from ptrjax.tasks import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_AT_ONCE_ON_CPU = 16  # examples per device; a chunk is padded, so a single example takes as long as this many
_MOST_PAIRS_ON_CPU = 2**19  # of items, in those examples


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """A network's answer to one example.

    Attributes:
        output: the items' indices, from 0; None if no path that was tried obeys the task's rule.
        cost: the answer's cost, if the task has one. For a task with rewards, it is minus their sum.
        task: the run's task.
        instance: the example, as the task read it.
        choices: [T], the path from which `output` was made, with -1 after its end.
    """

    output: list[int] | None
    cost: float | None
    task: Task = dataclasses.field(repr=False)
    instance: Instance = dataclasses.field(repr=False)
    choices: Int[np.ndarray, " T"] = dataclasses.field(repr=False)

    def unchosen(self) -> list[int]:
        """Returns the real items that the path leaves out. Where `output` is None, it was stranded before these."""
        origin, mask = self.task.rule.origin(self.instance), self.task.features(self.instance).mask
        return np.setdiff1d(np.flatnonzero(mask), np.append(self.choices, origin)).tolist()

    def plot(self) -> "Figure":
        """Returns a matplotlib figure of the answer, if the task defines `draw`."""
        from ptrjax import plots

        return plots.answer(self.task, self.instance, self.choices, "" if self.cost is None else f"{self.cost:.6g}")


def seeds_for(seed: int, count: int) -> np.ndarray:
    """One for each instance."""
    if seed < 0:
        raise ValueError(f"seed must be zero or more, not {seed}")
    return np.random.default_rng(seed).integers(2**31, size=count, dtype=np.int32)


def predict(
    net: Policy, params: Params, task: Task, examples: Sequence[Example], seed: int | None, search: Search
) -> list[Prediction]:
    inputs = [{name: x for name, x in example.items() if name != "output"} for example in examples]
    task = task.sized_for(inputs)
    fields_read(task, inputs)
    seeds = None if seed is None else seeds_for(seed, len(inputs))
    found = {}
    for numbers, instances in by_bucket(task, inputs):
        # Chunks of another size round differently, so the size must not depend on how many examples there are.
        chunk_size = search.chunk_size(task, size := num_items_of(task, instances))
        if jax.default_backend() == "cpu":
            chunk_size = min(chunk_size, _MOST_AT_ONCE_ON_CPU, max(1, _MOST_PAIRS_ON_CPU // size**2))
        own_seeds = None if seeds is None else seeds[numbers]
        best = run_search(net, params, task, instances, search, seeds=own_seeds, chunk_size=chunk_size)
        for row, (number, choices, cost) in enumerate(zip(numbers, *best, strict=True)):
            instance = jax.tree.map(lambda x, row=row: x[row], instances)
            output = task.output(instance, choices) if cost < np.inf else None
            shown_cost = float(cost) + 0.0 if task.has_cost and cost < np.inf else None
            found[number] = Prediction(output, shown_cost, task, instance, choices)
    return [found[number] for number in range(len(inputs))]
