"""Multi-head attention under any mask: argument checks and dispatch."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.dispatch import Backend, Call, Implementation, pallas_backend, run
from ptrjax.kernels.gpus import cudnn_obstacle
from ptrjax.kernels.masks import Mask, broadcast_mask
from ptrjax.kernels.simd.launch import numba_backend

_CUDNN_BATCH, _CUDNN_SCORES = 2**16, 2**31  # they overflow an axis of CUDA's grid, and a 32-bit index


def masked_attention(
    queries: Float[Array, "B Q D"],
    keys: Float[Array, "B N D"],
    values: Float[Array, "B N D"],
    mask: Mask,
    *,
    num_heads: int,
    distances: Float[Array, "B Q N"] | None = None,
    slopes: Sequence[float] | None = None,
    bias: Float[Array, "B H Q N"] | None = None,
    implementation: Implementation = "auto",
) -> Float[Array, "B Q D"]:
    """Computes multi-head attention under any mask, optionally with a bias for each pair of query and item.

    Each head averages its values with the weights `softmax(query . key - slope * distance + bias)` over the allowed
    items. The kernels suit many queries over few items with narrow heads, and never store the [B, Q, N] weights.

    Args:
        queries: [B, Q, D], already scaled. Head h uses the h-th of `num_heads` equal slices of D.
        keys: [B, N, D].
        values: [B, N, D].
        mask: true where allowed; broadcasts to [B, Q, N]. It may come from `pack_mask`.
        num_heads: the number of heads, which must divide D.
        distances: [B, Q, N], finite. They get no gradient.
        slopes: one Python number per head, from 0.001 to 1000; 1 by default.
        bias: [B, H, Q, N] for H heads, finite. It gets a gradient. The Pallas kernels do not take it.
        implementation: the back end; see `Implementation`.

    Returns:
        [B, Q, D] in the operands' dtype; zeros for a query with nothing allowed.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.kernels import masked_attention
        >>> values = jnp.array([[[1.0], [3.0], [50.0]]])
        >>> mask = jnp.array([True, True, False])
        >>> masked_attention(jnp.zeros((1, 1, 1)), jnp.zeros((1, 3, 1)), values, mask, num_heads=1)
        Array([[[2.]]], dtype=float32)
    """
    if queries.ndim != 3 or keys.ndim != 3 or keys.shape != values.shape or keys.shape[::2] != queries.shape[::2]:
        raise ValueError(
            f"queries must be [batch, queries, width] and keys and values [batch, items, width], "
            f"got {queries.shape}, {keys.shape} and {values.shape}"
        )
    (batch, num_queries, width), num_items = queries.shape, keys.shape[1]
    check_heads(width, num_heads)
    slopes = (1.0,) * num_heads if slopes is None or distances is None else tuple(map(float, slopes))
    if len(slopes) != num_heads or not all(1e-3 <= slope <= 1e3 for slope in slopes):
        raise ValueError(f"slopes must be {num_heads} numbers from 0.001 to 1000, got {slopes}")
    shape = (batch, num_queries, num_items)
    if distances is not None and distances.shape != shape:
        raise ValueError(f"distances must be {shape}, got {distances.shape}")
    if bias is not None and bias.shape != (wanted := (batch, num_heads, num_queries, num_items)):
        raise ValueError(f"bias must be [batch, heads, queries, items], here {wanted}, got {bias.shape}")
    dtype = jnp.result_type(queries, keys, values, float)
    queries, keys, values = (x.astype(dtype) for x in (queries, keys, values))
    operands = Operands(queries, keys, values, broadcast_mask(mask, shape, "mask"), lax.stop_gradient(distances))
    sizes = {"batch": batch, "steps": num_queries, "items": num_items, "width": width, "heads": num_heads}
    if bias is not None:
        operands, sizes = operands._replace(bias=bias.astype(jnp.float32)), sizes | {"biases": num_heads}
    return run(BACKENDS, implementation, Call("masked_attention", dtype.name, sizes), operands, slopes)


def check_heads(width: int, num_heads: int) -> None:
    if num_heads < 1 or width % num_heads:
        raise ValueError(f"width ({width}) must be a multiple of num_heads ({num_heads})")


def pallas_objection(call: Call) -> str | None:
    """Says why the Pallas kernels cannot take this call, or returns None if they can."""
    width, num_heads = call.sizes["width"], call.sizes["heads"]
    if "biases" in call.sizes:
        return "their attention takes no bias for each head, which pair features need"
    if call.dtype != "bfloat16":
        return f"their attention takes bfloat16, not {call.dtype}"
    if width // num_heads not in (16, 32, 64) or width > 256:
        return f"they take heads of 16, 32 or 64 and widths up to 256, not {num_heads} heads in {width}"
    return None


def _cudnn_objection(call: Call) -> str | None:
    batch, steps, items, width, heads = (call.sizes[x] for x in ("batch", "steps", "items", "width", "heads"))
    if call.dtype != "bfloat16":
        return f"they take bfloat16, not {call.dtype}"
    if (size := width // heads) % 8 or size > 128:
        return f"they take heads that are multiples of 8 up to 128, not {size}"
    scores = batch * heads * (steps + -steps % 8) * (items + -items % 8)
    if batch >= _CUDNN_BATCH or not 0 < scores < _CUDNN_SCORES:  # a trial is too small to find a fault there
        return f"they take under 2^16 examples and 2^31 scores, not {batch:,} and {scores:,}"
    return None


def numba_objection(call: Call) -> str | None:
    """Says why the CPU kernels cannot take this call, or returns None if they can."""
    size = call.sizes["width"] // call.sizes["heads"]
    return f"they take heads of up to 64, not {size}" if size > 64 else None


BACKENDS = (
    pallas_backend("ptrjax.kernels.attention.pallas:attention", pallas_objection),
    Backend(
        "cudnn",
        "ptrjax.kernels.attention.cudnn:attention",
        lambda call: cudnn_obstacle() or _cudnn_objection(call),
        on_trial=True,
    ),
    numba_backend("ptrjax.kernels.attention.cpu:attention", numba_objection),
    Backend("xla", "ptrjax.kernels.attention.reference:attention"),
)
