"""The job shop."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ptrjax.base import NONE, Example, Features
from ptrjax.tasks import gantt
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.shop_rule import ActiveSchedule, Jobs, with_next_of
from ptrjax.tasks.task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_JOBS, _MOST_MACHINES = 512, 100
_TEST_SEED = 200


@dataclasses.dataclass(frozen=True)
class JobShop(Task):
    """The job shop: each job visits each machine once, in an order of its own, and the last should end early.

    An item is a job, and choosing it starts its next operation as early as it can. Orders are random, and durations are
    whole numbers from 1 to 99 (Taillard, 1993). The test set is that of L2D (Zhang et al., 2020).

    Attributes:
        size: the number of jobs.
        machines: the number of machines.
    """

    size: int = 15
    machines: int = 10
    multi_start = False

    def __post_init__(self) -> None:
        for name, most in (("size", _MOST_JOBS), ("machines", _MOST_MACHINES)):
            if not 1 <= getattr(self, name) <= most:
                raise ValueError(f"{name} must be from 1 to {most}, not {getattr(self, name)}")

    @property
    def rule(self) -> ActiveSchedule:
        return ActiveSchedule(self.machines)

    def sample(self, key: Array) -> Jobs:
        shape, (for_order, for_times) = (self.size, self.machines), jax.random.split(key)
        durations = jax.random.randint(for_times, shape, 1, 100).astype(jnp.float32)
        return Jobs(jax.random.uniform(for_order, shape).argsort(1), durations)

    def test_set(self, count: int = 100) -> Jobs:
        random, shape = np.random.RandomState(_TEST_SEED), (self.size, self.machines)
        drawn = [(random.randint(1, 99, shape), random.random_sample(shape).argsort(1)) for _ in range(count)]
        durations, machines = np.stack(drawn, 1)
        return Jobs(jnp.asarray(machines, jnp.int32), jnp.asarray(durations, jnp.float32))

    def features(self, instance: Jobs) -> Features:
        """Each job's share of the work. The rest changes with every step, and is in the rule's `outlook`."""
        work = instance.durations.sum(1, keepdims=True)
        return Features(work / jnp.maximum(work.max(), 1e-30), instance.machines[:, 0] >= 0)

    def cost(self, instance: Jobs, choices: Array) -> Array:
        first = self.rule.initial(instance)
        return jax.lax.scan(lambda *x: (with_next_of(instance, *x), None), first, choices)[0].job_ready.max()

    def heuristic(self, instance: Jobs) -> np.ndarray:
        """Of the jobs that can start first, takes the one with the most work remaining."""
        machines, durations = np.asarray(instance.machines), np.asarray(instance.durations, np.float64)
        work, counts, rows = durations.sum(1), (machines >= 0).sum(1), np.arange(len(machines))
        done, job_ready, machine_ready = 0 * counts, np.zeros(len(machines)), np.zeros(machines.shape[1])
        choices = np.full(machines.size, NONE, np.int32)
        for step in range(counts.sum()):
            machine = machines[rows, np.minimum(done, counts - 1)]
            start = np.where(done < counts, np.maximum(job_ready, machine_ready[machine]), np.inf)
            choices[step] = job = np.where(start == start.min(), work, -1).argmax()
            job_ready[job] = machine_ready[machine[job]] = start[job] + durations[job, done[job]]
            work[job] -= durations[job, done[job]]
            done[job] += 1
        return choices

    def sized_for(self, examples: Sequence[Example]) -> Self:
        widths = [x["items"].shape[1] for x in examples if np.ndim(x.get("items", ())) == 2]
        return dataclasses.replace(self, machines=max(widths, default=self.machines))

    for_data = sized_for

    def read(self, example: Example, slots: int) -> Jobs:
        """Reads `items` [jobs, machines] as each job's durations in order, and `machines` as where they run, from 0."""
        durations = column(example, "items", (None, None))
        count, width = durations.shape
        machines = column(example, "machines", (count, width), range(width))
        if count > _MOST_JOBS or width > self.machines:
            raise ValueError(f"it may have {_MOST_JOBS} jobs and {self.machines} machines, not {count} and {width}")
        if durations.min() < 0 or (np.sort(machines) != np.arange(width)).any():
            raise ValueError("each job must visit each machine once, and no duration may be negative")
        pairs = (machines, NONE), (durations, 0)
        return Jobs(*(padded(padded(x.T, self.machines, filler).T, slots, filler) for x, filler in pairs))

    def is_valid(self, instance: Jobs, choices: np.ndarray) -> bool:
        """Any order is a schedule if it names each job once for each of its operations."""
        return sorted(self.output(instance, choices)) == np.nonzero(np.asarray(instance.machines) >= 0)[0].tolist()

    def draw(self, axes: "Axes", instance: Jobs, choices: np.ndarray) -> None:
        """Draws a Gantt chart."""
        machines, durations = np.asarray(instance.machines), np.asarray(instance.durations)
        gantt.draw(axes, machines, start_times(machines, durations, choices), durations)


def start_times(machines: np.ndarray, durations: np.ndarray, choices: np.ndarray) -> Float[np.ndarray, "N M"]:
    """When each operation starts, in the type of `durations`, if the jobs take their turns as `choices` says."""
    starts, done = np.zeros_like(durations), [0] * len(machines)
    job_ready, machine_ready = [0] * len(machines), [0] * machines.shape[1]
    for job in choices[choices >= 0]:
        operation = job, done[job]
        starts[operation] = max(job_ready[job], machine_ready[machines[operation]])
        job_ready[job] = machine_ready[machines[operation]] = starts[operation] + durations[operation]
        done[job] += 1
    return starts
