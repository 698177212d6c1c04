"""Multi-head attention over several groups of tokens, and the post-norm transformer block around it.

Tokens are [B, Q, n, D]: n tokens for each of Q rollouts or steps of each instance. Tokens that are the same for all
of those have Q = 1, so that they are projected only once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from ptrjax.kernels.attention.api import check_heads
from ptrjax.kernels.softmax import masked_softmax
from ptrjax.nets.layers import Dense, layer_norm


class KeyValues(NamedTuple):
    """A group of n tokens, projected for H heads of width d, that queries can attend to where `mask` is true."""

    keys: Array  # [B, Q or 1, n, H, d]
    values: Array  # the same
    mask: Array | None = None  # [B, Q or 1, n]


class MultiContextAttention(nn.Module):
    """Attention over several groups of tokens in one softmax.

    Each of the `num_contexts` context groups has key and value weights of its own, beside those of the main tokens.
    """

    width: int
    num_heads: int
    num_contexts: int = 0
    dtype: Any = jnp.float32

    def setup(self) -> None:
        check_heads(self.width, self.num_heads)
        self.query, self.query_norm = Dense(self.width, False, self.dtype), layer_norm()
        for prefix in ("", *(f"context_{number}_" for number in range(self.num_contexts))):
            setattr(self, f"{prefix}key", Dense(self.width, False, self.dtype))
            setattr(self, f"{prefix}value", Dense(self.width, False, self.dtype))
            setattr(self, f"{prefix}key_norm", layer_norm())
        self.out = Dense(self.width, dtype=self.dtype)

    def _heads(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.num_heads, -1)

    def project_query(self, tokens: Array) -> Array:
        # As in the published model, the scale is 1 / sqrt(width), not the usual 1 / sqrt(head width).
        return self.query_norm(self._heads(self.query(tokens))) * self.width**-0.5

    def project_kv(self, tokens: Array, context: int | None = None) -> KeyValues:
        """Projects tokens to keys and values, by the weights of group `context` or the main ones."""
        prefix = "" if context is None else f"context_{context}_"
        key, value, norm = (getattr(self, prefix + name) for name in ("key", "value", "key_norm"))
        return KeyValues(norm(self._heads(key(tokens))), self._heads(value(tokens)))

    def __call__(self, queries: Array, groups: Sequence[KeyValues]) -> Array:
        masks = [jnp.ones((1, 1, g.keys.shape[2]), bool) if g.mask is None else g.mask for g in groups]
        scores = [self._product("bqnhd,bqmhd->bqhnm", queries, group.keys) for group in groups]
        weights = masked_softmax(_joined(scores), _joined(masks)[:, :, None, None])
        shares = jnp.split(weights, np.cumsum([group.keys.shape[2] for group in groups])[:-1], axis=-1)
        mixed: Any = sum(self._product("bqhnm,bqmhd->bqnhd", w, g.values) for w, g in zip(shares, groups, strict=True))
        return self.out(mixed.reshape(*mixed.shape[:3], self.width))

    def _product(self, subscripts: str, a: Array, b: Array) -> Array:
        # With Q = 1, einsum contracts the shared tokens as they are, without copying them for each rollout.
        return jnp.einsum(subscripts, a.astype(self.dtype), b.astype(self.dtype), preferred_element_type=jnp.float32)


def _joined(arrays: Sequence[Array]) -> Array:
    """Concatenates arrays along their last axis, broadcasting the others."""
    leading = jnp.broadcast_shapes(*(x.shape[:-1] for x in arrays))
    return jnp.concatenate([jnp.broadcast_to(x, (*leading, x.shape[-1])) for x in arrays], axis=-1)


class Block(nn.Module):
    """A transformer block: attention and then an MLP, each added to its input and followed by a layer norm."""

    width: int
    num_heads: int
    expansion: int
    num_contexts: int = 0
    dtype: Any = jnp.float32

    def setup(self) -> None:
        self.attention = MultiContextAttention(self.width, self.num_heads, self.num_contexts, self.dtype)
        self.norm_1, self.norm_2 = layer_norm(), layer_norm()
        self.mlp_in = Dense(self.expansion * self.width, dtype=self.dtype)
        self.mlp_out = Dense(self.width, dtype=self.dtype)

    def __call__(self, tokens: Array, mask: Array | None, contexts: Sequence[KeyValues]) -> Array:
        own = self.attention.project_kv(tokens)._replace(mask=mask)
        return self.finish(tokens, self.attention(self.attention.project_query(tokens), [own, *contexts]))

    def finish(self, tokens: Array, attended: Array) -> Array:
        """Applies the rest of the block, given the attention's output."""
        tokens = self.norm_1(tokens + attended)
        return self.norm_2(tokens + self.mlp_out(nn.relu(self.mlp_in(tokens))))
