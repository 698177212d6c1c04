"""Sampling noise that depends only on a rollout's seed, the step and the item.

So padding, batch mates and chunking cannot change a sample. It is elementwise integer arithmetic, which runs
unchanged on a kernel's tile.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

GOLDEN = 0x9E3779B9 - 2**32


def mix(x: Any, shifted: Callable[[Any, int], Any] = lambda x, n: lax.shift_right_logical(x, jnp.int32(n))) -> Any:
    """Wellons's lowbias32 hash, on any int32 arrays for which `shifted` shifts zeros in from the left."""
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B - 2**32)):
        x = (x ^ shifted(x, shift)) * multiplier
    return x ^ shifted(x, 16)


def rollout_seeds(keys: Array, num_rollouts: int) -> Array:
    """int32 [B, R] from one key per instance."""

    def seed(key: Array, rollout: Array) -> Array:
        return jax.random.bits(jax.random.fold_in(key, rollout), dtype=jnp.uint32).view(jnp.int32)

    return jax.vmap(jax.vmap(seed, (None, 0)), (0, None))(keys, jnp.arange(num_rollouts))


def step_seed(seed: Array, step: Array) -> Array:
    return mix(seed ^ mix(step * GOLDEN))


def skip(seed_of_step: Array, num_items: Array) -> Array:
    """The seed whose item 0 is this seed's item `num_items`."""
    return seed_of_step + num_items * GOLDEN


def uniform(seed_of_step: Array, item: Array) -> Array:
    bits = lax.shift_right_logical(mix(skip(seed_of_step, item)), jnp.int32(9))
    return (bits.astype(jnp.float32) + 0.5) * 2.0**-23


def gumbel(seed_of_step: Array, item: Array) -> Array:
    # The floor guards a GPU's approximate logarithm, which can reach 0 just below 1.
    return -jnp.log(jnp.maximum(-jnp.log(uniform(seed_of_step, item)), 2.0**-25))
