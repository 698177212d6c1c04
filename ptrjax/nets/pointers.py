"""Pointer layers: the decoder's output -> a score for each item."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Features, Position, take_items
from ptrjax.kernels import Implementation, unpack_mask
from ptrjax.nets.attention import Block, KeyValues, MultiContextAttention
from ptrjax.nets.encoders import in_spacings
from ptrjax.nets.layers import Dense, layer_norm, uniform
from ptrjax.nets.scores import DenseScores, FusedScores, Scores


class Pointer(nn.Module):
    """Subclass this and define `prepare` and `__call__`."""

    width: int = 128
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"
    clip: float | None = None  # logits are clip * tanh(score)

    def prepare(self, encoded: Array, features: Features) -> Any:
        """Whatever can be worked out once per instance, from the encoded items [B, N, D]."""
        raise NotImplementedError

    def __call__(self, prepared: Any, states: Array, position: Position) -> Scores:
        """Scores for decoder outputs [B, Q, D] at positions [B, Q]."""
        raise NotImplementedError

    def _projection(self) -> Dense:
        return Dense(self.width, False, self.dtype, implementation=self.implementation)

    def _score_vector(self) -> Array:
        return self.param("score_vector", uniform(self.width), (self.width,))

    def _fused(self, queries: Array, keys: Array, position: Position, **more: Any) -> Scores:
        operands = {"queries": queries.astype(self.dtype), "keys": keys.astype(self.dtype), "mask": position.allowed}
        return FusedScores({**operands, **more, "implementation": self.implementation}, self.clip)


class AdditivePointer(Pointer):
    """v . tanh(item W1 + state W2): the standard layer of Vinyals, Fortunato and Jaitly (2015)."""

    takes_packed_masks = True

    def setup(self) -> None:
        self.item, self.state, self.score_vector = self._projection(), self._projection(), self._score_vector()

    def prepare(self, encoded: Array, features: Features) -> Array:
        return self.item(encoded)

    def __call__(self, prepared: Array, states: Array, position: Position) -> Scores:
        return self._fused(self.state(states), prepared, position, score_vector=self.score_vector)


class DotPointer(Pointer):
    """norm(item W1) . norm(state W2). The lean form has no `project`; the "noln" form has no `norm_scale`."""

    takes_packed_masks = True
    project: bool = True
    norm_scale: bool = True

    def setup(self) -> None:
        self.item, self.state = self._projection(), self._projection()
        self.item_norm, self.state_norm = (layer_norm(self.norm_scale, use_bias=False) for _ in range(2))

    def prepare(self, encoded: Array, features: Features) -> Array:
        return self.item_norm(self.item(encoded) if self.project else encoded)

    def __call__(self, prepared: Array, states: Array, position: Position) -> Scores:
        queries = self.state_norm(self.state(states) if self.project else states)
        return self._fused(queries, prepared, position)


class ClippedDotPointer(Pointer):
    """clip * tanh(item W . state / sqrt(D) + bias). Given distances, the bias favours items near the last one."""

    takes_packed_masks = has_tables = True
    clip: float | None = 10.0

    def setup(self) -> None:
        self.item = self._projection()

    def prepare(self, encoded: Array, features: Features) -> tuple[Array, Array | None]:
        spacing = in_spacings(features)
        bias = None if spacing is None else (-0.2 * jnp.log(spacing + 0.05)).astype(self.dtype)
        return self.item(encoded) * self.width**-0.5, bias

    def __call__(self, prepared: tuple[Array, Array | None], states: Array, position: Position) -> Scores:
        keys, bias = prepared
        return self._fused(states, keys, position, bias=bias, bias_rows=None if bias is None else position.last)


class AttentionPointer(Pointer):
    """v . tanh of each item's attention over the allowed items, the last choice and the state."""

    takes_packed_masks = True
    num_heads: int = 8

    def setup(self) -> None:
        self.attention = MultiContextAttention(self.width, self.num_heads, num_contexts=1, dtype=self.dtype)
        self.score_vector = self._score_vector()

    def prepare(self, encoded: Array, features: Features) -> tuple[Array, Array, KeyValues]:
        return encoded, self.attention.project_query(encoded[:, None]), self.attention.project_kv(encoded[:, None])

    def __call__(self, prepared: tuple[Array, Array, KeyValues], states: Array, position: Position) -> Scores:
        encoded, queries, items = prepared
        allowed = unpack_mask(position.allowed, encoded.shape[1])
        context = self.attention.project_kv(jnp.stack([take_items(encoded, position.last), states], axis=2), 0)
        hidden = self._finish(encoded[:, None], self.attention(queries, [items._replace(mask=allowed), context]))
        return DenseScores((jnp.tanh(hidden.astype(jnp.float32)) * self.score_vector).sum(-1), allowed, self.clip)

    def _finish(self, items: Array, attended: Array) -> Array:
        return attended


class TransformerPointer(AttentionPointer):
    """As `AttentionPointer`, with a whole block in place of the attention."""

    takes_packed_masks = True

    def setup(self) -> None:
        self.block = Block(self.width, self.num_heads, expansion=1, num_contexts=1, dtype=self.dtype)
        self.attention, self.score_vector = self.block.attention, self._score_vector()

    def _finish(self, items: Array, attended: Array) -> Array:
        return self.block.finish(items, attended)
