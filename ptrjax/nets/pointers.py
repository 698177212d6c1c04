"""Pointer layers, which score each item against the decoder's query."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ptrjax.base import Features, Position
from ptrjax.kernels import Implementation, unpack_mask
from ptrjax.kernels.gather.reference import take_items
from ptrjax.nets.attention import Block, KeyValues, MultiContextAttention
from ptrjax.nets.encoders import in_spacings
from ptrjax.nets.layers import Dense, layer_norm, uniform
from ptrjax.nets.pairs import PairScores
from ptrjax.nets.scores import DenseScores, FusedScores, Scores

_ITEM_STATE_WIDTH = 16  # small, since it is paid for each step and item


class Pointer(nn.Module):
    """Base class of pointer layers, which score each item against the decoder's query.

    A subclass defines `prepare` and `__call__`.

    Attributes:
        width: the width D of its projections.
        dtype: the dtype of the matrix products. Parameters are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.
        clip: if given, the logits are `clip * tanh(score)`.
    """

    width: int = 128
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"
    clip: float | None = None

    def prepare(self, encoded: Float[Array, "B N D"], features: Features) -> Any:
        """Computes whatever depends on the instance alone, once for all steps.

        Args:
            encoded: the encoder's vector for each item, [B, N, D].
            features: the encoder's input.

        Returns:
            Any pytree, which `__call__` gets as `prepared`.
        """
        raise NotImplementedError

    def __call__(self, prepared: Any, states: Float[Array, "B Q D"], position: Position) -> Scores:
        """Scores the items for Q queries of each instance: its rollouts, or all the steps of all its rollouts.

        Args:
            prepared: from `prepare`.
            states: the decoder's queries, [B, Q, D].
            position: [B, Q]. Its `allowed` is the mask to apply.

        Returns:
            The scores [B, Q, N], as `DenseScores` or `FusedScores`.
        """
        raise NotImplementedError

    def _projection(self) -> Dense:
        return Dense(self.width, False, self.dtype, implementation=self.implementation)

    def _score_vector(self) -> Array:
        return self.param("score_vector", uniform(self.width), (self.width,))

    def _fused(self, queries: Array, keys: Array, position: Position, **more: Any) -> Scores:
        operands = {"queries": queries.astype(self.dtype), "keys": keys.astype(self.dtype), "mask": position.allowed}
        return FusedScores({**operands, **more, "implementation": self.implementation}, self.clip)


class AdditivePointer(Pointer):
    """The pointer of Vinyals, Fortunato and Jaitly (2015): `score = v . tanh(item W1 + query W2)`."""

    takes_packed_masks = True

    def setup(self) -> None:
        self.item, self.state, self.score_vector = self._projection(), self._projection(), self._score_vector()

    def prepare(self, encoded: Float[Array, "B N D"], features: Features) -> Array:
        return self.item(encoded)

    def __call__(self, prepared: Array, states: Float[Array, "B Q D"], position: Position) -> Scores:
        return self._fused(self.state(states), prepared, position, score_vector=self.score_vector)


class DotPointer(Pointer):
    """A dot-product pointer with layer norms: `score = norm(item W1) . norm(query W2)`.

    Attributes:
        project: whether it has the projections W1 and W2. A recipe's "dot_lean" does not.
        norm_scale: whether the norms have a learned scale. A recipe's "dot_noln" does not.
    """

    takes_packed_masks = True
    project: bool = True
    norm_scale: bool = True

    def setup(self) -> None:
        self.item, self.state = self._projection(), self._projection()
        self.item_norm, self.state_norm = (layer_norm(self.norm_scale, use_bias=False) for _ in range(2))

    def prepare(self, encoded: Float[Array, "B N D"], features: Features) -> Array:
        return self.item_norm(self.item(encoded) if self.project else encoded)

    def __call__(self, prepared: Array, states: Float[Array, "B Q D"], position: Position) -> Scores:
        queries = self.state_norm(self.state(states) if self.project else states)
        return self._fused(queries, prepared, position)


class ClippedDotPointer(Pointer):
    """The default pointer: `logit = clip * tanh(item W . query / sqrt(D) + bias)`.

    If the features have `distances`, the bias is a fixed function of them that favours items near the last one. If
    they have `pairs`, it gains a learnt function of the last item, the next one and their pair.
    """

    takes_packed_masks = has_tables = True
    clip: float | None = 10.0

    def setup(self) -> None:
        self.item, self.pairs = self._projection(), PairScores()

    def prepare(self, encoded: Float[Array, "B N D"], features: Features) -> tuple[Array, Array | None]:
        spacing = in_spacings(features)
        bias = None if spacing is None else (-0.2 * jnp.log(spacing + 0.05)).astype(self.dtype)
        if features.pairs is not None:
            bias = (self.pairs(features.pairs, encoded) + (0 if bias is None else bias)).astype(self.dtype)
        return self.item(encoded) * self.width**-0.5, bias

    def __call__(self, prepared: tuple[Array, Array | None], states: Array, position: Position) -> Scores:
        keys, bias = prepared
        return self._fused(states, keys, position, bias=bias, bias_rows=None if bias is None else position.last)


class AttentionPointer(Pointer):
    """A pointer in which each item attends to the allowed items, the last choice and the query.

    An item's score is `v . tanh` of the result. It costs N times as much per step as a dot product does.

    Attributes:
        num_heads: the number of attention heads, which must divide `width`.
    """

    takes_packed_masks = True
    num_heads: int = 8

    def setup(self) -> None:
        self.attention = MultiContextAttention(self.width, self.num_heads, num_contexts=1, dtype=self.dtype)
        self.score_vector = self._score_vector()

    def prepare(self, encoded: Float[Array, "B N D"], features: Features) -> tuple[Array, Array, KeyValues]:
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
    """Like `AttentionPointer`, but with a whole transformer block instead of the attention alone."""

    takes_packed_masks = True

    def setup(self) -> None:
        self.block = Block(self.width, self.num_heads, expansion=1, num_contexts=1, dtype=self.dtype)
        self.attention, self.score_vector = self.block.attention, self._score_vector()

    def _finish(self, items: Array, attended: Array) -> Array:
        return self.block.finish(items, attended)


class ItemStateScores(nn.Module):
    """What `Position.item_state` [B, Q, N, V] adds to the scores of any pointer layer.

    One small hidden layer reads an item's values beside its vector, and the query chooses the weights that follow it.
    """

    @nn.compact
    def __call__(self, encoded: Array, queries: Array, item_state: Array) -> Array:
        own = Dense(_ITEM_STATE_WIDTH, False, name="item")(encoded)[:, None]
        hidden = nn.relu(Dense(_ITEM_STATE_WIDTH, name="values")(item_state) + own)
        weights = Dense(_ITEM_STATE_WIDTH, name="query")(queries) * _ITEM_STATE_WIDTH**-0.5
        return jnp.einsum("bqnh,bqh->bqn", hidden, weights)
