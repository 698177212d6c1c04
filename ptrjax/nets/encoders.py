"""Encoders, which turn a batch of `Features` into one vector per item, [B, N, D]."""

import functools
from typing import Any, Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ptrjax.base import Features
from ptrjax.kernels import Implementation, masked_attention
from ptrjax.nets.attention import Block
from ptrjax.nets.layers import EPSILON, Dense, mean_of_real
from ptrjax.nets.pairs import PairEmbedding, PairSummary, head_biases
from ptrjax.nets.tokens import TokenEmbedding


class TransformerEncoder(nn.Module):
    """A post-norm transformer encoder. It has no positional encoding, so the order of the items does not matter.

    Every block also attends to the embedded context tokens, which are not themselves updated. Of `Features.pairs`, it
    sees only a learnt summary for each item.

    Attributes:
        width: the width D of each item's vector.
        num_heads: the number of attention heads, which must divide `width`.
        num_layers: the number of blocks.
        expansion: the width of each MLP's hidden layer, as a multiple of `width`.
        conditioning: whether context tokens use the items' key and value weights ("shared") or their own ("separate").
        dtype: the dtype of the matrix products. Parameters are always float32.
    """

    width: int = 128
    num_heads: int = 8
    num_layers: int = 2
    expansion: int = 4
    conditioning: Literal["shared", "separate"] = "separate"
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, features: Features) -> Float[Array, "B N D"]:
        """Encodes a batch of `features`, and returns a vector for each item, [B, N, D]."""
        (embedded, mask, _), size = _embedded(features, self.width), features.mask.shape[1]
        tokens, context = embedded[:, None, :size], embedded[:, None, size:] if mask.shape[1] > size else None
        separate = context is not None and self.conditioning == "separate"
        for layer in range(self.num_layers):
            block = Block(self.width, self.num_heads, self.expansion, int(separate), self.dtype, name=f"block_{layer}")
            contexts = [] if context is None else [block.attention.project_kv(context, 0 if separate else None)]
            tokens = block(tokens, features.mask[:, None], [x._replace(mask=mask[:, None, size:]) for x in contexts])
        return tokens[:, 0]


class RoutingEncoder(nn.Module):
    """The transformer encoder of POMO (Kwon et al., 2020), with instance normalisation and a bias towards near items.

    If the features have `distances`, each head subtracts its own fixed multiple of them from its attention scores.
    If they have `pairs`, each head adds a learnt function of those, and each item starts with a summary of its own.
    Context tokens are encoded as further items, at distance 0 from all others.

    Attributes:
        width: the width D of each item's vector.
        num_heads: the number of attention heads, which must divide `width`.
        num_layers: the number of layers.
        expansion: the width of each MLP's hidden layer, as a multiple of `width`.
        dtype: the dtype of the matrix products. Parameters are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.

    Examples:
        >>> import jax, jax.numpy as jnp
        >>> from ptrjax.nets import Features, RoutingEncoder
        >>> encoder = RoutingEncoder(width=16, num_heads=2, num_layers=1)
        >>> features = Features(items=jnp.zeros((3, 5, 2)), mask=jnp.ones((3, 5), bool))
        >>> vectors, params = jax.eval_shape(encoder.init_with_output, jax.random.key(0), features)
        >>> vectors.shape
        (3, 5, 16)
    """

    width: int = 128
    num_heads: int = 8
    num_layers: int = 6
    expansion: int = 4
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"

    @nn.compact
    def __call__(self, features: Features) -> Float[Array, "B N D"]:
        """Encodes a batch of `features`, and returns a vector for each item, [B, N, D]."""
        spacing, (tokens, mask, pairs) = in_spacings(features), _embedded(features, self.width)
        if spacing is not None and (extra := mask.shape[1] - features.mask.shape[1]):
            spacing = jnp.pad(spacing, ((0, 0), (0, extra), (0, extra)))
        for i in range(self.num_layers):
            layer = _RoutingLayer(self.num_heads, self.expansion, self.dtype, self.implementation, name=f"layer_{i}")
            tokens = layer(tokens, mask, spacing, pairs)
        return tokens[:, : features.mask.shape[1]]


def _embedded(features: Features, width: int) -> tuple[Array, Array, Array | None]:
    """The input layers. Gives the vectors of the items followed by any context, their mask, and the embedded pairs."""
    rows, mask, tokens, size = features.items, features.mask, features.tokens, features.mask.shape[1]
    if features.context is not None:
        rows = jnp.concatenate([rows, features.context], axis=1)
        mask = jnp.pad(mask, ((0, 0), (0, features.context.shape[1])), constant_values=True)
    # In full float32, since a GPU's default precision rounds coordinates to 3 digits.
    vectors, pairs = Dense(width, precision="highest", name="embed")(rows), None
    if features.pairs is not None:
        pairs = PairEmbedding(name="pairs")(features.pairs)
        vectors = vectors.at[:, :size].add(PairSummary(width, name="pair_summary")(pairs, features.mask))
    if tokens is not None:
        of_items, of_context = TokenEmbedding(width, name="tokens")(tokens)
        if of_items is not None:
            vectors = vectors.at[:, :size].add(of_items)
        if of_context is not None and tokens.context is not None:
            vectors, mask = jnp.hstack([vectors, of_context]), jnp.hstack([mask, tokens.context >= 0])
    return vectors, mask, pairs


def in_spacings(features: Features) -> Array | None:
    """Returns the distances times sqrt(real items), so that neighbours are about 1 apart at any size."""
    if features.distances is None:
        return None
    return features.distances * jnp.sqrt(features.mask.sum(-1))[:, None, None]


class _RoutingLayer(nn.Module):
    num_heads: int
    expansion: int
    dtype: Any
    implementation: Implementation

    @nn.compact
    def __call__(self, tokens: Array, mask: Array, spacing: Array | None, pairs: Array | None) -> Array:
        width = tokens.shape[-1]
        dense = functools.partial(Dense, dtype=self.dtype, implementation=self.implementation)
        queries, keys, values = (dense(width, False, name=name)(tokens) for name in ("query", "key", "value"))
        mixed = masked_attention(
            queries * (width / self.num_heads) ** -0.5,
            keys,
            values,
            mask[:, None],
            num_heads=self.num_heads,
            distances=spacing,
            slopes=np.logspace(-5, 2, self.num_heads, base=2).tolist(),  # from 1/32 (global) to 4 (local)
            bias=None if pairs is None else head_biases(pairs, self.num_heads, mask.shape[1]),
            implementation=self.implementation,
        )
        tokens = _InstanceNorm(name="norm_1")(tokens + dense(width, name="out")(mixed), mask)
        hidden = nn.relu(dense(self.expansion * width, name="mlp_in")(tokens))
        return _InstanceNorm(name="norm_2")(tokens + dense(width, name="mlp_out")(hidden), mask)


class _InstanceNorm(nn.Module):
    """Normalises each feature over the real items. Flax's own gives NaN for an instance that is all padding."""

    @nn.compact
    def __call__(self, tokens: Array, mask: Array) -> Array:
        scale = self.param("scale", nn.initializers.ones, tokens.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, tokens.shape[-1:])
        centred = tokens - mean_of_real(tokens, mask)
        normal = centred * (scale / jnp.sqrt(mean_of_real(centred**2, mask) + EPSILON))
        return jnp.where(mask[..., None], normal + bias, 0)
