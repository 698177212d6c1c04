"""The window policy, which encodes what is left of a problem afresh at every step."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ptrjax.base import Features, Position
from ptrjax.kernels import Implementation, TargetOutput, masked_attention
from ptrjax.nets.layers import Dense
from ptrjax.nets.policy import Policy, score_at_once
from ptrjax.nets.window_view import View, log_distance, view_from

_NEARNESS = 2.0  # times the log of its distance is taken from an item's score, so that a new network goes to near ones
_OUTSIDE = 6.0  # is taken from the score of an item outside the window


class _Memory(NamedTuple):
    features: Features
    incoming: Array  # the distances, transposed


class WindowPolicy(Policy):
    """A `Policy` that looks at a small window of items at each step, and so carries over to problems of any size.

    The window holds the current item, the path's first item, the nearest items that are left, and a thinning sample of
    the farther ones. A transformer reads the directed `Features.distances` among them, in units of their own spacing,
    and scores each. An allowed item outside the window can still be chosen, but is unlikely to be.

    Attributes:
        width: the width D of each item's vector.
        num_heads: the number of attention heads, which must divide `width`.
        num_layers: the number of layers.
        expansion: the width of each MLP's hidden layer, as a multiple of `width`.
        window: the number of items in the window, from 8.
        dtype: the dtype of the matrix products. Parameters are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.

    Examples:
        >>> import jax
        >>> from ptrjax import decoding, nets, tasks
        >>> net = nets.WindowPolicy(width=16, num_heads=1, num_layers=1, window=8)
        >>> params = jax.eval_shape(lambda: decoding.init_params(net, tasks.TSP(size=5), jax.random.key(0)))
        >>> params["params"]["transformer"]["slots"].shape
        (8, 16)
    """

    looks_ahead = reencodes = True
    width: int = 64
    num_heads: int = 4
    num_layers: int = 4
    expansion: int = 2
    window: int = 24
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"

    def setup(self) -> None:
        sizes = self.width, self.num_heads, self.num_layers, self.expansion
        self.transformer = _Transformer(*sizes, self.dtype, self.implementation)

    def encode(self, features: Features, num_states: int = 0) -> Any:
        if features.distances is None:
            raise ValueError("The window decoder looks at the nearest items, so the task's Features need distances")
        if features.tokens is not None:
            raise ValueError("The window decoder does not read token ids; use the glimpse decoder")
        if self.window < 8:
            raise ValueError(f"window must be at least 8, not {self.window}")
        distances = features.distances.astype(jnp.float32)
        return _Memory(features._replace(distances=distances), distances.mT)

    def step(self, memory: Any, carry: Any, position: Position) -> tuple[Float[Array, "B R N"], Any]:
        one_instance = jax.vmap(lambda *x: view_from(self.window, *x), (None, None, 0))
        view = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), jax.vmap(one_instance)(*memory, position))
        own, outside = self.transformer(view)
        rows = jnp.arange(len(own))[:, None]
        scores = jnp.broadcast_to(outside[:, None] - _OUTSIDE, view.from_here.shape)
        scores = scores.at[rows, view.items].set(own, mode="drop") - _NEARNESS * log_distance(view.from_here)
        return scores.reshape(position.allowed.shape), None

    def score(self, memory: Any, positions: Position, targets: Array, temperature: float = 1.0) -> TargetOutput:
        return score_at_once(self, memory, positions, targets, temperature)


class _Transformer(nn.Module):
    """Pre-norm layers over a batch of windows. Gives each item's score, and one for all that lie outside."""

    width: int
    num_heads: int
    num_layers: int
    expansion: int
    dtype: Any
    implementation: Implementation

    @nn.compact
    def __call__(self, view: View) -> tuple[Array, Array]:
        dense = functools.partial(Dense, dtype=self.dtype, implementation=self.implementation)
        slots = self.param("slots", nn.initializers.normal(0.2), (view.items.shape[1], self.width))
        tokens = dense(self.width, False, name="embed")(view.tokens) + slots
        outgoing = log_distance(view.distances)
        for i in range(self.num_layers):
            normal = _rms_norm(tokens)
            queries, keys, values = (
                dense(self.width, False, name=f"{x}_{i}")(normal) for x in ("query", "key", "value")
            )
            mixed = masked_attention(
                queries * (self.width / self.num_heads) ** -0.5,
                keys,
                values,
                view.mask[:, None],
                num_heads=self.num_heads,
                distances=outgoing if i % 2 else outgoing.mT,  # where it could go, and who could come to it
                slopes=np.geomspace(0.25, 4, self.num_heads).tolist(),
                implementation=self.implementation,
            )
            tokens += dense(self.width, False, name=f"out_{i}")(mixed)
            hidden = nn.relu(dense(self.expansion * self.width, name=f"mlp_in_{i}")(_rms_norm(tokens)))
            tokens += dense(self.width, False, name=f"mlp_out_{i}")(hidden)
        own, outside = self.param("head", nn.initializers.normal(0.1 / self.width**0.5), (2, self.width))
        normal = 2 * _rms_norm(tokens)
        return (normal * own).sum(-1), (normal[:, 0] * outside).sum(-1)


def _rms_norm(x: Array) -> Array:
    """It has no scale, which the next layer's weights could absorb."""
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)
