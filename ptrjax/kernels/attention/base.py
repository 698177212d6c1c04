"""What attention's definition and its kernels all work from."""

from typing import NamedTuple

from jax import Array


class Operands(NamedTuple):
    """B examples, Q queries, N items, width D, H heads. Beside them goes a slope for each head."""

    queries: Array  # [B, Q, D]
    keys: Array  # [B, N, D]
    values: Array  # [B, N, D]
    mask: Array  # [B, Q, N], or packed
    distances: Array | None  # [B, Q, N]
    bias: Array | None = None  # [B, H, Q, N]
