"""The outlook policy, which compares the allowed items by what the rule says of them at each step."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ptrjax.base import Features, Position
from ptrjax.kernels import Implementation, TargetOutput
from ptrjax.nets.layers import Dense, mean_of_real
from ptrjax.nets.policy import Policy, score_at_once


class OutlookPolicy(Policy):
    """A small `Policy` that encodes nothing in advance, and reads the rule's `Outlook.values` afresh at every step.

    Each layer sees one item beside the mean of all that are allowed, so a step's time is linear in their number. It
    suits a problem such as scheduling, in which what matters about an item changes with every choice.

    Attributes:
        width: the width D of each item's vector.
        num_layers: the number of layers after the first, which sees each item alone.
        dtype: the dtype of the matrix products. Parameters are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.

    Examples:
        >>> import jax
        >>> from ptrjax import decoding, nets, tasks
        >>> net = nets.OutlookPolicy(width=16, num_layers=1)
        >>> params = jax.eval_shape(lambda: decoding.init_params(net, tasks.JobShop(3, 2), jax.random.key(0)))
        >>> params["params"]["layers"]["own_0"]["kernel"].shape
        (16, 16)
    """

    looks_ahead = True
    width: int = 32
    num_layers: int = 2
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"

    def setup(self) -> None:
        self.layers = _Layers(self.width, self.num_layers, self.dtype, self.implementation)

    def encode(self, features: Features, num_states: int = 0) -> Any:
        return features.mask

    def step(self, memory: Any, carry: Any, position: Position) -> tuple[Float[Array, "B R N"], Any]:
        if position.outlook is None or position.outlook.values is None:
            raise ValueError("The outlook decoder needs a rule whose outlook gives values, as jobshop's and hull's do")
        values, allowed = (jax.lax.collapse(x, 0, 2) for x in (position.outlook.values, position.allowed))
        return self.layers(values, allowed).reshape(position.allowed.shape), None

    def score(self, memory: Any, positions: Position, targets: Array, temperature: float = 1.0) -> TargetOutput:
        return score_at_once(self, memory, positions, targets, temperature)


class _Layers(nn.Module):
    width: int
    num_layers: int
    dtype: Any
    implementation: Implementation

    @nn.compact
    def __call__(self, values: Array, allowed: Array) -> Array:
        dense = functools.partial(Dense, self.width, dtype=self.dtype, implementation=self.implementation)
        items = nn.relu(dense(name="embed")(values))
        for i in range(self.num_layers):
            rivals = dense(name=f"rivals_{i}")(mean_of_real(items, allowed))
            items += nn.relu(dense(False, name=f"own_{i}")(items) + rivals)
        head = self.param("head", nn.initializers.normal(0.1 / self.width**0.5), (self.width,))
        return jnp.dot(items, 3 * head, precision="highest")  # a CPU is far slower at a product and a sum
