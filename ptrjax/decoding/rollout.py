"""Paths through a task's instances, chosen by a pointer network or by the task's teacher."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Features, Instance, Params, Position
from ptrjax.decoding.beam import beam_search
from ptrjax.decoding.fused_rollout import fused_roll_out
from ptrjax.decoding.fused_step import fused_choose, with_derivative_of
from ptrjax.decoding.loop import Step, Stepper, run_loop, seeds_from
from ptrjax.decoding.walker import Walker
from ptrjax.kernels import pack_mask
from ptrjax.kernels.keys import for_parameters
from ptrjax.nets import Memory, PointerNet
from ptrjax.tasks import Task, Walk


class Paths(NamedTuple):
    """R rollouts of T steps for each of B instances."""

    choices: Array  # [B, R, T]; -1 after a path's end
    log_probs: Array  # [B, R, T] of each choice; 0 after the end
    feasible: Array  # [B, R]
    positions: Position  # [B, R, T] with bit-packed masks: what `PointerNet` needs to score the paths again


def encode(net: PointerNet, params: Params, task: Task, instances: Instance) -> tuple[Memory, Walker]:
    """The once-per-instance work of the network and of the rule."""
    features, walker = _prepare(task, instances)
    memory: Any = net.apply(params, features, walker.num_states, method="encode")
    return memory, walker


@functools.partial(
    jax.jit, static_argnames=("net", "task", "num_rollouts", "multi_start", "temperature", "top_k", "top_p", "beam")
)
def decode(
    net: PointerNet,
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
    """
    memory, walker = encode(net, params, task, instances)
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
        found = beam_search(*_stepper(net, params, memory, walker, beam), walker.max_steps, forced=forced)
        # Compiled only if the caller uses it.
        positions = roll_out(net, params, memory, walker, beam, forced=found.choices).positions
        return Paths(found.choices, found.log_probs, found.feasible, positions)
    if forced is not None and multi_start:
        raise ValueError("forced and multi_start both fix the first move; give one of them")
    if multi_start:
        forced = walker.starts(num_rollouts)[..., None]
    options: dict[str, Any] = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    return roll_out(net, params, memory, walker, num_rollouts, key=key, forced=forced, **options)


def roll_out(
    net: PointerNet,
    params: Params,
    memory: Memory,
    walker: Walker,
    num_rollouts: int,
    *,
    key: Array | None = None,
    forced: Array | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Paths:
    """`decode`, for instances that are already encoded."""
    num_rollouts = num_rollouts if forced is None else forced.shape[1]
    seeds = seeds_from(key, len(walker.mask), num_rollouts)
    whole = top_k is None and top_p is None  # the kernels cannot rank items

    def log_probs(params: Params, memory: Memory, positions: Position, choices: Array) -> Array:
        scored: Any = net.apply(params, memory, positions, choices, temperature, method="score")
        return scored.log_prob

    if whole and (fused := fused_roll_out(net, memory, walker, num_rollouts, seeds, forced, temperature)):
        choices, feasible, positions = fused
        # Compiled only if the caller uses it.
        return Paths(choices, log_probs(params, memory, positions, choices), feasible, positions)
    stepper, start = _stepper(net, params, memory, walker, num_rollouts)
    stepper = stepper._replace(choose=fused_choose(net, memory, walker, num_rollouts, temperature) if whole else None)
    options: dict[str, Any] = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    paths = Paths(*run_loop(stepper, start, walker.max_steps, seeds=seeds, forced=forced, **options))
    if stepper.choose is None:
        return paths
    arguments = params, memory, paths.positions, paths.choices
    return paths._replace(log_probs=with_derivative_of(log_probs, paths.log_probs, *arguments))


def _stepper(net: PointerNet, params: Params, memory: Memory, walker: Walker, num_rollouts: int) -> tuple[Stepper, Any]:
    """The network under the rule, and its first state."""
    if num_rollouts < 1:
        raise ValueError(f"There must be at least 1 rollout or beam, not {num_rollouts}")
    walks = walker.begin(num_rollouts)
    hidden = None if memory.hidden is None else jnp.repeat(memory.hidden, num_rollouts, axis=1)

    def network(state: tuple[Walk, Any]) -> tuple[Any, ...]:
        position = walker.position(state[0])
        output: Any = net.apply(params, memory, state[1], position, method="step")
        return position, *output

    def score(state: tuple[Walk, Any]) -> Step:
        position, scores, _ = network(state)
        return Step(scores.raw(), position.allowed, _packed(position))

    def advance(state: tuple[Walk, Any], choices: Array) -> tuple[Walk, Any]:
        # The compiler merges this call of the network with the one in `score`.
        return walker.advance(state[0], choices), None if hidden is None else network(state)[2]

    return Stepper(score, advance, lambda state: walker.done(state[0]), net.pointer.clip), (walks, hidden)


def teach(task: Task, walker: Walker) -> tuple[Position, Array]:
    """The positions [B, 1, T] along the teacher's path, and each step's set of right choices, bit-packed."""
    walker = dataclasses.replace(walker, instances=jax.vmap(task.with_answer)(walker.instances))

    def score(walks: Walk) -> Step:
        position, right = walker.position(walks), walker.each(task.targets, walks)
        return Step(right.astype(jnp.float32), position.allowed, (_packed(position), pack_mask(right)))

    return run_loop(Stepper(score, walker.advance, walker.done), walker.begin(1), walker.max_steps).records


@functools.partial(jax.jit, static_argnames=("net", "task"))
def init_params(net: PointerNet, task: Task, key: Array, instances: Instance = None) -> Params:
    """Fresh parameters that fit the task's features and rule. A task that draws no instances needs a batch of them."""
    instances = jax.vmap(task.sample)(jax.random.split(key, 1)) if instances is None else instances
    features, walker = _prepare(task, instances)
    positions = jax.tree.map(lambda x: x[:, :, None], walker.position(walker.begin(1)))
    return net.init(for_parameters(key), features, positions)


def _prepare(task: Task, instances: Instance) -> tuple[Features, Walker]:
    features = jax.vmap(task.features)(instances)
    if not isinstance(features, Features):
        raise ValueError(f"{type(task).__name__}.features must give Features(items, mask)")
    return features, Walker(task.rule, instances, features.mask)


def _packed(position: Position) -> Position:
    return position._replace(allowed=pack_mask(position.allowed))
