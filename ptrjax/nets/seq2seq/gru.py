"""A GRU layer with Keras's initial values."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ptrjax import kernels
from ptrjax.kernels.matmul.api import matmul


class GRU(nn.Module):
    """A GRU layer in cuDNN's form, initialised as in Keras. `kernels.gru` gives the equations.

    Attributes:
        input_width: the width E of the input tokens.
        width: the width H of the state.
        dtype: the dtype of the matrix products. The parameters and the state are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.
    """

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

    def __call__(
        self,
        tokens: Float[Array, "B T E"],
        initial: Float[Array, "B H"] | None = None,
        mask: Bool[Array, "B T"] | None = None,
    ) -> Float[Array, "B T H"]:
        """Runs the GRU over whole sequences.

        Args:
            tokens: [B, T, E].
            initial: the state [B, H] before the first token; zeros by default.
            mask: [B, T]. A step at which it is false leaves the state unchanged.

        Returns:
            The state after each token, [B, T, H].
        """
        inputs, kernel, bias = self.project(tokens), self.recurrent_kernel.astype(self.dtype), self.recurrent_bias
        return kernels.gru(inputs, kernel, bias, initial=initial, mask=mask, implementation=self.implementation)

    def project(self, tokens: Float[Array, "*batch E"]) -> Float[Array, "*batch gates"]:
        """Multiplies `tokens` [..., E] by the input weights, and returns their share of the three gates [..., 3H]."""
        flat = tokens.reshape(-1, self.input_width).astype(self.dtype)
        inputs = matmul(flat, self.input_kernel.astype(self.dtype), implementation=self.implementation)
        return (inputs + self.input_bias.astype(self.dtype)).reshape(*tokens.shape[:-1], -1)

    def step(self, projected: Float[Array, "... gates"], hidden: Float[Array, "... H"]) -> Float[Array, "... H"]:
        """Returns the state [..., H] that follows `hidden`, given one token that `project` has `projected`."""
        return kernels.gru_cell(projected, hidden, self.recurrent_kernel.astype(self.dtype), self.recurrent_bias)
