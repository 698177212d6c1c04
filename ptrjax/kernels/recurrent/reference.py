"""The jax.numpy definition of the GRU, in cuDNN's form: gates z, r, n, with the reset applied after the product."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ptrjax.kernels.derivatives import varying_alike


def recurrent_share(hidden: Array, kernel: Array, bias: Array) -> Array:
    return jnp.dot(hidden.astype(kernel.dtype), kernel, preferred_element_type=jnp.float32) + bias


def gates(inputs: list[Array], own: list[Array]) -> tuple[Array, Array, Array]:
    """Returns the update gate, the reset gate and the candidate, given the input's and the state's share of each."""
    update, reset = jax.nn.sigmoid(inputs[0] + own[0]), jax.nn.sigmoid(inputs[1] + own[1])
    return update, reset, jnp.tanh(inputs[2] + reset * own[2])


def next_state(hidden: Array, inputs: list[Array], own: list[Array]) -> Array:
    update, _, candidate = gates(inputs, own)
    return update * hidden + (1 - update) * candidate


def gru_cell(
    inputs: Float[Array, "... gates"], hidden: Float[Array, "... H"], kernel: Float[Array, "H gates"], bias: Array
) -> Float[Array, "... H"]:
    """Computes one step of `gru`, for decoding. It always runs on XLA.

    Args:
        inputs: [..., 3H]: one token already multiplied by the input weights, with the input bias added.
        hidden: the state [..., H]. Its leading axes broadcast with those of `inputs`.
        kernel: the recurrent weights [H, 3H].
        bias: the recurrent bias [3H].

    Returns:
        The next state, [..., H].
    """
    own = recurrent_share(hidden, kernel, bias)
    return next_state(hidden, jnp.split(inputs.astype(jnp.float32), 3, -1), jnp.split(own, 3, -1))


def gru(operands: tuple[Array, ...], _: None) -> Array:
    inputs, initial, kernel, bias = varying_alike(list(operands))
    wide = kernel.astype(jnp.float32)  # the gradient must not add up in bf16

    def step(hidden: Array, own_inputs: Array) -> tuple[Array, Array]:
        hidden = gru_cell(own_inputs, hidden, wide.astype(kernel.dtype), bias)
        return hidden, hidden

    return lax.scan(step, initial, inputs.swapaxes(0, 1))[1].swapaxes(0, 1)
