"""Random noise for sampling, computed by hashing a rollout's seed, the step and the item.

Because it depends on nothing else, padding, the rest of the batch and chunking cannot change a sample. Because it is
elementwise integer arithmetic, a kernel can compute exactly the same noise.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

GOLDEN = 0x9E3779B9 - 2**32  # 2^32 over the golden ratio, as an int32: its multiples are evenly spread


def mix(x: Any, shifted: Callable[[Any, int], Any] = lambda x, n: lax.shift_right_logical(x, jnp.int32(n))) -> Any:
    """Hashes int32 values with Wellons's lowbias32. `shifted(x, n)` is a logical right shift for the type of `x`."""
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B - 2**32)):
        x = (x ^ shifted(x, shift)) * multiplier
    return x ^ shifted(x, 16)


def rollout_seeds(keys: Array, num_rollouts: int) -> Int[Array, "B R"]:
    """Derives a sampling seed for each rollout, as `decoding.run_loop` takes them.

    Args:
        keys: [B], one random key for each instance.
        num_rollouts: R.

    Returns:
        int32 [B, R].
    """

    def seed(key: Array, rollout: Array) -> Array:
        return jax.random.bits(jax.random.fold_in(key, rollout), dtype=jnp.uint32).view(jnp.int32)

    return jax.vmap(jax.vmap(seed, (None, 0)), (0, None))(keys, jnp.arange(num_rollouts))


def step_seed(seed: Array, step: Array) -> Array:
    """Derives the seed of one step from its rollout's seed."""
    return mix(seed ^ mix(step * GOLDEN))


def skip(seed_of_step: Array, num_items: Array) -> Array:
    """Returns a seed whose item i gets the noise of this seed's item `num_items + i`."""
    return seed_of_step + num_items * GOLDEN


def uniform(seed_of_step: Array, item: Array) -> Array:
    """Returns float32 noise that is uniform strictly between 0 and 1, from the hash's top 23 bits."""
    bits = lax.shift_right_logical(mix(skip(seed_of_step, item)), jnp.int32(9))
    return (bits.astype(jnp.float32) + 0.5) * 2.0**-23


def gumbel(seed_of_step: Array, item: Array) -> Array:
    """Returns Gumbel noise. The argmax of logits plus this noise is a sample from their softmax."""
    # The floor guards a GPU's approximate logarithm, which can reach 0 just below 1.
    return -jnp.log(jnp.maximum(-jnp.log(uniform(seed_of_step, item)), 2.0**-25))
