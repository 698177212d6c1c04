"""Dense and normalisation layers with the initial values and epsilon that these networks were published with."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.kernels import Implementation
from ptrjax.kernels.matmul.api import matmul

EPSILON = 1e-5


def uniform(fan_in: int) -> Callable[..., Array]:
    bound = fan_in**-0.5
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(key, shape, dtype, -bound, bound)


class Dense(nn.Module):
    """x @ kernel + bias, both uniform on +-1/sqrt(fan_in) at first. Parameters are float32 whatever `dtype` is."""

    features: int
    use_bias: bool = True
    dtype: Any = jnp.float32
    precision: str | None = None
    implementation: Implementation = "xla"

    @nn.compact
    def __call__(self, x: Array) -> Array:
        fan_in = x.shape[-1]
        kernel = self.param("kernel", uniform(fan_in), (fan_in, self.features))
        # As one matrix, which XLA's CPU back end multiplies without copying.
        operands = x.reshape(-1, fan_in).astype(self.dtype), kernel.astype(self.dtype)
        if self.precision is None:
            y = matmul(*operands, implementation=self.implementation)
        else:
            y = jnp.dot(*operands, precision=self.precision)
        if self.use_bias:
            y += self.param("bias", uniform(fan_in), (self.features,)).astype(self.dtype)
        return y.reshape(*x.shape[:-1], self.features)


def layer_norm(use_scale: bool = True, use_bias: bool = True) -> nn.LayerNorm:
    return nn.LayerNorm(EPSILON, use_scale=use_scale, use_bias=use_bias, use_fast_variance=False)


def mean_of_real(x: Array, mask: Array) -> Array:
    """[B, N, D] -> [B, 1, D], over the real items."""
    mask = mask[..., None]
    return jnp.where(mask, x, 0).sum(1, keepdims=True) / jnp.maximum(mask.sum(1, keepdims=True), 1)
