"""Sampling noise that depends only on a rollout's seed, the step and the item.

So padding, batch mates and chunking cannot change a sample. It is elementwise integer arithmetic, which runs
unchanged on a kernel's tile.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

_GOLDEN = 0x9E3779B9 - 2**32


def _mix(x: Array) -> Array:
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B - 2**32)):  # Wellons's lowbias32
        x = (x ^ lax.shift_right_logical(x, jnp.int32(shift))) * multiplier
    return x ^ lax.shift_right_logical(x, jnp.int32(16))


def rollout_seeds(keys: Array, num_rollouts: int) -> Array:
    """int32 [B, R] from one key per instance."""

    def seed(key: Array, rollout: Array) -> Array:
        return jax.random.bits(jax.random.fold_in(key, rollout), dtype=jnp.uint32).view(jnp.int32)

    return jax.vmap(jax.vmap(seed, (None, 0)), (0, None))(keys, jnp.arange(num_rollouts))


def step_seed(seed: Array, step: Array) -> Array:
    return _mix(seed ^ _mix(step * _GOLDEN))


def skip(seed_of_step: Array, num_items: Array) -> Array:
    """The seed whose item 0 is this seed's item `num_items`."""
    return seed_of_step + num_items * _GOLDEN


def uniform(seed_of_step: Array, item: Array) -> Array:
    bits = lax.shift_right_logical(_mix(skip(seed_of_step, item)), jnp.int32(9))
    return (bits.astype(jnp.float32) + 0.5) * 2.0**-23


def gumbel(seed_of_step: Array, item: Array) -> Array:
    # The floor guards a GPU's approximate logarithm, which can reach 0 just below 1.
    return -jnp.log(jnp.maximum(-jnp.log(uniform(seed_of_step, item)), 2.0**-25))
