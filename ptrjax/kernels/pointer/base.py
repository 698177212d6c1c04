"""What the pointer's XLA definition and its kernels both work from."""

from typing import Literal, NamedTuple

from jax import Array

Mode = Literal["scores", "log_softmax", "target"]


class Operands(NamedTuple):
    """B examples, T steps, N items, width D."""

    queries: Array  # [B, T, D]
    keys: Array  # [B or 1, N, D]
    score_vector: Array | None  # [D]; None for the dot pointer
    bias: Array | None  # [B or 1, T or 1, N], or with `bias_rows` a table [B, M, N]
    bias_rows: Array | None  # [B, T]
    mask: Array | None  # [B, T, N], or packed
    target: Array | None  # an index [B, T], or a set shaped like a mask


class Options(NamedTuple):
    mode: Mode
    scale: float
    clip: float | None
    temperature: float
