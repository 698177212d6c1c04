"""The jax.numpy definition of the gather."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int, Shaped


def take_rows(operands: tuple[Array, Array], _: None) -> Array:
    table, index = operands
    return take_items(table.astype(jnp.float32), index).astype(table.dtype)  # the gradient must not add up in bf16


def take_items(table: Shaped[Array, "B N D"], index: Int[Array, "B Q"]) -> Shaped[Array, "B Q D"]:
    """Returns the rows of each instance's `table` at `index`, and zeros where the index is -1."""
    rows = jnp.take_along_axis(table, jnp.maximum(index, 0)[..., None], axis=1, mode="clip")
    return jnp.where(index[..., None] >= 0, rows, 0)
