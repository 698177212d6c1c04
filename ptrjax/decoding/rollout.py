"""Paths through a task's instances, chosen by a pointer network or by the task's teacher."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Instance, Params, Position
from ptrjax.decoding.beam import beam_search
from ptrjax.decoding.fused_rollout import fused_roll_out
from ptrjax.decoding.fused_step import fused_choose, with_derivative_of
from ptrjax.decoding.loop import Step, Stepper, run_loop, seeds_from
from ptrjax.decoding.policy import BoundPolicy, bind
from ptrjax.decoding.walker import Walker
from ptrjax.kernels import pack_mask
from ptrjax.nets import Policy
from ptrjax.tasks import Task, Walk


class Paths(NamedTuple):
    """R rollouts of T steps for each of B instances."""

    choices: Array  # [B, R, T]; -1 after a path's end
    log_probs: Array  # [B, R, T] of each choice; 0 after the end
    feasible: Array  # [B, R]
    positions: Any  # a `Position` [B, R, T] with bit-packed masks, to score the paths again; None if not recorded


@functools.partial(
    jax.jit,
    static_argnames=("net", "task", "num_rollouts", "multi_start", "temperature", "top_k", "top_p", "beam", "record"),
)
def decode(
    net: Policy,
    params: Params,
    task: Task,
    instances: Instance,
    *,
    key: Array | None = None,
    forced: Array | None = None,
    num_rollouts: int = 1,
    multi_start: bool = False,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    beam: int | None = None,
    record: bool = True,
) -> Paths:
    """Decodes a batch of instances. It compiles once per shape.

    Args:
        key: samples if given, and is consumed; otherwise decoding is greedy. With one key per instance, an
            instance's samples do not depend on its place in the batch.
        forced: [B, R, T'] choices that the paths must begin with; -1 leaves a step free. It sets R.
        num_rollouts: R, the paths per instance.
        multi_start: each rollout begins with a different legal first move.
        top_k, top_p: sample from each step's k best items, or the fewest that hold a share p of the probability.
        beam: the R likeliest paths that a beam search finds, the best first. Of the options above it takes only
            `forced` [B, 1, T'].
        record: keep each step's position, whose masks take a bit for each step and item. Without it
            `Paths.positions` is None, and the loop's memory grows with the items and not with their square.
    """
    policy = bind(net, params, task, instances)
    walker = policy.walker
    if forced is not None and (
        forced.ndim != 3 or len(forced) != len(walker.mask) or forced.shape[2] > walker.max_steps
    ):
        raise ValueError(
            f"forced must be [{len(walker.mask)}, rollouts, at most {walker.max_steps}], got {forced.shape}"
        )
    if forced is not None and num_rollouts not in (1, forced.shape[1]):
        raise ValueError(f"forced has {forced.shape[1]} rollouts, but num_rollouts is {num_rollouts}")
    if beam is not None:
        is_single = not multi_start and (num_rollouts if forced is None else forced.shape[1]) == 1
        if any(x is not None for x in (key, top_k, top_p)) or temperature != 1 or not is_single:
            raise ValueError("beam goes with no option of sampling or of several rollouts")
        found = beam_search(*_stepper(policy, beam), walker.max_steps, forced=forced)
        return Paths(*found[:3], roll_out(policy, beam, forced=found.choices).positions if record else None)
    if forced is not None and multi_start:
        raise ValueError("forced and multi_start both fix the first move; give one of them")
    if multi_start:
        forced = walker.starts(num_rollouts)[..., None]
    paths = roll_out(policy, num_rollouts, key=key, forced=forced, temperature=temperature, top_k=top_k, top_p=top_p)
    return paths if record else paths._replace(positions=None)  # `jit` then drops the work of recording


def roll_out(
    policy: BoundPolicy,
    num_rollouts: int,
    *,
    key: Array | None = None,
    forced: Array | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Paths:
    """Decodes a batch that is already encoded.

    Args:
        policy: from `bind`.
        num_rollouts, key, forced, temperature, top_k, top_p: as in `decode`.
    """
    walker = policy.walker
    num_rollouts = num_rollouts if forced is None else forced.shape[1]
    seeds = seeds_from(key, len(walker.mask), num_rollouts)
    may_fuse = top_k is None and top_p is None  # the kernels cannot rank items

    def log_probs(policy: BoundPolicy, positions: Position, choices: Array) -> Array:
        return policy.score(positions, choices, temperature).log_prob

    if may_fuse and (fused := fused_roll_out(policy, num_rollouts, seeds, forced, temperature)):
        choices, feasible, positions = fused
        return Paths(choices, log_probs(policy, positions, choices), feasible, positions)  # scored only if used
    stepper, start = _stepper(policy, num_rollouts)
    stepper = stepper._replace(choose=fused_choose(policy, num_rollouts, temperature) if may_fuse else None)
    decoded = run_loop(
        stepper, start, walker.max_steps, seeds=seeds, forced=forced, temperature=temperature, top_k=top_k, top_p=top_p
    )
    paths = Paths(*decoded)
    if stepper.choose is None:
        return paths
    # The fused step has no gradient, so scoring supplies it.
    return paths._replace(
        log_probs=with_derivative_of(log_probs, paths.log_probs, policy, paths.positions, paths.choices)
    )


def _stepper(policy: BoundPolicy, num_rollouts: int) -> tuple[Stepper, Any]:
    """The policy under the rule, and its first state: the walks and the carry."""
    if num_rollouts < 1:
        raise ValueError(f"There must be at least 1 rollout or beam, not {num_rollouts}")
    walker = policy.walker

    def score(state: tuple[Walk, Any]) -> Step:
        position = walker.position(state[0])
        return Step(policy.step(state[1], position)[0], position.allowed, _packed(position))

    def advance(state: tuple[Walk, Any], choices: Array) -> tuple[Walk, Any]:
        walks, carry = state
        # The compiler merges this call of the network with the one in `score`.
        return walker.advance(walks, choices), None if carry is None else policy.step(carry, walker.position(walks))[1]

    stepper = Stepper(score, advance, lambda state: walker.done(state[0]), policy.net.clip)
    return stepper, (walker.begin(num_rollouts), policy.initial_carry(num_rollouts))


def teach(task: Task, walker: Walker) -> tuple[Position, Array]:
    """The positions [B, 1, T] along the teacher's path, and each step's set of right choices, bit-packed."""
    walker = dataclasses.replace(walker, instances=jax.vmap(task.with_answer)(walker.instances))

    def score(walks: Walk) -> Step:
        position, right = walker.position(walks), walker.each(task.targets, walks)
        return Step(right.astype(jnp.float32), position.allowed, (_packed(position), pack_mask(right)))

    return run_loop(Stepper(score, walker.advance, walker.done), walker.begin(1), walker.max_steps).records


def _packed(position: Position) -> Position:
    return position._replace(allowed=pack_mask(position.allowed))
