"""The check of a network."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import errors
from jax import Array

from ptrjax.base import NONE, Features, Instance, Params, Position
from ptrjax.decoding import bind, decode, init_params
from ptrjax.kernels import pack_mask, unpack_mask
from ptrjax.nets import Memory, Policy
from ptrjax.nets.policy import shown_to
from ptrjax.tasks import Task
from ptrjax.testing.faults import NetError, calling, require
from ptrjax.testing.task import some_instances

_require, _calling = functools.partial(require, NetError), functools.partial(calling, NetError)

_INSTANCES, _ROLLOUTS = 4, 3
_EXTRA = 3  # items of padding
_WHEN_TO_TRAIN = (
    'Give dropout deterministic=not self.has_rng("dropout"), and batch norm '
    'use_running_average=not self.is_mutable_collection("batch_stats").'
)
_TOLERANCE, _HALF_TOLERANCE = 2e-3, 0.25  # for a log-probability, in float32 and in 16 bits


class _Steps(NamedTuple):
    """All that scoring takes of a batch and its paths."""

    features: Features
    positions: Position
    choices: Array


class _Scored(NamedTuple):
    log_probs: Array  # [B, R, T]
    encoded: Array | None  # [B, N, D], of a `PointerNet`


def check_net(net: Policy, task: Task, instances: Instance = None, *, params: Params = None, seed: int = 0) -> None:
    """Checks a network by sampling a few paths, and scoring them again in the ways that training and decoding may.

    The log-probabilities must be those that the paths were sampled with, beside other instances and with more padding
    too. They and their gradient must be finite.

    Args:
        net: the network to check.
        task: a task that passes `check_task`.
        instances: a batch of its instances, of which the first 4 are used. By default they are drawn.
        params: the network's variables; by default fresh ones. Trained ones also show a fault behind a layer that
            starts at zero.
        seed: the seed of the instances, the parameters and the paths.

    Raises:
        NetError: at the first fault.

    Examples:
        >>> from ptrjax import nets, tasks, testing
        >>> net = nets.PointerNet(nets.RoutingEncoder(8, 2, 0), nets.GRUDecoder(8), nets.DotPointer(8))
        >>> testing.check_net(net, tasks.TSP(4))
    """
    _require(
        isinstance(net, Policy), f"Pass an instance of a subclass of nets.Policy, such as a PointerNet, not {net!r}"
    )
    instances, key = some_instances(task, instances, _INSTANCES, seed), jax.random.key(seed)
    with _calling("Initialising the network"):
        params = init_params(net, task, key, instances) if params is None else params
    with jax.default_matmul_precision("highest"):  # a GPU's default would pass for a fault
        tolerance = _check_step(net, params, task, instances)
        with _calling("Decoding"):
            paths = jax.device_get(decode(net, params, task, instances, key=key, num_rollouts=_ROLLOUTS))
        has_choice = paths.positions.allowed.any(-1)  # where a score is NaN, nothing is chosen
        _require(
            np.isfinite(paths.log_probs) & (has_choice == (paths.choices != NONE)),
            "The network gives NaN or infinity as the score of an allowed item. Look for a division by zero, or the "
            "logarithm or root of a negative number.",
        )
        steps = _Steps(jax.device_get(jax.jit(jax.vmap(task.features))(instances)), paths.positions, paths.choices)
        with _calling("Scoring known paths"):
            scored = jax.device_get(_score(net, params, steps))
        _require_equal(
            scored.log_probs,
            paths.log_probs,
            tolerance,
            "Scoring a path gives other log-probabilities than it was sampled with",
            "Training would follow a wrong gradient. `score` or `unroll` must compute what `step` does, and no layer "
            "may mix rollouts or steps, as a mean or a norm over those axes does.",
        )
        _check_batch_mates(net, params, steps, scored, tolerance)
        _check_padding(net, params, steps, scored, tolerance)


def _check_step(net: Policy, params: Params, task: Task, instances: Instance) -> float:
    """Checks the shape of the scores, and gives the tolerance that the network's precision calls for."""

    def first_step() -> Any:
        policy = bind(net, params, task, instances)
        position = policy.walker.position(policy.walker.begin(_ROLLOUTS))
        scores, _ = policy.step(policy.initial_carry(_ROLLOUTS), position)
        return scores, position.allowed, policy.memory

    with _calling("The network's encode or step"):
        try:
            scores, allowed, memory = jax.eval_shape(first_step)
        except (errors.InvalidRngError, errors.ModifyScopeVariableError) as error:
            error.args = (f"{error} {_WHEN_TO_TRAIN}",)
            raise
    shape, wanted = list(getattr(scores, "shape", ())), list(allowed.shape)
    _require(shape == wanted, f"step must give scores [instances, rollouts, items], here {wanted}, not {shape}")
    is_half = any(x.dtype in (jnp.bfloat16, jnp.float16) for x in jax.tree.leaves((scores, memory)))
    return _HALF_TOLERANCE if is_half else _TOLERANCE


