"""Examples' outputs as paths to imitate."""

import jax
import numpy as np

from ptrjax.base import NONE, Instance
from ptrjax.decoding import follow
from ptrjax.decoding.policy import walker_for
from ptrjax.decoding.search import num_items_of
from ptrjax.devices.sharding import sharded_map
from ptrjax.formats.text import reading
from ptrjax.pointing.datasets import Dataset
from ptrjax.tasks import TSP, Task
from ptrjax.tasks.examples import column
from ptrjax.tasks.plane import PlaneTask

_CHUNK = 64


def given_paths(task: Task, dataset: Dataset | None) -> np.ndarray:
    """Each training example's `output` as choices [B, T]. One that the task's rule does not allow is an error."""
    if dataset is None or not all("output" in x for x in dataset.examples):
        hint = "" if dataset else "; or the window decoder, and a task that defines graph beside its rule and cost"
        raise ValueError(f"The imitate objective needs data whose examples each have an output{hint}")
    numbers, instances = np.flatnonzero(~dataset.is_held), dataset.training
    size = num_items_of(task, instances)
    origins = np.broadcast_to(jax.vmap(task.rule.origin)(instances), len(numbers))
    paths = np.full((len(numbers), task.rule.max_steps(size)), NONE, np.int32)
    for row, (number, origin) in enumerate(zip(numbers.tolist(), origins, strict=True)):
        with reading(f"example {number + 1}"):
            path = column(dataset.examples[number], "output", (None,), whole=range(size)).tolist()
            # People write the depot, or the first city, at both ends. Neither is a step.
            is_closed = len(path) > 1 and (path[-1] == origin or (isinstance(task, TSP) and path[-1] == path[0]))
            path = path[:-1] if is_closed and isinstance(task, PlaneTask) else path
            path = path[1:] if path[:1] == [origin] else path
            if len(path) > paths.shape[1]:
                raise ValueError(f"its output has {len(path)} steps, and the task's rule allows {paths.shape[1]}")
            paths[row, : len(path)] = path

    def replay(_: None, batch: tuple[Instance, jax.Array]) -> tuple[jax.Array, jax.Array]:
        found = follow(walker_for(task, batch[0]), batch[1][:, None])
        return found.feasible[:, 0], ((found.choices[:, 0] >= 0) & (found.log_probs[:, 0] > -np.inf)).sum(-1)

    is_feasible, legal_steps = sharded_map(replay, _CHUNK)(None, (instances, paths))
    for row in np.flatnonzero(~is_feasible)[:1]:
        is_whole = legal_steps[row] >= (paths[row] >= 0).sum()
        fault = (
            "ends before the task's rule does" if is_whole else f"breaks the task's rule at step {legal_steps[row] + 1}"
        )
        raise ValueError(f"example {numbers[row] + 1}: its output {fault}")
    return paths
