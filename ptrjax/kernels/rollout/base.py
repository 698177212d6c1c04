"""What a fused rollout takes and gives, for B instances of N items with R rollouts of T steps."""

from typing import Any, NamedTuple, Protocol

from jax import Array

from ptrjax.base import Item


class RuleFunctions(Protocol):
    """Elementwise, so that they can be traced on a tile."""

    def allows(self, state: Any, item: Item) -> Array: ...
    def needs(self, state: Any, item: Item) -> Array: ...
    def update(self, state: Any, item: Item) -> Any: ...
    def observe(self, state: Any) -> tuple[Array, ...]: ...


class Network(NamedTuple):
    """The glimpse decoder and the clipped dot pointer, as tables with every scale folded in."""

    first: Array  # [B, N, D]: an item's share of the query when it is the path's first
    last: Array  # [B, N, D]: and when it is the latest
    state: Array | None  # [S, D]: the share of each observed scalar
    keys: Array  # [B, N, D]
    values: Array  # [B, N, D]
    pointer: Array  # [B, N, D]
    bias: Array | None  # [B, N, N], by last item and item


class RuleInputs(NamedTuple):
    real: Array  # [B, N]
    origin: Array  # [B]
    state: Any  # a pytree of [B]
    values: dict[str, Array]  # [B, N]
    pair_costs: Array | None  # [B, N, N]


class RolloutOptions(NamedTuple):
    num_heads: int
    num_rollouts: int
    num_steps: int
    clip: float | None
    temperature: float
