"""A GRU over whole sequences: argument checks and dispatch."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ptrjax.kernels.dispatch import Backend, Call, Implementation, pallas_backend, run
from ptrjax.kernels.simd.launch import numba_backend

_MAX_WIDTH = 256
_KEEP = 1e4  # an input that makes the update gate exactly 1, so that a masked step keeps the state


def gru(
    inputs: Float[Array, "B T gates"],
    kernel: Float[Array, "H gates"],
    bias: Float[Array, " gates"] | None = None,
    *,
    initial: Float[Array, "B H"] | None = None,
    mask: Bool[Array, "B T"] | None = None,
    implementation: Implementation = "auto",
) -> Float[Array, "B T H"]:
    """Runs the recurrent half of a GRU, in cuDNN's form, over whole sequences.

    Let `a = inputs[:, t]` and `g = h @ kernel + bias`, each split into thirds for the gates z, r and n. Then::

        z = sigmoid(a_z + g_z)    r = sigmoid(a_r + g_r)    n = tanh(a_n + r * g_n)    h' = z * h + (1 - z) * n

    Args:
        inputs: [B, T, 3H]: the sequence already multiplied by the input weights, with the input bias added.
        kernel: the recurrent weights [H, 3H]. The recurrent product takes their dtype; the state stays float32.
        bias: the recurrent bias [3H]; zeros by default.
        initial: the state [B, H] before the first step; zeros by default.
        mask: [B, T]. A step at which it is false leaves the state unchanged.
        implementation: the back end; see `Implementation`.

    Returns:
        float32 [B, T, H], the state after each step.

    Examples:
        With zero weights, z is 1/2 and n is 0, so each step halves the state.

        >>> import jax.numpy as jnp
        >>> from ptrjax.kernels import gru
        >>> gru(jnp.zeros((1, 2, 3)), jnp.zeros((1, 3)), initial=jnp.ones((1, 1))).round(2).tolist()
        [[[0.5], [0.25]]]
    """
    width = len(kernel)
    if kernel.shape != (width, 3 * width) or inputs.ndim != 3 or inputs.shape[2] != 3 * width or not inputs.size:
        shapes = f"{inputs.shape} and {kernel.shape}"
        raise ValueError(f"inputs must be [batch, steps, 3H] and not empty, and kernel [H, 3H]; got {shapes}")
    batch, steps, _ = inputs.shape
    expected = ("bias", bias, (3 * width,)), ("initial", initial, (batch, width)), ("mask", mask, (batch, steps))
    for name, x, shape in expected:
        if x is not None and x.shape != shape:
            raise ValueError(f"{name} must be {shape}, got {x.shape}")
    bias = jnp.zeros(3 * width) if bias is None else bias
    initial = jnp.zeros((batch, width)) if initial is None else initial
    if mask is not None:
        inputs = jnp.where(mask[..., None], inputs, _KEEP)
    call = Call("gru", kernel.dtype.name, {"batch": batch, "steps": steps, "width": width})
    operands = inputs, initial.astype(jnp.float32), kernel, bias.astype(jnp.float32)
    return run(BACKENDS, implementation, call, operands, None)


def _pallas_objection(call: Call) -> str | None:
    width = call.sizes["width"]
    fits = call.dtype == "bfloat16" and width <= _MAX_WIDTH
    return None if fits else f"it takes a bfloat16 kernel of width up to {_MAX_WIDTH}, not {call.dtype} {width}"


BACKENDS = (
    pallas_backend("ptrjax.kernels.recurrent.pallas:gru", _pallas_objection),
    numba_backend("ptrjax.kernels.recurrent.cpu:gru"),
    Backend("xla", "ptrjax.kernels.recurrent.reference:gru"),
)
