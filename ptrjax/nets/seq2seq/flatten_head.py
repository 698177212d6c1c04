"""attendgru's output layer for all prefixes of a summary at once, without repeating the work that they share.

The layer flattens C states. For the prefix of length i (row i), the first i states are the same as in every longer
prefix, and only the rest, its "tail", are its own. So only C - 1 + C (C + 1) / 2 of the C * C states are distinct and
need multiplying: 103 of 169 at C = 13.
"""

import jax
import jax.numpy as jnp
from jax import Array


@jax.custom_vjp
def prefix_logits(shared: Array, tails: list[Array], kernel: Array) -> Array:
    """Logits [C, B, V] from `shared` [C - 1, B, H], each row i's tail [B, C - i, H], and `kernel` [C, H, V]."""
    batch, running, rows = shared.shape[1], jnp.zeros(()), []
    for row, tail in enumerate(tails):
        rows.append(running + _dot(tail.reshape(batch, -1), kernel[row:].reshape(-1, kernel.shape[2])))
        running += _dot(shared[row], kernel[row]) if row < len(shared) else 0
    return jnp.stack(rows)


def _backward(residuals: tuple[Array, list[Array], Array], cotangent: Array) -> tuple[Array, list[Array], Array]:
    """Goes slot by slot, so that each block of the kernel's gradient is written once, not summed over C rows."""
    shared, tails, kernel = residuals
    length, batch, _ = cotangent.shape
    rounded, later = cotangent.astype(kernel.dtype), jnp.zeros_like(cotangent[0])
    d_shared, d_slots, d_kernel = {}, {}, {}
    for slot in reversed(range(length)):
        states = jnp.concatenate([tail[:, slot - row] for row, tail in enumerate(tails[: slot + 1])])
        slopes = rounded[: slot + 1].reshape(len(states), -1)
        if slot < length - 1:
            states = jnp.concatenate([states, shared[slot]])
            slopes = jnp.concatenate([slopes, later.astype(slopes.dtype)])
        d_kernel[slot] = _dot(states.T, slopes).astype(kernel.dtype)
        d_slots[slot] = _dot(slopes, kernel[slot].T).reshape(-1, batch, kernel.shape[1]).astype(shared.dtype)
        d_shared[slot] = d_slots[slot][-1]
        later += cotangent[slot]
    d_tails = [jnp.stack([d_slots[slot][row] for slot in range(row, length)], axis=1) for row in range(length)]
    return jnp.stack([d_shared[slot] for slot in range(length - 1)]), d_tails, jnp.stack([*d_kernel.values()][::-1])


def _dot(a: Array, b: Array) -> Array:
    return jnp.dot(a, b, preferred_element_type=jnp.float32)


prefix_logits.defvjp(lambda *arguments: (prefix_logits(*arguments), arguments), _backward)
