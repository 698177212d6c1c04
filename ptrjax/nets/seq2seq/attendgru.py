"""attendgru and ast-attendgru (LeClair, Jiang and McMillan, 2019), reproduced exactly: padding is not masked."""

import functools
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ptrjax.base import PAD, START, Methods
from ptrjax.nets.seq2seq.base import SummaryNet, known
from ptrjax.nets.seq2seq.flatten_head import prefix_logits
from ptrjax.nets.seq2seq.gru import GRU


class Encoded(NamedTuple):
    source: Array  # [B, S, H]
    tree: Array | None  # [B, A, H]


class Memory(NamedTuple):
    encoded: Encoded
    kernels: list[Array]  # each slot's [H, V], cut out once because a CPU copies a slice


class Draft(NamedTuple):
    """What decoding keeps of the slots that are filled, since no later word changes their share of the logits."""

    state: Array  # [..., H]
    logits: Array  # [..., V]
    length: Array  # [...]


def _embedding(key: Array, shape: tuple[int, int]) -> Array:
    return jax.random.uniform(key, shape, minval=-0.05, maxval=0.05)


def _share(slots: Array, kernels: list[Array], index: Array) -> Array:
    """What one slot [B, R, H] adds to the logits [B, R, V]."""
    products = [functools.partial(jnp.dot, b=kernel, preferred_element_type=jnp.float32) for kernel in kernels]
    return jax.lax.switch(index, products, slots.reshape(-1, slots.shape[-1])).reshape(*slots.shape[:2], -1)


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
        encoded, length = self._encode(methods), self.summary_length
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

    def _encode(self, methods: Methods) -> Encoded:
        tree = None
        if self.tree_words:
            if methods.tree is None:
                raise ValueError("ast-attendgru needs the methods' syntax trees")
            tree = self.ast_encoder(self.ast_embedding[known(methods.tree, self.tree_words)])
        source = self.source_embedding[known(methods.source, self.source_words)]
        return Encoded(self.encoder(source, None if tree is None else tree[:, -1]), tree)

    def encode(self, methods: Methods) -> tuple[Memory, Draft]:
        encoded, shape = self._encode(methods), (len(methods.source), 1)
        memory = Memory(encoded, jnp.split(self.output_kernel.astype(self.dtype), self.summary_length))
        logits = jnp.broadcast_to(self.output_bias, (*shape, self.summary_words))
        empty = Draft(encoded.source[:, -1:], logits, jnp.zeros(shape, jnp.int32))
        return memory, jax.tree.map(lambda x: x[:, 0], self.advance(memory, empty, jnp.full(shape, START)))

    def advance(self, memory: Memory, hidden: Draft, choices: Array) -> Draft:
        token = self.decoder.project(self.target_embedding[known(choices, self.summary_words)])
        state = self.decoder.step(token, hidden.state)
        share = _share(self._attend(memory.encoded, state), memory.kernels, hidden.length.max())
        return Draft(state, hidden.logits + share, hidden.length + 1)

    def scores(self, memory: Memory, hidden: Draft, prefixes: Array) -> Array:
        """Returns the logits [B, R, V] of the next word, by reading padding in the slots that are left."""

        def pad(_: Array, draft: Draft) -> Draft:
            return self.advance(memory, draft, jnp.full((1, 1), PAD))

        return jax.lax.fori_loop(hidden.length.max(), self.summary_length, pad, hidden).logits

    def attention(self, methods: Methods) -> Array:
        encoded = self._encode(methods)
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
