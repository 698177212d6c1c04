"""The default summariser: GRUs with transformer blocks on top."""

import math
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from ptrjax import kernels
from ptrjax.base import PAD
from ptrjax.kernels.softmax import masked_softmax
from ptrjax.nets.layers import EPSILON, Dense
from ptrjax.nets.seq2seq.copying import CopyingNet, Source

_HEAD_WIDTH = 32
_EXPANSION = 2


def _normalised(x: Array) -> Array:
    return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + EPSILON)


class _Block(nn.Module):
    """A pre-norm block: attention to the given keys and values, and then an MLP."""

    width: int
    dtype: Any
    implementation: kernels.Implementation

    def setup(self) -> None:
        options = {"dtype": self.dtype, "implementation": self.implementation}
        self.query, self.key, self.value, self.out, self.mlp_out = (
            Dense(self.width, False, **options) for _ in range(5)
        )
        self.mlp_in = Dense(_EXPANSION * self.width, **options)

    def project(self, normal: Array) -> tuple[Array, Array]:
        return self.key(normal), self.value(normal)

    def attend(self, normal: Array, memory: tuple[Array, Array], mask: Array) -> tuple[Array, Array]:
        """Returns the attention's output, and its heads' mean weights, which cost nothing unless they are used."""
        heads = math.gcd(self.width, max(1, self.width // _HEAD_WIDTH))
        queries = self.query(normal) * (self.width / heads) ** -0.5
        mixed = kernels.masked_attention(queries, *memory, mask, num_heads=heads, implementation=self.implementation)
        by_head = (x.reshape(*x.shape[:2], heads, -1) for x in (queries, memory[0]))
        return self.out(mixed), masked_softmax(jnp.einsum("bqhd,bshd->hbqs", *by_head), mask).mean(0)

    def mlp(self, tokens: Array) -> Array:
        return self.mlp_out(nn.relu(self.mlp_in(_normalised(tokens))))


class HybridSummarizer(CopyingNet):
    """The default summariser: GRUs give the order of words, and transformer blocks on top of them give the attention.

    The decoder's blocks attend only to the source, so its state in decoding is just the GRU's. It copies words from the
    source. Its other fields are those of `SummaryNet`.

    Attributes:
        num_layers: the number of blocks of self-attention, after the encoder's bidirectional GRU.
        decoder_layers: the number of blocks of attention to the source, after the decoder's GRU.
        dropout: the dropout rate of the embeddings, of each MLP's output and of the output layer's input, in training.
    """

    num_layers: int = 1
    decoder_layers: int = 2
    dropout: float = 0.0
    copying: ClassVar[bool] = True
    writes_sentences: ClassVar[bool] = True

    def setup(self) -> None:
        super().setup()
        self.encoder_blocks = [_Block(self.width, **self._options()) for _ in range(self.num_layers)]
        self.decoder_blocks = [_Block(self.width, **self._options()) for _ in range(self.decoder_layers)]

    def _encode(self, ids: Array, seeds: Array | None) -> tuple[Source, Array]:
        tokens, real = self._read(ids, seeds)[0], ids != PAD
        for layer, block in enumerate(self.encoder_blocks):
            normal = _normalised(tokens)
            tokens += block.attend(normal, block.project(normal), real[:, None])[0]
            tokens += self._dropped(block.mlp(tokens), seeds, 3 + 2 * layer)
        states = _normalised(tokens).astype(self.dtype)
        source = Source(ids, states, [block.project(states) for block in self.decoder_blocks])
        return source, jnp.tanh(states[:, 0].astype(jnp.float32))

    def _attend(self, source: Source, states: Array, seeds: Array | None = None) -> tuple[Array, Array]:
        for layer, (block, memory) in enumerate(zip(self.decoder_blocks, source.keys, strict=True)):
            attended, weights = block.attend(_normalised(states), memory, source.mask)
            states += attended
            states += self._dropped(block.mlp(states), seeds, 4 + 2 * layer)
        return _normalised(states), weights

    def _output(self, features: Array) -> Array:
        return self.combine(features)
