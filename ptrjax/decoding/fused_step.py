"""The network's part of a decoding step as one kernel call. The loop and the rule stay in JAX."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.decoding.loop import Chosen
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.kernels.attention.api import numba_objection
from ptrjax.kernels.dispatch import Backend
from ptrjax.kernels.rollout import cpu
from ptrjax.kernels.rollout.base import RolloutOptions
from ptrjax.kernels.simd.launch import numba_backend
from ptrjax.nets.fused import fused_call, has_kernel

BACKENDS = (
    numba_backend("ptrjax.kernels.rollout.cpu:step", numba_objection),
    Backend("xla", "ptrjax.decoding.loop:choose_by_scores"),
)


def has_fused_step(policy: BoundPolicy, num_rollouts: int) -> bool:
    fusable = policy.fusable
    return fusable is not None and has_kernel(BACKENDS, fused_call("decoding_step", fusable, num_rollouts), fusable)


def fused_choose(policy: BoundPolicy, num_rollouts: int, temperature: float) -> Callable[..., Chosen] | None:
    """A `Stepper.choose`, whose log-probabilities have no gradient; or None if the network is to give scores."""
    if not (fusable := policy.fusable) or not has_fused_step(policy, num_rollouts):
        return None
    tables, num_heads, walker = lax.stop_gradient(fusable.tables), fusable.num_heads, policy.walker
    settings = RolloutOptions(num_heads, num_rollouts, walker.max_steps, fusable.clip, temperature)
    step = functools.partial(cpu.step, cpu.in_panels(tables, num_heads), settings, tables.keys.shape[-1] // num_heads)

    def choose_fused(state: Any, running: Array, seeds: Array | None, forced: Array | None) -> Chosen:
        position = walker.position(state[0])
        choices, log_probs, words = step(lax.stop_gradient(position), running, seeds, forced)
        return Chosen(choices, log_probs, (choices >= 0) & (log_probs > -jnp.inf), position._replace(allowed=words))

    return choose_fused


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_derivative_of(function: Callable[..., Array], values: Array, *arguments: Any) -> Array:
    """`values`, which are those of `function(*arguments)`. The function runs only if they are differentiated."""
    return values


@with_derivative_of.defjvp
def _(function: Callable[..., Array], primals: Any, tangents: Any) -> Any:
    return with_derivative_of(function, *primals), jax.jvp(function, primals[1:], tangents[1:])[1]
