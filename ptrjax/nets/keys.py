"""The random key for a network's initial parameters."""

import jax
from jax import Array


def for_parameters(key: Array) -> Array:
    """A key of XLA's own generator, with which a network's initialisers compile in half the time of Threefry's."""
    return jax.random.wrap_key_data(jax.random.bits(key, (4,), "uint32"), impl="unsafe_rbg")
