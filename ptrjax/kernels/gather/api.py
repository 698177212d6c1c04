"""Rows of a table by index, for far more indices than rows."""

import jax.numpy as jnp
from jax import Array

from ptrjax.base import take_items
from ptrjax.kernels.dispatch import Implementation, use_pallas


def take_rows(table: Array, index: Array, *, implementation: Implementation = "auto") -> Array:
    """Rows of `table` [B, N, D] at `index` [B, Q], and zeros for -1.

    The kernel is the gradient: it sums on the matrix units, in float32, where XLA's scatter makes one contended
    atomic addition per element.
    """
    if table.ndim != 3 or index.ndim != 2 or len(table) != len(index):
        raise ValueError(f"table must be [batch, items, width] and index [batch, n], got {table.shape}, {index.shape}")
    batch, num_items, width = table.shape
    fits = table.dtype == jnp.bfloat16 and width % 16 == 0 and width <= 256
    unsupported = None if fits else f"it takes bfloat16 at widths of 16, 32, ... 256, not {table.dtype} at {width}"
    sizes = {"batch": batch, "steps": index.shape[1], "items": num_items, "width": width}
    if use_pallas(implementation, "take_rows", table.dtype, sizes, unsupported):
        from ptrjax.kernels.gather import pallas  # slow to import

        return pallas.take_rows(num_items, table, jnp.minimum(index, num_items - 1))
    return take_items(table.astype(jnp.float32), index).astype(table.dtype)  # the gradient must not add up in bf16
