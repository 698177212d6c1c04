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
    """Returns PyTorch's default initialiser: uniform within 1 / sqrt(fan_in) of 0."""
    bound = fan_in**-0.5
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(key, shape, dtype, -bound, bound)


class Dense(nn.Module):
    """Computes `x @ kernel + bias` in `dtype`. The parameters are float32, and initialised by `uniform`."""

    features: int
    use_bias: bool = True
    dtype: Any = jnp.float32
    precision: str | None = None
    implementation: Implementation = "xla"

    @nn.compact
    def __call__(self, x: Array) -> Array:
        fan_in = x.shape[-1]
        kernel = self.param("kernel", uniform(fan_in), (fan_in, self.features))
        # Flattened to one matrix, which XLA's CPU back end multiplies without copying.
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
    """Averages `x` [B, N, D] over the items where `mask` [B, N] is true, and returns [B, 1, D]."""
    mask = mask[..., None]
    return jnp.where(mask, x, 0).sum(1, keepdims=True) / jnp.maximum(mask.sum(1, keepdims=True), 1)
