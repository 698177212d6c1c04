"""The interface between a network that summarises code and the code that trains and decodes it."""

from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import UNKNOWN, Methods
from ptrjax.kernels import Implementation


class SummaryNet(nn.Module):
    """Base class of the networks that summarise code.

    Training uses `__call__`. Decoding calls `encode` once, then `scores` and `advance` at each step, and `words` at the
    end. Shapes are for B methods of S source words, and R rollouts of C summary slots, of which slot 0 holds `START`.
    These arguments recur:

    - `methods`: a batch of `Methods`.
    - `memory`: the first result of `encode`.
    - `hidden`: the decoder's state, any pytree of [B, R, ...]; or None if the network keeps none.

    Attributes:
        source_words: the size of the vocabulary that it reads. A higher id is read as `UNKNOWN`.
        summary_words: the size of the vocabulary that it writes.
        summary_length: the number of slots C, including those of `START` and `END`.
        embedding_width: the width of a word's embedding.
        width: the width H of the recurrent state.
        dtype: the dtype of the matrix products. Parameters are always float32.
        implementation: the back end of the kernels; see `kernels.Implementation`.
        is_unconstrained: a class variable. If true, decoding allows any id in any slot, and goes on after `END`.
        writes_sentences: a class variable. If true, decoding never doubles a word, and keeps the last slot for `END`,
            so that a beam search avoids cutting a sentence short.
    """

    source_words: int
    summary_words: int
    summary_length: int = 13
    embedding_width: int = 100
    width: int = 256
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"
    is_unconstrained: ClassVar[bool] = False
    writes_sentences: ClassVar[bool] = False

    def __call__(self, methods: Methods, keys: Array | None = None) -> tuple[Float[Array, "B T"], Bool[Array, "B T"]]:
        """Scores the given summaries by teacher forcing.

        Args:
            methods: the code and its summaries.
            keys: a random key for each method, [B], to turn dropout on.

        Returns:
            The log-probability [B, T] of each predicted word, and a mask [B, T] of those that count in the loss.
        """
        raise NotImplementedError

    def encode(self, methods: Methods) -> tuple[Any, Any]:
        """Returns the memory that a method's rollouts share, and the state [B, ...] after `START`, if any."""
        raise NotImplementedError

    def scores(self, memory: Any, hidden: Any, prefixes: Int[Array, "B R C"]) -> Float[Array, "B R V"]:
        """Returns the logits [B, R, V] of the next slot's V choices, given the choices so far, `prefixes`."""
        raise NotImplementedError

    def advance(self, memory: Any, hidden: Any, choices: Int[Array, "B R"]) -> Any:
        """Returns the decoder's state after it has read `choices` [B, R]."""
        return None

    def words(self, memory: Any, choices: Int[Array, "B T"]) -> Int[Array, "B T"]:
        """Converts `choices` [B, T] to word ids. The two differ only in a network that copies words."""
        return choices

    def attention(self, methods: Methods) -> Float[Array, "B C-1 S"]:
        """Returns the weights [B, C - 1, S] on the source's words after each slot of the summary is read."""
        raise NotImplementedError


def known(ids: Array, count: int) -> Array:
    """Replaces the ids outside a vocabulary of `count` words with UNKNOWN."""
    return jnp.where(ids < count, ids, UNKNOWN)
