"""A summariser of masked GRUs, with Luong attention at each position."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from ptrjax import kernels
from ptrjax.nets.layers import Dense, uniform
from ptrjax.nets.seq2seq.copying import CopyingNet, Source


class LuongSummarizer(CopyingNet):
    """A bidirectional GRU encoder, a GRU decoder with Luong attention, and a pointer that copies source words.

    Its other fields are those of `SummaryNet`.

    Attributes:
        score: the attention's scoring function, as named by Luong, Pham and Manning (2015).
        copying: whether it can copy words from the source.
        dropout: the dropout rate of the embeddings and of the output layer's input, in training.
    """

    score: Literal["dot", "general", "concat"] = "general"
    copying: bool = True
    dropout: float = 0.0

    def setup(self) -> None:
        super().setup()
        self.key, self.query = (Dense(self.width, False, **self._options()) for _ in range(2))
        if self.score == "concat":
            self.score_vector = self.param("score_vector", uniform(self.width), (self.width,))

    def _encode(self, ids: Array, seeds: Array | None) -> tuple[Source, Array]:
        states, last = self._read(ids, seeds)
        states = states.astype(self.dtype)
        return Source(ids, states, self.key(states) if self.score == "concat" else states), last

    def _attend(self, source: Source, states: Array, seeds: Array | None = None) -> tuple[Array, Array]:
        queries = states.astype(self.dtype) if self.score == "dot" else self.query(states)
        options: dict[str, Any] = {"score_vector": self.score_vector} if self.score == "concat" else {}
        options["implementation"] = self.implementation
        weights = jnp.exp(kernels.pointer_log_softmax(queries, source.keys, source.mask, **options))
        return jnp.concatenate([weights.astype(self.dtype) @ source.states, states], axis=-1), weights

    def _output(self, features: Array) -> Array:
        return jnp.tanh(self.combine(features))
