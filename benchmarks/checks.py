"""Problems that between them take every branch of every kernel, for the tests and for a real GPU."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from ptrjax.base import Item
from ptrjax.decoding.selftest import RolloutCase
from ptrjax.kernels.selftest import Case, GlimpseCase, GRUCase, PointerCase
from ptrjax.tasks import CVRP, TSP, VRP, ElementwiseRule, Pickup

CHECKS: tuple[Case, ...] = (
    PointerCase("dot", "all", 2, 128, 128, 128, clip=10.0, dtype="bfloat16"),
    PointerCase("dot", "all", 2, 12, 101, 256, bias="step", mask="bool", temperature=2.0),
    PointerCase("dot", "scores", 3, 1, 20, 32, bias="example"),
    PointerCase("dot", "index", 2, 20, 1002, 64, shared_keys=True, bias="item", mask="none", dtype="bfloat16"),
    PointerCase("dot", "set", 1, 520, 12, 48, clip=10.0, bias="step"),
    PointerCase("dot", "index", 2, 70, 100, 128, clip=10.0, bias="table", dtype="bfloat16"),
    PointerCase("dot", "all", 1, 12, 130, 32, bias="table"),
    PointerCase("additive", "all", 1, 12, 130, 32, dtype="bfloat16"),
    PointerCase("additive", "scores", 2, 1, 12, 48, shared_keys=True),
    PointerCase("additive", "index", 1, 100, 100, 128, bias="item", clip=10.0, temperature=0.5),
    PointerCase("additive", "set", 2, 12, 12, 48, dtype="bfloat16"),
    GlimpseCase(2, 100, 100, 128, 8, distances=True),
    GlimpseCase(1, 520, 12, 32, 2),
    GlimpseCase(1, 70, 260, 64, 2),
    GRUCase(3, 4, 256),
    GRUCase(20, 3, 100, masked=True),
    GRUCase(1, 2, 8),
)
PORTABLE_CHECKS = (CHECKS[0], *CHECKS[2:7])  # the dot pointers that fit the shared memory of any GPU


class _ShortHops(ElementwiseRule):
    """Reads float pair costs, and ends after three steps, so that the interpreter gets through many items quickly."""

    def initial(self, instance: Any) -> Any:
        return jnp.int32(0)

    def pair_costs(self, instance: Any) -> jax.Array:
        return jnp.abs(instance.points[:, :1] - instance.points[:, 1])

    def allows(self, state: Any, item: Item) -> jax.Array:
        return ~item.chosen & (jnp.asarray(item.cost) < 0.7)

    def needs(self, state: Any, item: Item) -> jax.Array:
        return state < 3

    def update(self, state: Any, item: Item) -> Any:
        return state + 1


@dataclasses.dataclass(frozen=True)
class ShortHops(TSP):
    rule = _ShortHops()


ROLLOUT_CHECKS = (
    RolloutCase(ShortHops(200), 80, 100, sampled=True),
    RolloutCase(TSP(100), 64, 100, sampled=True, width=128, num_heads=8),
    RolloutCase(CVRP(100, min_size=50), 80, 100, sampled=False, width=128, num_heads=8),
    RolloutCase(VRP(50), 16, 50, sampled=True, width=64, num_heads=4),
    RolloutCase(Pickup(50), 16, 25, sampled=True, width=64, num_heads=4),
    RolloutCase(CVRP(300), 2, 8, sampled=True, multi_start=False, width=128, num_heads=8),
)