@functools.partial(jax.jit, static_argnums=0)
def _score(net: Policy, params: Params, steps: _Steps) -> _Scored:
    features, positions, choices = steps
    memory = net.apply(params, features, positions.state.shape[-1], method=net.encode)
    output: Any = net.apply(params, memory, shown_to(net, positions, features.mask.shape[1]), choices, method=net.score)
    return _Scored(output.log_prob, memory.encoded if isinstance(memory, Memory) else None)


def _require_equal(found: Any, expected: Any, tolerance: float, fault: str, advice: str) -> None:
    _require(found.shape == expected.shape, f"{fault}: their shape is {list(found.shape)}, not {list(expected.shape)}.")
    if (wrong := ~(np.abs(found - expected) <= tolerance)).any():
        first = min(map(tuple, np.argwhere(wrong)), key=lambda x: x[2])
        raise NetError(f"{fault}: {found[first]:.4g} and not {expected[first]:.4g}, first at step {first[2]}. {advice}")


def _culprit(found: _Scored, expected: _Scored, real: Any, tolerance: float) -> str:
    """The part in which two results first differ, as far as the `real` items' vectors tell."""
    if found.encoded is None or expected.encoded is None:
        return "the network"
    a, b = (x[: len(real), : real.shape[1]][real].astype(np.float32) for x in (found.encoded, expected.encoded))
    return "the decoder or the pointer" if np.allclose(a, b, tolerance, tolerance) else "the encoder"


def _check_batch_mates(net: Policy, params: Params, steps: _Steps, scored: _Scored, tolerance: float) -> None:
    copies = jax.tree.map(lambda x: x[:1].repeat(len(x), 0), steps)
    found = jax.device_get(_score(net, params, copies))
    _require_equal(
        found.log_probs[:1],
        scored.log_probs[:1],
        tolerance,
        "An instance's log-probabilities depend on the other instances in its batch",
        f"Look in {_culprit(found, scored, steps.features.mask[:1], tolerance)} for a mean, a norm or a reshape across "
        "the first axis.",
    )


def _check_padding(net: Policy, params: Params, steps: _Steps, scored: _Scored, tolerance: float) -> None:
    def likelihood(learnt: Params, steps: _Steps) -> tuple[Array, _Scored]:
        found = _score(net, {**params, "params": learnt}, steps)
        return found.log_probs.sum(), found

    with _calling(f"Scoring with {_EXTRA} more items of padding, which must need no other parameters,"):
        program = jax.jit(jax.grad(likelihood, has_aux=True))
        gradient, found = jax.device_get(program(params.get("params", {}), _padded(steps)))
    _require_equal(
        found.log_probs[..., :-1],
        scored.log_probs,
        tolerance,
        "Padding changes the log-probabilities of real items",
        f"Look in {_culprit(found, scored, steps.features.mask, tolerance)} for attention, a mean or a norm over items "
        "that counts the padding, or for a use of the padded length. `features.mask` is true for the real items.",
    )
    leaves = {
        jax.tree_util.keystr(path, simple=True, separator="/"): x for path, x in jax.tree.leaves_with_path(gradient)
    }
    spoilt = [name for name, x in leaves.items() if not np.isfinite(x).all()]
    _require(
        not spoilt,
        f"The gradient has NaN or infinity, in {', '.join(spoilt[:3])}. Look for a root, a norm or a division at zero, "
        "or a softmax with nothing allowed, as after a path's end. A `where` after it does not mend the gradient.",
    )
    _require(any(x.any() for x in leaves.values()), "No parameter gets a gradient, so the network cannot learn.")


def _padded(steps: _Steps) -> _Steps:
    """With more items, which are not real and hold ones; and with one more step, in which the paths have ended."""
    features, positions, choices = steps

    def longer(x: Any, *axes: int, filler: int = 1, count: int = _EXTRA) -> Any:
        if x is None:
            return None
        return np.pad(x, [(0, count * (axis in axes)) for axis in range(x.ndim)], constant_values=filler)

    allowed = longer(unpack_mask(positions.allowed, features.mask.shape[1]), 3, filler=0)
    positions = positions._replace(allowed=pack_mask(allowed), item_state=longer(positions.item_state, 3, filler=0))
    positions = positions._replace(outlook=jax.tree.map(lambda x: longer(x, 3, filler=0), positions.outlook))
    features = features._replace(
        items=longer(features.items, 1),
        mask=longer(features.mask, 1, filler=0),
        distances=longer(features.distances, 1, 2),
        pairs=longer(features.pairs, 1, 2),
    )
    if (tokens := features.tokens) is not None:
        items, context = longer(tokens.items, 1, filler=0), longer(tokens.context, 1, filler=NONE)
        features = features._replace(tokens=dataclasses.replace(tokens, items=items, context=context))
    positions = jax.tree.map(lambda x: longer(x, 2, filler=0, count=1), positions)
    return _Steps(features, positions, longer(choices, 2, filler=NONE, count=1))
