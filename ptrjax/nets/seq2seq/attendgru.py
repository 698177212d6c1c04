"""attendgru and ast-attendgru (LeClair, Jiang and McMillan, 2019), reproduced exactly: padding is not masked."""

import functools
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ptrjax.base import PAD, Methods
from ptrjax.nets.seq2seq.base import SummaryNet, known
from ptrjax.nets.seq2seq.flatten_head import prefix_logits
from ptrjax.nets.seq2seq.gru import GRU


class Encoded(NamedTuple):
    source: Array  # [B, S, H]
    tree: Array | None  # [B, A, H]


def _embedding(key: Array, shape: tuple[int, int]) -> Array:
    return jax.random.uniform(key, shape, minval=-0.05, maxval=0.05)


class AttendGRU(SummaryNet):
    """The attendgru summariser of LeClair, Jiang and McMillan (2019), kept as a baseline.

    To predict one word, it reads the summary so far padded to all C slots, attends to the source from each slot, and
    flattens the results into one dense layer. Its other fields are those of `SummaryNet`.

    Attributes:
        tree_words: the size of the syntax trees' vocabulary. Giving it selects ast-attendgru, which reads them too.
        tree_embedding_width: the width of a tree node's embedding.
    """

    tree_words: int | None = None
    tree_embedding_width: int = 10
    is_unconstrained: ClassVar[bool] = True

    def setup(self) -> None:
        gru = functools.partial(GRU, dtype=self.dtype, implementation=self.implementation)
        self.source_embedding = self.param("source_embedding", _embedding, (self.source_words, self.embedding_width))
        self.target_embedding = self.param("target_embedding", _embedding, (self.summary_words, self.embedding_width))
        self.encoder, self.decoder = (gru(self.embedding_width, self.width) for _ in range(2))
        if self.tree_words:
            self.ast_embedding = self.param("ast_embedding", _embedding, (self.tree_words, self.tree_embedding_width))
            self.ast_encoder = gru(self.tree_embedding_width, self.width)
        glorot, head = nn.initializers.glorot_uniform(), (self.summary_length * self.width, self.summary_words)
        self.combine = nn.Dense(self.width, kernel_init=glorot, dtype=self.dtype)
        self.output_kernel = self.param("output_kernel", glorot, head)
        self.output_bias = self.param("output_bias", nn.initializers.zeros, head[1:])

    def __call__(self, methods: Methods, keys: Array | None = None) -> tuple[Array, Array]:
        labels = known(methods.summary, self.summary_words)
        log_probs = jnp.take_along_axis(self._rows(methods), labels.T[..., None], -1, mode="clip")[..., 0].T
        return log_probs, jnp.ones(labels.shape, bool)

    def log_probs(self, methods: Methods) -> Float[Array, "B C V"]:
        """Returns [B, C, V]: for each slot of the summaries, its distribution given the slots before it."""
        return self._rows(methods).swapaxes(0, 1)

    def _rows(self, methods: Methods) -> Array:
        """The log-probabilities [C, B, V]. Row i is predicted from the first i slots, padded to all C."""
        encoded, length = self.encode(methods)[0], self.summary_length
        states = self._read(encoded, methods.summary[:, None, :-1])[:, 0]
        # Row i goes on from the state after i words, reading padding. After d such steps, C - d rows still need more.
        padding = self.decoder.project(self.target_embedding[PAD])
        steps = [jnp.concatenate([encoded.source[:, -1:], states], axis=1)]
        for done in range(length):
            steps.append(self.decoder.step(padding, steps[-1][:, : length - done]))
        slots = self._attend(encoded, jnp.concatenate([states, *steps[1:]], axis=1))
        starts = length - 1 + np.cumsum([0, *range(length, 1, -1)])
        tails = [slots[:, starts[: length - row] + row] for row in range(length)]
        kernel = self.output_kernel.astype(self.dtype).reshape(length, self.width, -1)
        return nn.log_softmax(prefix_logits(slots[:, : length - 1].swapaxes(0, 1), tails, kernel) + self.output_bias)

    def encode(self, methods: Methods) -> tuple[Encoded, None]:
        tree = None
        if self.tree_words:
            if methods.tree is None:
                raise ValueError("ast-attendgru needs the methods' syntax trees")
            tree = self.ast_encoder(self.ast_embedding[known(methods.tree, self.tree_words)])
        source = self.source_embedding[known(methods.source, self.source_words)]
        return Encoded(self.encoder(source, None if tree is None else tree[:, -1]), tree), None

    def scores(self, memory: Encoded, hidden: None, prefixes: Array) -> Array:
        batch, rollouts, _ = prefixes.shape
        slots = self._attend(memory, self._read(memory, prefixes).reshape(batch, -1, self.width))
        flat, kernel = slots.reshape(batch * rollouts, -1), self.output_kernel.astype(self.dtype)
        logits = jnp.dot(flat, kernel, preferred_element_type=jnp.float32) + self.output_bias
        return logits.reshape(batch, rollouts, -1)

    def attention(self, methods: Methods) -> Array:
        encoded, _ = self.encode(methods)
        return self._weights(self._read(encoded, methods.summary[:, None, :-1])[:, 0], encoded.source)

    def _read(self, encoded: Encoded, prefixes: Array) -> Array:
        """Runs the decoder over prefixes [B, R, T], and returns its states [B, R, T, H]."""
        tokens = self.target_embedding[known(prefixes, self.summary_words).reshape(-1, prefixes.shape[2])]
        initial = jnp.repeat(encoded.source[:, -1], prefixes.shape[1], axis=0)
        return self.decoder(tokens, initial).reshape(*prefixes.shape, self.width)

    def _weights(self, states: Array, memory: Array) -> Array:
        operands = states.astype(self.dtype), memory.astype(self.dtype)
        return nn.softmax(jnp.einsum("bqh,bsh->bqs", *operands, preferred_element_type=jnp.float32))

    def _attend(self, encoded: Encoded, states: Array) -> Array:
        """Combines each state [B, Q, H] with what it attends to in the source and the tree; gives [B, Q, H]."""
        context, *of_tree = (
            self._weights(states, memory).astype(self.dtype) @ memory.astype(self.dtype)
            for memory in encoded
            if memory is not None
        )
        combined = self.combine(jnp.concatenate([context, states, *of_tree], axis=-1))
        return nn.relu(combined) if of_tree else jnp.tanh(combined)
