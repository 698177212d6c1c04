"""The jax.numpy definition of the gather."""

import jax.numpy as jnp
from jax import Array

from ptrjax.base import take_items


def take_rows(operands: tuple[Array, Array], _: None) -> Array:
    table, index = operands
    return take_items(table.astype(jnp.float32), index).astype(table.dtype)  # the gradient must not add up in bf16
