"""Encoders: a batch of `Features` -> one vector per item, [B, N, D]."""

import functools
from typing import Any, Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.base import Features
from ptrjax.kernels import Implementation, masked_attention
from ptrjax.nets.attention import Block
from ptrjax.nets.layers import EPSILON, Dense, mean_of_real


class TransformerEncoder(nn.Module):
    """Post-norm blocks without positions.

    Conditioning tokens are offered, unchanged, to every block: through the items' own key and value weights if
    `conditioning` is "shared", through weights of their own if it is "separate".
    """

    width: int = 128
    num_heads: int = 8
    num_layers: int = 2
    expansion: int = 4
    conditioning: Literal["shared", "separate"] = "separate"
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, features: Features) -> Array:
        embed = _embedding(self.width)
        tokens = embed(features.items)[:, None]
        context = None if features.context is None else embed(features.context)[:, None]
        separate = context is not None and self.conditioning == "separate"
        for layer in range(self.num_layers):
            block = Block(self.width, self.num_heads, self.expansion, int(separate), self.dtype, name=f"block_{layer}")
            contexts = [] if context is None else [block.attention.project_kv(context, 0 if separate else None)]
            tokens = block(tokens, features.mask[:, None], contexts)
        return tokens[:, 0]


class RoutingEncoder(nn.Module):
    """The encoder of POMO (Kwon et al., 2020), with each head biased towards near items to a degree of its own.

    Conditioning tokens pass through it as further items, at no distance from any other.
    """

    width: int = 128
    num_heads: int = 8
    num_layers: int = 6
    expansion: int = 4
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"

    @nn.compact
    def __call__(self, features: Features) -> Array:
        tokens, mask, spacing = features.items, features.mask, in_spacings(features)
        if features.context is not None:
            extra = (0, features.context.shape[1])
            tokens = jnp.concatenate([tokens, features.context], axis=1)
            mask = jnp.pad(mask, ((0, 0), extra), constant_values=True)
            spacing = None if spacing is None else jnp.pad(spacing, ((0, 0), extra, extra))
        tokens = _embedding(self.width)(tokens)
        for number in range(self.num_layers):
            layer = _RoutingLayer(
                self.num_heads, self.expansion, self.dtype, self.implementation, name=f"layer_{number}"
            )
            tokens = layer(tokens, mask, spacing)
        return tokens[:, : features.mask.shape[1]]


def _embedding(width: int) -> Dense:
    """In full float32: a GPU's default products would round coordinates to three digits."""
    return Dense(width, precision="highest", name="embed")


def in_spacings(features: Features) -> Array | None:
    """Distances in units of the usual gap between neighbours, which mean the same at any number of items."""
    if features.distances is None:
        return None
    return features.distances * jnp.sqrt(features.mask.sum(-1))[:, None, None]


class _RoutingLayer(nn.Module):
    num_heads: int
    expansion: int
    dtype: Any
    implementation: Implementation

    @nn.compact
    def __call__(self, tokens: Array, mask: Array, spacing: Array | None) -> Array:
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
            slopes=np.logspace(-5, 2, self.num_heads, base=2).tolist(),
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
