"""What a network sees of a job shop at each step: about 40 numbers for each job, whatever the shop's size.

An operation's head is its earliest start, and its tail is the time from its start to the schedule's end. There are two
tails: the job's own work, which is a bound, and an estimate that adds the waits that are still to come. All times are
in units of the mean duration.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

_TRIALS = 16  # schedules that an estimated tail is the mean of
_HASTE = (6.0, 12.0, 4.0, 8.0)  # in turn, how much a trial prefers an early start to a long job
_OWN_WORK = (1.0, 0.0, 2.0, 1.0)  # and a short operation to a long one
_NOISE = 4.0
_FAR = 1e6  # stands for infinity, so that differences stay finite


class Operations(NamedTuple):
    """What does not change while a schedule is built. A machine that a job does not visit has the place -1."""

    place: Array  # in its job
    machine: Array
    duration: Array
    work: Array  # of its job, from it on
    tail: Array
    behind: Array  # the work of its machine that has a shorter tail


class Survey(NamedTuple):
    unit: Array
    in_order: Array  # [N, M + 2, fields of Operations], by job and place
    by_machine: Operations  # [N, M]


def survey(machines: Array, durations: Array) -> Survey:
    real, (count, width) = machines >= 0, machines.shape
    unit = jnp.where(durations.any(), durations.sum() / jnp.maximum(real.sum(), 1), 1)
    durations = durations / unit
    work = jnp.cumsum(durations[:, ::-1], 1)[:, ::-1]
    tail = _estimated_tails(machines, durations, work[:, :1] - work + durations)
    rows, columns = jnp.arange(count)[:, None], jnp.where(real, machines, width)

    def by_machine(x: Array, filler: float = 0) -> Array:
        return jnp.full(x.shape, filler, x.dtype).at[rows, columns].set(x, mode="drop")

    tails, places = by_machine(tail), jnp.broadcast_to(jnp.arange(width), real.shape)
    behind = jnp.where(tails < tails[:, None], by_machine(durations), 0).sum(1)[rows, machines]
    operations = Operations(places, machines, durations, work, tail, behind)
    in_order = jnp.pad(jnp.stack(operations, -1) * real[..., None], ((0, 0), (0, 2), (0, 0)))
    return Survey(unit, in_order, Operations(by_machine(places, -1), *map(by_machine, operations[1:])))


def _estimated_tails(machines: Array, durations: Array, ends: Array) -> Array:
    """Schedules the shop backwards by a few noisy dispatching rules, in which an operation's end is its tail."""
    (count, width), key = machines.shape, jax.random.key(0)
    rows, trials = jnp.arange(count), jnp.arange(_TRIALS)
    # A key for each place, so that padding does not change the noise.
    noise = jax.vmap(lambda x: jax.random.uniform(jax.random.fold_in(key, x), (count, _TRIALS)))(jnp.arange(width))

    def trial(number: Array, noise: Array) -> Array:
        haste, own_work = (jnp.array(x)[number % len(x)] for x in (_HASTE, _OWN_WORK))
        priority = ends - own_work * durations + _NOISE * noise

        def step(state: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], tuple[Array, ...]]:
            place, job_ready, machine_ready = state
            machine = machines[rows, place]
            start = jnp.maximum(job_ready, machine_ready[machine])
            job = jnp.where(place >= 0, haste * start - priority[rows, place], jnp.inf).argmin()
            end, on = start[job] + durations[job, place[job]], jnp.arange(width) == machine[job]
            state = place - (rows == job), jnp.where(rows == job, end, job_ready), jnp.where(on, end, machine_ready)
            return state, (job, jnp.where(place[job] >= 0, place[job], width), end)

        first = (machines >= 0).sum(1) - 1, jnp.zeros(count), jnp.zeros(width)
        jobs, places, found = jax.lax.scan(step, first, length=machines.size)[1]
        return jnp.zeros(machines.shape).at[jobs, places].set(found, mode="drop")

    return jax.vmap(trial)(trials, noise.T).mean(0)


