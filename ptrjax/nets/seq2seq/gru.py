"""A GRU layer with Keras's initial values."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ptrjax import kernels
from ptrjax.kernels.matmul.api import matmul


class GRU(nn.Module):
    """Sequences [B, T, E] -> states [B, T, H], in cuDNN's form. `step` reads one token."""

    input_width: int
    width: int
    dtype: Any = jnp.float32
    implementation: kernels.Implementation = "auto"

    def setup(self) -> None:
        gates, start = 3 * self.width, nn.initializers
        self.input_kernel = self.param("input_kernel", start.glorot_uniform(), (self.input_width, gates))
        self.recurrent_kernel = self.param("recurrent_kernel", start.orthogonal(), (self.width, gates))
        self.input_bias = self.param("input_bias", start.zeros, (gates,))
        self.recurrent_bias = self.param("recurrent_bias", start.zeros, (gates,))

    def __call__(self, tokens: Array, initial: Array | None = None, mask: Array | None = None) -> Array:
        options: dict[str, Any] = {"initial": initial, "mask": mask, "implementation": self.implementation}
        return kernels.gru(
            self.project(tokens), self.recurrent_kernel.astype(self.dtype), self.recurrent_bias, **options
        )

    def project(self, tokens: Array) -> Array:
        """The input's share of the gates."""
        flat = tokens.reshape(-1, self.input_width).astype(self.dtype)
        inputs = matmul(flat, self.input_kernel.astype(self.dtype), implementation=self.implementation)
        return (inputs + self.input_bias.astype(self.dtype)).reshape(*tokens.shape[:-1], -1)

    def step(self, projected: Array, hidden: Array) -> Array:
        return kernels.gru_cell(projected, hidden, self.recurrent_kernel.astype(self.dtype), self.recurrent_bias)
