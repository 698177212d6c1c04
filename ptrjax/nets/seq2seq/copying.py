"""What the masked summarisers share: one embedding, the GRUs, and a pointer that copies source words."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ptrjax import kernels
from ptrjax.base import END, NONE, PAD, START, UNKNOWN, Methods
from ptrjax.kernels import noise
from ptrjax.kernels.softmax import ARGMAX_BLOCK
from ptrjax.nets.layers import Dense
from ptrjax.nets.seq2seq.base import SummaryNet, known
from ptrjax.nets.seq2seq.gru import GRU

_IMPOSSIBLE = -1e9  # stands for log 0, but is finite so that no gradient is NaN


class Source(NamedTuple):
    """The encoded source code."""

    ids: Array  # [B, S]
    states: Array  # [B, S, H]
    keys: Any  # what the attention needs of them

    @property
    def mask(self) -> Array:
        return (self.ids != PAD)[:, None]


class Choices(NamedTuple):
    """The memory for decoding. The choices are the vocabulary's words and then the source's S places."""

    source: Source
    keys: Array  # [choices, E]: the vocabulary's embeddings, then zeros for the places and up to a whole block
    bias: Array  # [choices]
    of_place: Array  # [B, S]: the choice that copies each place's word


class CopyingNet(SummaryNet):
    """A summariser that writes a word from its vocabulary, or copies one from the source.

    A word's probability is that of writing it, plus that of pointing at any place where the source has it; a learned
    gate weighs the two. In decoding, choice `summary_words + s` copies the word at place s, if that word is outside the
    vocabulary. One embedding serves the source, the summary and the output layer. A subclass gives what follows the
    GRUs, and the fields `copying` and `dropout`.
    """

    def setup(self) -> None:
        if self.width % 2 or self.summary_words > self.source_words:
            raise ValueError("width must be even, and the summary's words must be among the source's")
        size, options = self.embedding_width, self._options()
        self.embedding = self.param("embedding", nn.initializers.normal(size**-0.5), (self.source_words, size))
        self.output_bias = self.param("output_bias", nn.initializers.zeros, (self.summary_words,))
        self.forward, self.backward = (GRU(size, self.width // 2, **options) for _ in range(2))
        self.decoder, self.pointer = GRU(size, self.width, **options), Dense(self.width, False, **options)
        self.combine, self.gate = Dense(size, **options), Dense(1)

    def _options(self) -> dict[str, Any]:
        return {"dtype": self.dtype, "implementation": self.implementation}

    def _encode(self, ids: Array, seeds: Array | None) -> tuple[Source, Array]:
        """Returns the encoded source, and the decoder's first state."""
        raise NotImplementedError

    def _attend(self, source: Source, states: Array, seeds: Array | None = None) -> tuple[Array, Array]:
        """Returns the features that the next word is chosen by, and the attention's weights [B, R, S]."""
        raise NotImplementedError

    def _output(self, features: Array) -> Array:
        """Returns the query that the words' embeddings are compared with."""
        raise NotImplementedError

    def __call__(self, methods: Methods, keys: Array | None = None) -> tuple[Array, Array]:
        seeds = None if keys is None or not self.dropout else noise.rollout_seeds(keys, 1)
        source, states = self._teacher_forced(methods, seeds)
        features, labels = self._attend(source, states, seeds)[0], methods.summary[:, 1:]
        places = (source.ids[:, None] == labels[..., None]) & (labels[..., None] > UNKNOWN) & self.copying
        copyable = places.any(-1)
        writable = (labels < self.summary_words) | ~copyable
        targets = jnp.where(writable, known(labels, self.summary_words), NONE)
        output = self._dropped(self._output(features), seeds, 2)
        log_probs = kernels.pointer_target_log_prob(output, target=targets, **self._vocabulary()).log_prob
        if self.copying:
            copied = kernels.pointer_target_log_prob(target=places, **self._pointing(source, features)).log_prob
            gate = self.gate(features)[..., 0]
            log_probs = jnp.logaddexp(
                jnp.where(writable, log_probs + nn.log_sigmoid(gate), _IMPOSSIBLE),
                jnp.where(copyable, copied + nn.log_sigmoid(-gate), _IMPOSSIBLE),
            )
        return log_probs, labels != PAD

    def encode(self, methods: Methods) -> tuple[Choices, Array]:
        source, hidden = self._encode(methods.read(), None)
        ids, vocabulary = source.ids, self._vocabulary()
        blanks = ids.shape[1] * self.copying
        blanks += -(self.summary_words + blanks) % ARGMAX_BLOCK
        first_place = (ids[:, :, None] == ids[:, None]).argmax(-1)
        of_place = jnp.where(ids < self.summary_words, ids, self.summary_words + first_place)
        memory = Choices(
            source,
            jnp.pad(vocabulary["keys"], ((0, blanks), (0, 0))),
            jnp.pad(vocabulary["bias"], (0, blanks), constant_values=_IMPOSSIBLE),
            jnp.where(ids == END, PAD, of_place),  # a context's marker is no word to copy
        )
        return memory, self.decoder.step(self.decoder.project(self._embed(jnp.full(1, START))), hidden)

    def scores(self, memory: Choices, hidden: Array, prefixes: Array) -> Array:
        """Returns the logits [B, R, V] of the next word. For speed, copying updates only the source's words."""
        features = self._attend(memory.source, hidden)[0]
        queries = self._output(features)
        logits = kernels.pointer_log_softmax(queries, memory.keys, bias=memory.bias, implementation=self.implementation)
        if not self.copying:
            return logits
        pointed = jnp.exp(kernels.pointer_log_softmax(**self._pointing(memory.source, features)))
        same_word = memory.of_place[:, :, None] == memory.of_place[:, None]
        of_word = jnp.where(same_word[:, None], pointed[..., None], 0).sum(-2)
        # The odds of copying against writing are exp(-gate).
        copied = jnp.log(of_word) - self.gate(features)
        places = jnp.broadcast_to(memory.of_place[:, None], pointed.shape)
        mixed = jnp.logaddexp(jnp.take_along_axis(logits, places, -1), copied)
        return jnp.put_along_axis(logits, places, mixed, -1, inplace=False)

    def advance(self, memory: Choices, hidden: Array, choices: Array) -> Array:
        return self.decoder.step(self.decoder.project(self._embed(self.words(memory, choices))), hidden)

    def words(self, memory: Choices, choices: Array) -> Array:
        copied = jnp.take_along_axis(memory.source.ids, choices - self.summary_words, axis=1, mode="clip")
        return jnp.where(choices < self.summary_words, choices, copied)

    def attention(self, methods: Methods) -> Array:
        """Returns [B, C - 1, S]: the attention's weights and the copy pointer's, mixed by the gate."""
        source, states = self._teacher_forced(methods, None)
        features, weights = self._attend(source, states)
        if not self.copying:
            return weights
        gate, pointed = nn.sigmoid(self.gate(features)), kernels.pointer_log_softmax(**self._pointing(source, features))
        return gate * weights + (1 - gate) * jnp.exp(pointed)

    def _teacher_forced(self, methods: Methods, seeds: Array | None) -> tuple[Source, Array]:
        source, hidden = self._encode(methods.read(), seeds)
        return source, self.decoder(self._dropped(self._embed(methods.summary[:, :-1]), seeds, 1), hidden)

    def _read(self, ids: Array, seeds: Array | None) -> tuple[Array, Array]:
        """Returns the bidirectional GRU's state at each word, and its last state in each direction."""
        tokens, real = self._dropped(self._embed(ids), seeds, 0), ids != PAD
        forward, backward = self.forward(tokens, mask=real), self.backward(tokens[:, ::-1], mask=real[:, ::-1])
        return jnp.concatenate([forward, backward[:, ::-1]], -1), jnp.concatenate([forward[:, -1], backward[:, -1]], -1)

    def _embed(self, ids: Array) -> Array:
        return self.embedding[known(ids, self.source_words)] * self.embedding_width**0.5

    def _dropped(self, x: Array, seeds: Array | None, site: int) -> Array:
        """Applies dropout. `site` numbers the place in the network, so that each gets its own noise."""
        if seeds is None:
            return x
        draws = noise.uniform(noise.step_seed(seeds, jnp.int32(site)), jnp.arange(x[0].size)).reshape(x.shape)
        return jnp.where(draws < self.dropout, 0, x / (1 - self.dropout))

    def _vocabulary(self) -> dict[str, Any]:
        """The pointer kernels' arguments for choosing a word of the vocabulary."""
        keys = self.embedding[: self.summary_words].astype(self.dtype)
        return {"keys": keys, "bias": self.output_bias, "implementation": self.implementation}

    def _pointing(self, source: Source, features: Array) -> dict[str, Any]:
        """The pointer kernels' arguments for choosing a place in the source."""
        operands = {"queries": self.pointer(features), "keys": source.states, "mask": source.mask}
        return operands | {"scale": self.width**-0.25, "implementation": self.implementation}
