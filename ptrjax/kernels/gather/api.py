"""Rows of a table by index, for far more indices than rows."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ptrjax.kernels.dispatch import Backend, Call, Implementation, pallas_backend, run
from ptrjax.kernels.simd.launch import numba_backend


def take_rows(
    table: Float[Array, "B N D"], index: Int[Array, "B Q"], *, implementation: Implementation = "auto"
) -> Float[Array, "B Q D"]:
    """Gathers rows from each instance's table, with a fast gradient when there are far more indices than rows.

    Only the gradient has a kernel. On a GPU it sums on the matrix units, in float32, where XLA's scatter would make one
    contended atomic addition per element.

    Args:
        table: [B, N, D].
        index: integers [B, Q]. -1 gives a row of zeros, and an index past the end gives the last row.
        implementation: the back end; see `Implementation`.

    Returns:
        The rows, [B, Q, D].

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.kernels import take_rows
        >>> take_rows(jnp.array([[[1.0], [2.0]]]), jnp.array([[1, -1, 0]])).tolist()
        [[[2.0], [0.0], [1.0]]]
    """
    if table.ndim != 3 or index.ndim != 2 or len(table) != len(index):
        raise ValueError(f"table must be [batch, items, width] and index [batch, n], got {table.shape}, {index.shape}")
    if not jnp.issubdtype(index.dtype, jnp.integer):
        raise ValueError(f"index must be integers, got {index.dtype}")
    batch, num_items, width = table.shape
    sizes = {"batch": batch, "steps": index.shape[1], "items": num_items, "width": width}
    operands = table, jnp.minimum(index, num_items - 1)
    return run(BACKENDS, implementation, Call("take_rows", table.dtype.name, sizes), operands, None)


def _pallas_objection(call: Call) -> str | None:
    width = call.sizes["width"]
    fits = call.dtype == "bfloat16" and width % 16 == 0 and width <= 256
    return None if fits else f"it takes bfloat16 at widths of 16, 32, ... 256, not {call.dtype} at {width}"


BACKENDS = (
    pallas_backend("ptrjax.kernels.gather.pallas:take_rows", _pallas_objection),
    numba_backend("ptrjax.kernels.gather.cpu:take_rows"),
    Backend("xla", "ptrjax.kernels.gather.reference:take_rows"),
)
