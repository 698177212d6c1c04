"""Paths through a task's instances, chosen by a pointer network or by the task's teacher."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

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
    """R rollouts of up to T steps for each of B instances.

    Attributes:
        choices: [B, R, T], the items' indices, with -1 after a path's end.
        log_probs: [B, R, T], the log-probability of each choice; 0 after the end.
        feasible: [B, R], true if the path obeyed the rule and reached its end.
        positions: a `Position` [B, R, T] with packed masks, from which the paths can be scored again; None if they
            were not recorded.
    """

    choices: Int[Array, "B R T"]
    log_probs: Float[Array, "B R T"]
    feasible: Bool[Array, "B R"]
    positions: Any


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
    forced: Int[Array, "B _ prefix"] | None = None,
    num_rollouts: int = 1,
    multi_start: bool = False,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    beam: int | None = None,
    record: bool = True,
) -> Paths:
    """Decodes paths through a batch of instances. It is jitted, and compiles once for each shape.

    Args:
        net: the policy.
        params: its variables.
        task: gives the instances' features and rule.
        instances: a batch of B.
        key: a random key, to sample; without one, decoding is greedy. With one key for each instance, [B], an
            instance's samples do not depend on its place in the batch.
        forced: [B, R, T'], choices that the paths must begin with; -1 leaves a step free. It sets R.
        num_rollouts: R, the number of paths for each instance.
        multi_start: begin each rollout with a different legal first move.
        temperature: divides the logits.
        top_k: sample only among each step's k best items.
        top_p: sample only among the fewest best items that hold this share of the probability.
        beam: return the R likeliest paths of a beam search this wide, the best first. Of the options above, it can go
            only with `forced` [B, 1, T'].
        record: keep each step's position, at one bit for each step and item. Without it `Paths.positions` is None, and
            the loop's memory grows with the number of items and not with its square.

    Returns:
        R paths for each instance.

    Examples:
        >>> import jax
        >>> from ptrjax import decoding, tasks, training
        >>> task = tasks.TSP(size=5)
        >>> net = training.build_net(training.Recipe(width=8, num_heads=1, num_layers=0))
        >>> params = decoding.init_params(net, task, jax.random.key(0))
        >>> instances = jax.vmap(task.sample)(jax.random.split(jax.random.key(1), 2))
        >>> paths = decoding.decode(net, params, task, instances, key=jax.random.key(2), num_rollouts=3)
        >>> paths.choices.shape, sorted(paths.choices[0, 0].tolist())
        ((2, 3, 5), [0, 1, 2, 3, 4])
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
        found = beam_search(*policy_stepper(policy, beam), walker.max_steps, forced=forced)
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
    forced: Int[Array, "B _ prefix"] | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Paths:
    """Decodes a batch that is already encoded, so that training can use one encoder pass to both sample and score.

    Args:
        policy: from `bind`.
        num_rollouts: R, the number of paths for each instance.
        key: a random key, or one for each instance, to sample; without one, decoding is greedy.
        forced: [B, R, T'], choices that the paths must begin with; -1 leaves a step free. It sets R.
        temperature: divides the logits.
        top_k: sample only among each step's k best items.
        top_p: sample only among the fewest best items that hold this share of the probability.

    Returns:
        R paths for each instance, with their positions.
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
    stepper, start = policy_stepper(policy, num_rollouts)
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


def policy_stepper(policy: BoundPolicy, num_rollouts: int) -> tuple[Stepper, Any]:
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


def teach(task: Task, walker: Walker) -> tuple[Position, UInt32[Array, "B 1 T words"]]:
    """Rolls out the expert: follows a task's `targets`, taking the lowest index where several are right.

    Args:
        task: a task that defines `targets`.
        walker: its rule, bound to a batch of B instances.

    Returns:
        The positions [B, 1, T] along the path, and each step's set of right choices as a packed mask. Together they are
        the arguments of `BoundPolicy.score` for teacher forcing.
    """
    walker = dataclasses.replace(walker, instances=jax.vmap(task.with_answer)(walker.instances))

    def score(walks: Walk) -> Step:
        position, right = walker.position(walks), walker.each(task.targets, walks)
        return Step(right.astype(jnp.float32), position.allowed, (_packed(position), pack_mask(right)))

    return run_loop(Stepper(score, walker.advance, walker.done), walker.begin(1), walker.max_steps).records


def follow(walker: Walker, choices: Int[Array, "B R T"]) -> Paths:
    """Replays given paths under a rule, without a network.

    Args:
        walker: the rule, bound to a batch of B instances.
        choices: [B, R, T], with -1 after a path's end.

    Returns:
        The paths with their positions. One is infeasible if it breaks the rule, or does not end where the rule does.
    """

    def score(walks: Walk) -> Step:
        position = walker.position(walks)
        return Step(jnp.zeros(position.allowed.shape), position.allowed, _packed(position))

    steps, stepper = choices.shape[2], Stepper(score, walker.advance, walker.done)
    paths = Paths(*run_loop(stepper, walker.begin(choices.shape[1]), steps, forced=choices))
    return paths._replace(feasible=paths.feasible & (paths.choices == choices).all(-1))


def _packed(position: Position) -> Position:
    return position._replace(allowed=pack_mask(position.allowed))
