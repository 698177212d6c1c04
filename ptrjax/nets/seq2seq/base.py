"""What training and decoding ask of a network that summarises code."""

from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ptrjax.base import UNKNOWN, Methods
from ptrjax.kernels import Implementation


class SummaryNet(nn.Module):
    """B methods of S source words, with R rollouts of C slots each. Slot 0 of a summary holds START.

    Attributes:
        source_words: it reads ids below this, and any other as UNKNOWN.
        summary_words: it writes ids below this.
    """

    source_words: int
    summary_words: int
    summary_length: int = 13
    embedding_width: int = 100
    width: int = 256
    dtype: Any = jnp.float32
    implementation: Implementation = "auto"
    is_unconstrained: ClassVar[bool] = False  # it may write any id in any slot, and goes on after END

    def __call__(self, methods: Methods, keys: Array | None = None) -> tuple[Array, Array]:
        """Teacher forcing: the log-probability of each label, and which labels count. Keys [B] turn dropout on."""
        raise NotImplementedError

    def encode(self, methods: Methods) -> tuple[Any, Array | None]:
        """What all of a method's rollouts share, and the state [B, H] after START, if the network keeps one."""
        raise NotImplementedError

    def scores(self, memory: Any, hidden: Any, prefixes: Array) -> Array:
        """Logits [B, R, choices] for the slot after the prefixes [B, R, C] of choices."""
        raise NotImplementedError

    def advance(self, memory: Any, hidden: Any, choices: Array) -> Array | None:
        return None

    def words(self, memory: Any, choices: Array) -> Array:
        """The ids that choices [B, n] stand for."""
        return choices

    def attention(self, methods: Methods) -> Array:
        """[B, C - 1, S]: where the network looks after reading each slot of the summary."""
        raise NotImplementedError


def known(ids: Array, count: int) -> Array:
    return jnp.where(ids < count, ids, UNKNOWN)
