"""Layers that learn from `Features.pairs`.

Their activations are [B, W, N, N], with the few channels first: a CPU then works along the long axes, and a head's
bias needs no transpose.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ptrjax.nets.layers import Dense, uniform

PAIR_WIDTH = 16  # W; small, since there are N times as many pairs as items
_SHARPNESS = 4.0  # a head must reach biases of several units to single out a neighbour


class _ChannelMix(nn.Module):
    """A dense layer on the channels of [B, C, N, N], without a bias."""

    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", uniform(x.shape[1]), (x.shape[1], self.features))
        kernels = jnp.broadcast_to(kernel.T, (len(x), *kernel.T.shape))
        return (kernels @ x.reshape(*x.shape[:2], -1)).reshape(len(x), self.features, *x.shape[2:])


def _both_ways(pairs: Array) -> Array:
    """[B, N, N, C] -> [B, 2C + 2, N, N]: each pair, its reverse, whether it is an item with itself, and a constant."""
    forward = jnp.moveaxis(pairs.astype(jnp.float32), -1, 1)
    own = jnp.broadcast_to(jnp.eye(pairs.shape[1], dtype=jnp.float32), forward[:, :1].shape)
    return jnp.concatenate([forward, forward.mT, own, jnp.ones_like(own)], axis=1)


class PairEmbedding(nn.Module):
    """One hidden layer on each pair and its reverse: [B, N, N, C] -> [B, W, N, N]."""

    @nn.compact
    def __call__(self, pairs: Array) -> Array:
        return nn.relu(_ChannelMix(PAIR_WIDTH, name="embed")(_both_ways(pairs)))


class PairSummary(nn.Module):
    """Each item's mean and greatest embedded pair with the other real items, as a vector [B, N, D].

    Attention mixes values that belong to items, so a bias alone could never tell apart items that start alike.
    """

    width: int

    @nn.compact
    def __call__(self, embedded: Array, mask: Array) -> Array:
        others = mask[:, None, :, None] & ~jnp.eye(mask.shape[1], dtype=bool)
        embedded = jnp.where(others, embedded, 0)  # none is negative, so zeros do not change the greatest
        mean = embedded.sum(2) / jnp.maximum(others.sum(2), 1)
        return Dense(self.width, False, name="out")(jnp.concatenate([mean, embedded.max(2)], axis=1).mT)


def head_biases(embedded: Array, num_heads: int, num_tokens: int) -> Array:
    """One layer's attention bias, [B, heads, tokens, tokens]. It is 0 for any context, which follows the items."""
    extra = (0, num_tokens - embedded.shape[-1])
    return jnp.pad(_SHARPNESS * _ChannelMix(num_heads, name="pair_bias")(embedded), ((0, 0), (0, 0), extra, extra))


class PairScores(nn.Module):
    """The pointer's bias for going from each item to each other, [B, N, N], from their pair and their two vectors."""

    @nn.compact
    def __call__(self, pairs: Array, encoded: Array) -> Array:
        source, target = jnp.split(Dense(2 * PAIR_WIDTH, False, name="ends")(encoded).mT, 2, axis=1)
        hidden = _ChannelMix(PAIR_WIDTH, name="embed")(_both_ways(pairs)) + source[..., None] + target[:, :, None]
        return _ChannelMix(1, name="out")(nn.relu(hidden))[:, 0]
