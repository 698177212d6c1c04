"""The 0-1 knapsack problem."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import Example, Features, Item
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.rules import ElementwiseRule
from ptrjax.tasks.task import Task

_HEAVIEST = 2**14  # the greatest weight that is drawn


class Goods(NamedTuple):
    """An instance of `Knapsack`. Weights are whole numbers, so that they can fill the sack exactly."""

    weights: Int[Array, "*batch N"]
    values: Float[Array, "*batch N"]
    mask: Bool[Array, "*batch N"]
    capacity: Int[Array, "*batch"]


class Sack(NamedTuple):
    """The rule's state: the room left, and the heaviest good's weight, in units of which the network sees the room."""

    room: Array
    heaviest: Array


class Fits(ElementwiseRule):
    """Allows the goods that still fit. A path ends when none does."""

    def initial(self, instance: Goods) -> Sack:
        return Sack(instance.capacity, _greatest(instance.weights, instance.mask))

    def item_values(self, instance: Goods) -> dict[str, Array]:
        return {"weight": instance.weights}

    def allows(self, state: Sack, item: Item) -> Array:
        return ~item.chosen & (item.values["weight"] <= state.room)

    needs = allows

    def update(self, state: Sack, item: Item) -> Sack:
        return state._replace(room=state.room - item.values["weight"])

    def observe(self, state: Sack) -> tuple[Array, ...]:
        return tuple(jnp.minimum(state.room / state.heaviest / count, 1.0) for count in (1, 8))


@dataclasses.dataclass(frozen=True)
class Knapsack(Task):
    """The 0-1 knapsack problem: choose the most valuable goods that fit in a sack together.

    Weights and values are drawn uniformly and independently.

    Attributes:
        size: the number of goods.
        fill: the sack's capacity, as a share of the goods' expected total weight.
    """

    size: int = 50
    fill: float = 0.5
    rule = Fits()

    def __post_init__(self) -> None:
        if not (2 <= self.size <= 1024 and 0 < self.fill <= 2):
            raise ValueError(f"size must be from 2 to 1024, and fill from 0 to 2; got {self.size} and {self.fill}")

    def sample(self, key: Array) -> Goods:
        weights_key, values_key = jax.random.split(key)
        weights = jax.random.randint(weights_key, (self.size,), 1, _HEAVIEST + 1)
        capacity = jnp.int32(self.fill * self.size * _HEAVIEST / 2)
        return Goods(weights, jax.random.uniform(values_key, (self.size,)), jnp.ones(self.size, bool), capacity)

    def features(self, instance: Goods) -> Features:
        weights, values, mask, capacity = instance
        fill = jnp.full(len(mask), jnp.minimum(capacity / jnp.maximum(weights.sum(where=mask, dtype=float), 1), 1))
        columns = [weights / _greatest(weights, mask), values / _greatest(values, mask), fill]
        return Features(jnp.column_stack(columns), mask)

    def rewards(self, instance: Goods, choices: Array) -> Array:
        return jnp.where(choices >= 0, instance.values[choices], 0)

    def read(self, example: Example, slots: int) -> Goods:
        """Reads `items` [n, 2] as weight and value, and a `capacity`. Weights and capacity are whole numbers."""
        items, whole = column(example, "items", (None, 2)), range(2**31)
        weights = column({"weights": items[:, 0]}, "weights", (None,), whole)
        if items.min() < 0:
            raise ValueError("values must not be negative")
        mask = padded(np.ones(len(items), bool), slots)
        return Goods(padded(weights, slots), padded(items[:, 1], slots), mask, column(example, "capacity", (), whole))

    def is_valid(self, instance: Goods, choices: np.ndarray) -> bool:
        taken = self.output(instance, choices)
        fits = np.asarray(instance.weights, np.int64)[taken].sum() <= instance.capacity
        return len(set(taken)) == len(taken) and all(np.asarray(instance.mask)[taken]) and bool(fits)


def _greatest(values: Array, mask: Array) -> Array:
    """The greatest real value, for use as a divisor; 1 if none is positive."""
    greatest = jnp.where(mask, values, 0).max()
    return jnp.where(greatest > 0, greatest, 1)
