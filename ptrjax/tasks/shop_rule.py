"""A job shop's instance and its rule, which builds a schedule one operation at a time."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ptrjax.base import NONE, Outlook
from ptrjax.tasks import shop_outlook
from ptrjax.tasks.rules import Rule, Walk


class Jobs(NamedTuple):
    """An instance of `JobShop`, with N jobs of up to M operations.

    Attributes:
        machines: the machine of each job's operations, in order. -1 pads a job at its end, and all of a job of padding.
        durations: in any unit; 0 for padding.
        survey: what the rule's `survey` adds for its `outlook`.
    """

    machines: Int[Array, "*batch N M"]
    durations: Float[Array, "*batch N M"]
    survey: Any = None


class Floor(NamedTuple):
    """How far a schedule has come."""

    done: Array  # [N], each job's operations so far
    job_ready: Array  # [N]
    machine_ready: Array  # [M]


def next_operations(jobs: Jobs, floor: Floor) -> tuple[Array, Array, Array]:
    """The machine, earliest start and end of each job's next operation: -1 and infinity if it has none."""
    rows, count = jnp.arange(len(floor.done)), jobs.machines.shape[1]
    machine = jnp.where(floor.done < count, jnp.asarray(jobs.machines).at[rows, floor.done].get(mode="clip"), NONE)
    start = jnp.where(machine >= 0, jnp.maximum(floor.job_ready, floor.machine_ready[machine]), jnp.inf)
    return machine, start, start + jnp.asarray(jobs.durations).at[rows, floor.done].get(mode="clip")


def with_next_of(jobs: Jobs, floor: Floor, job: Array) -> Floor:
    """The floor after a job's next operation, which starts as early as it can. A `job` of -1 changes nothing."""
    machine, _, end = (x[job] for x in next_operations(jobs, floor))
    moves = (job >= 0) & (machine >= 0)
    is_job, is_machine = (moves & (jnp.arange(len(x)) == i) for x, i in zip(floor[1:], (job, machine), strict=True))
    return Floor(
        floor.done + is_job, jnp.where(is_job, end, floor.job_ready), jnp.where(is_machine, end, floor.machine_ready)
    )


@dataclasses.dataclass(frozen=True)
class ActiveSchedule(Rule):
    """Allows the jobs that compete for the machine on which an operation can end first (Giffler and Thompson, 1960).

    That gives the active schedules, among which there is always an optimal one.

    Attributes:
        machines: M, with any padding.
    """

    machines: int

    def initial(self, instance: Jobs) -> Floor:
        count, width = instance.machines.shape
        return Floor(jnp.zeros(count, jnp.int32), jnp.zeros(count), jnp.zeros(width))

    def allowed(self, instance: Jobs, walk: Walk) -> Array:
        machine, start, end = next_operations(instance, walk.state)
        soonest = end.min()
        contested = jnp.where(end == soonest, machine, NONE).max()
        return (machine >= 0) & (machine == contested) & ((start < soonest) | (end == soonest))

    def advance(self, instance: Jobs, walk: Walk, choice: Array) -> Floor:
        return with_next_of(instance, walk.state, choice)

    def done(self, instance: Jobs, walk: Walk) -> Array:
        return walk.length >= (instance.machines >= 0).sum()

    def max_steps(self, num_items: int) -> int:
        return num_items * self.machines

    def survey(self, instance: Jobs) -> Jobs:
        return instance._replace(survey=shop_outlook.survey(instance.machines, instance.durations))

    def outlook(self, instance: Jobs, walk: Walk) -> Outlook:
        machine, start, _ = next_operations(instance, walk.state)
        allowed = self.allowed(instance, walk)
        done, job_ready, machine_ready = walk.state
        values = shop_outlook.describe(instance.survey, done, job_ready, machine_ready, machine, start, allowed)
        return Outlook(machine >= 0, values)