def describe(
    shop: Survey, done: Array, job_ready: Array, machine_ready: Array, machine: Array, start: Array, allowed: Array
) -> Array:
    """[N, V], which mean something for the `allowed` jobs. `machine` and `start` are of each job's next operation."""
    pending, table, rows = machine >= 0, shop.by_machine, jnp.arange(len(done))
    job_ready, machine_ready = job_ready / shop.unit, machine_ready / shop.unit
    start = jnp.where(pending, start / shop.unit, _FAR)
    own, *later = (Operations(*shop.in_order.at[rows, done + i].get(mode="clip").T) for i in range(3))
    end, now = start + own.duration, start.min()

    left = table.place >= done[:, None]  # [N, M], as are `heads`
    heads = jnp.where(left, (start + own.work)[:, None] - table.work, _FAR)
    loads = jnp.where(left, table.duration, 0).sum(0)
    machine_bounds = jnp.maximum(machine_ready, now) + loads
    job_bound, horizon = (_most(start + x, pending) for x in (own.work, own.tail))
    bound = jnp.maximum(job_bound, machine_bounds.max())
    slack = bound - machine_bounds

    contested = _most(machine, allowed).astype(jnp.int32)
    values = [
        own.duration - 1,
        2 * (start + _most(-start, allowed)),
        start - machine_ready[contested],
        start - job_ready,
        end + _most(-end, allowed),
        (allowed.sum() - 2) / 2,
        0.3 * slack[contested],
        0.3 * (machine_bounds.max() - job_bound),
        0.3 * (horizon - bound),
        0.1 * (bound - now),
        0.2 * own.work,
        0.3 * (own.tail - own.work),
    ]
    for mine, tails, latest in ((own.work, table.work, job_bound), (own.tail, table.tail, horizon)):
        # Of the jobs that are yet to arrive at this machine, the one that it would cost most to hold up.
        arrivals, tails = heads[:, contested], tails[:, contested]
        coming = jnp.where(allowed, -2 * _FAR, tails - 2 * arrivals).argmax()
        arrival, tail = jnp.where(allowed, _FAR, arrivals)[coming], tails[coming]
        harm = jnp.where(arrival < _FAR, end + tail - latest, -_FAR)
        values += [_lead(mine, allowed) / 2, (latest - start - mine) / 2, arrival - end, harm / 2]

    # The next two machines of each job: will it wait there, or will the machine wait for it?
    soonest = heads.min(0)
    second = jnp.where(heads == soonest, _FAR, heads).min(0)
    queues = jnp.where(table.place == done[:, None], table.duration, 0).sum(0)
    tops = jnp.where(left, table.tail, 0).max(0)
    of_machines = jnp.stack([machine_ready, slack, loads, queues, tops, soonest, second], -1)
    arrival, before = end, own
    for operation in later:
        ready, spare, load, queue, top, first, other = of_machines[operation.machine.astype(jnp.int32)].T
        rival = jnp.where(start + own.work - operation.work <= first + 1e-3, other, first)
        ahead = jnp.maximum(load - operation.behind - operation.duration, 0)
        wait = before.tail - before.duration - operation.tail
        seen = [jnp.ones_like(end), operation.duration - 1, ready - arrival, queue, 0.3 * spare, wait]
        seen += [(top - operation.tail) / 2, ready + ahead - arrival, jnp.maximum(rival, ready) - arrival]
        values += [jnp.where(operation.place > 0, x, 0) for x in seen]
        arrival, before = jnp.maximum(arrival, ready) + operation.duration, operation

    # All its later machines, the busiest of which count most.
    after = table.place > done[:, None]
    weights = jnp.where(after, (1 + slack / 2) ** -2, 0)
    values += [
        2 * (weights / (1 + jnp.abs(heads - start[:, None]) / 2)).sum(1),
        (weights * table.duration).sum(1),
        0.3 * jnp.where(after, table.work - table.duration - slack, -9).max(1),
    ]
    return jnp.where(allowed[:, None], _squashed(jnp.stack(jnp.broadcast_arrays(*values), -1)), 0)


def _most(x: Array, where: Array) -> Array:
    return jnp.where(where, x, -_FAR).max()


def _lead(x: Array, allowed: Array) -> Array:
    """Each job's value less the best of the others that are allowed."""
    best = _most(x, allowed)
    is_alone = (allowed & (x == best)).sum() == 1
    return x - jnp.where((x == best) & is_alone, _most(x, allowed & (x < best)), best)


def _squashed(x: Array) -> Array:
    """Between -3 and 3, so that a far larger shop gives nothing that training has not seen."""
    return 3 * x / (2 + jnp.abs(x))
