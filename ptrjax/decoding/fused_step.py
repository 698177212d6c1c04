"""The network's part of a decoding step as one kernel call. The loop and the rule stay in JAX."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.decoding.loop import Chosen
from ptrjax.decoding.walker import Walker
from ptrjax.kernels.attention.api import numba_objection
from ptrjax.kernels.dispatch import Backend
from ptrjax.kernels.rollout import cpu
from ptrjax.kernels.rollout.base import Network, Settings
from ptrjax.kernels.simd.launch import numba_backend
from ptrjax.nets import Memory, PointerNet
from ptrjax.nets.fused import fused_call

BACKENDS = (
    numba_backend("ptrjax.kernels.rollout.cpu:step", numba_objection),
    Backend("xla", "ptrjax.decoding.loop:choose_by_scores"),
)


def has_fused_step(net: PointerNet, memory: Memory, num_rollouts: int) -> bool:
    return type(net) is PointerNet and fused_call(BACKENDS, "decoding_step", net, memory, num_rollouts) is not None


def fused_choose(
    net: PointerNet, memory: Memory, walker: Walker, num_rollouts: int, temperature: float
) -> Callable[..., Chosen] | None:
    """A `Stepper.choose`, whose log-probabilities have no gradient; or None if the network is to give scores."""
    if not has_fused_step(net, memory, num_rollouts):
        return None
    network, num_heads = lax.stop_gradient(Network(*memory.decoder, *memory.pointer)), net.decoder.num_heads
    settings = Settings(num_heads, num_rollouts, walker.max_steps, net.pointer.clip, temperature)
    step = functools.partial(cpu.step, cpu.in_panels(network, num_heads), settings, network.keys.shape[-1] // num_heads)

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
