"""The random key for a network's initial parameters.

Each use of Threefry, or of XLA's own generator, compiles to many kernels. With a hash, a parameter takes one.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.random import define_prng_impl

from ptrjax.kernels import noise


def _hashes(key: Array, counters: Array) -> Array:
    first, second = lax.bitcast_convert_type(key, jnp.int32)
    return lax.bitcast_convert_type(noise.mix(noise.mix(noise.skip(first, counters)) ^ second), jnp.uint32)


def _counters(shape: tuple[int, ...]) -> Array:
    return lax.iota(jnp.int32, math.prod(shape)).reshape(shape)


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    if width == 64:
        return lax.bitcast_convert_type(_bits(key, 32, (*shape, 2)), jnp.uint64)
    return _hashes(key, _counters(shape)).astype(f"uint{width}")


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return _hashes(key, ~_counters((*shape, 2)))  # negative counters, which `_bits` never reaches


def _fold_in(key: Array, data: Array | int) -> Array:
    return _split(key ^ noise.mix(jnp.asarray(data).astype(jnp.int32) + noise.GOLDEN).astype(jnp.uint32), ())


_HASH = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, jnp.uint32), seed),
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="ptrjax_hash",
    tag="hash",
)


def for_parameters(key: Array) -> Array:
    return jax.random.wrap_key_data(jax.random.bits(key, (2,), "uint32"), impl=_HASH)
