"""A GRU over whole sequences: argument checks and dispatch."""

import jax.numpy as jnp
from jax import Array

from ptrjax.kernels.dispatch import Backend, Call, Implementation, pallas_backend, run
from ptrjax.kernels.simd.launch import numba_backend

_MAX_WIDTH = 256
_KEEP = 1e4  # an update gate this far open is exactly 1


def gru(
    inputs: Array,
    kernel: Array,
    bias: Array | None = None,
    *,
    initial: Array | None = None,
    mask: Array | None = None,
    implementation: Implementation = "auto",
) -> Array:
    """The recurrent half of a GRU in cuDNN's form. With a = inputs[:, t] and g = h @ kernel + bias, in thirds:

        z = sigmoid(a_z + g_z)    r = sigmoid(a_r + g_r)    n = tanh(a_n + r * g_n)    h' = z * h + (1 - z) * n

    Args:
        inputs: [B, T, 3H]: the sequence times its input kernel, plus the input bias. That is one ordinary product.
        kernel: [H, 3H]. Its dtype is that of the recurrent product; the state stays float32.
        bias: [3H].
        initial: [B, H]; zeros by default.
        mask: bool [B, T]. Where it is false, the state is kept.

    Returns:
        float32 [B, T, H], the state after each step.
    """
    width = len(kernel)
    if kernel.shape != (width, 3 * width) or inputs.ndim != 3 or inputs.shape[2] != 3 * width or not inputs.size:
        shapes = f"{inputs.shape} and {kernel.shape}"
        raise ValueError(f"inputs must be [batch, steps, 3H] and not empty, and kernel [H, 3H]; got {shapes}")
    batch, steps, _ = inputs.shape
    for name, x, shape in (
        ("bias", bias, (3 * width,)),
        ("initial", initial, (batch, width)),
        ("mask", mask, (batch, steps)),
    ):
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
