"""The network's part of a decoding step as one kernel call. The loop and the rule stay in JAX."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.decoding.loop import Chosen
from ptrjax.decoding.walks import Walker
from ptrjax.kernels.attention.api import numba_objection
from ptrjax.kernels.dispatch import Backend, Call, choose
from ptrjax.kernels.rollout import cpu
from ptrjax.kernels.rollout.base import Network, Settings
from ptrjax.kernels.simd.launch import numba_backend
from ptrjax.nets import ClippedDotPointer, GlimpseDecoder, Memory, PointerNet

BACKENDS = (
    numba_backend("ptrjax.kernels.rollout.cpu:step", numba_objection),
    Backend("xla", "ptrjax.decoding.loop:choose_by_scores"),
)


def fused_choose(
    net: PointerNet, memory: Memory, walker: Walker, num_rollouts: int, temperature: float
) -> Callable[..., Chosen] | None:
    """A `Stepper.choose`, whose log-probabilities have no gradient; or None if the network is to give scores."""
    decoder, pointer = net.decoder, net.pointer
    if type(net) is not PointerNet or type(decoder) is not GlimpseDecoder or type(pointer) is not ClippedDotPointer:
        return None
    network = lax.stop_gradient(Network(*memory.decoder, *memory.pointer))
    (batch, num_items, width), dtype = network.keys.shape, network.keys.dtype
    if network.pointer.shape != network.keys.shape or network.pointer.dtype != dtype or width % decoder.num_heads:
        return None
    sizes = {"batch": batch, "steps": num_rollouts, "items": num_items, "width": width, "heads": decoder.num_heads}
    backend = choose(BACKENDS, decoder.implementation, Call("decoding_step", dtype.name, sizes))
    if backend is BACKENDS[-1] or pointer.implementation == "xla":
        return None
    settings = Settings(decoder.num_heads, num_rollouts, walker.max_steps, pointer.clip, temperature)
    step = functools.partial(backend.load(), cpu.in_panels(network, decoder.num_heads), settings)

    def choose_fused(state: Any, running: Array, seeds: Array | None, forced: Array | None) -> Chosen:
        position = walker.position(state[0])
        choices, log_probs, words = step(
            width // decoder.num_heads, lax.stop_gradient(position), running, seeds, forced
        )
        return Chosen(choices, log_probs, (choices >= 0) & (log_probs > -jnp.inf), position._replace(allowed=words))

    return choose_fused


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_derivative_of(function: Callable[..., Array], values: Array, *arguments: Any) -> Array:
    """`values`, which are those of `function(*arguments)`. The function runs only if they are differentiated."""
    return values


@with_derivative_of.defjvp
def _(function: Callable[..., Array], primals: Any, tangents: Any) -> Any:
    return jax.jvp(function, primals[1:], tangents[1:])
