"""Sorting a hand of dominoes by falling value."""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ptrjax.base import Example, Features, Mean
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.rules import Walk, is_new
from ptrjax.tasks.task import Task, fixed_batch


class Hand(NamedTuple):
    """An instance of `Sort`: the pips on the two halves of each tile, and -1 for padding."""

    tiles: Int[Array, "*batch N 2"]


@dataclasses.dataclass(frozen=True)
class Sort(Task):
    """Sorting dominoes: point at a hand's tiles from the highest sum of pips to the lowest.

    Tiles of equal value may come in any order. Some tiles never appear in training, to test generalisation.

    Attributes:
        size: the most tiles in a hand.
        min_size: the fewest. A hand's size is uniform between the two.
        highest_pip: the set of tiles has every ordered pair of pips from 0 to this.
        train_fraction: the share of that set seen in training. A tile and its mirror image are held out together.
        split_seed: the seed that picks the held-out tiles; by default, the run's seed.
    """

    size: int = 12
    min_size: int = 4
    highest_pip: int = 9
    train_fraction: float = 2 / 3
    split_seed: int | None = None
    multi_start = False

    def __post_init__(self) -> None:
        if not 1 <= self.min_size <= self.size:
            raise ValueError(f"min_size must be between 1 and size ({self.size}), not {self.min_size}")
        if not 0 < self.train_fraction <= 1:
            raise ValueError(f"train_fraction must be above 0 and at most 1, not {self.train_fraction}")
        if self.size > self.training_tiles().sum():
            raise ValueError(f"size is {self.size}, but training has only {self.training_tiles().sum()} tiles")

    def for_run(self, seed: int) -> Self:
        return self if self.split_seed is not None else dataclasses.replace(self, split_seed=seed)

    def training_tiles(self) -> np.ndarray:
        """Returns a boolean table, indexed by a tile's two pips, of the tiles that training draws from."""
        seen = np.zeros((self.highest_pip + 1,) * 2, bool)
        room = int(self.train_fraction * seen.size)
        # RandomState's stream is frozen, so a saved run keeps its hold-out under any NumPy.
        for a, b in np.random.RandomState(self.split_seed or 0).permutation(np.argwhere(np.triu(~seen))):
            if seen.sum() + 1 + (a != b) <= room:
                seen[a, b] = seen[b, a] = True
        return seen

    def _deal(self, key: Array, pool: np.ndarray) -> Hand:
        order_key, size_key = jax.random.split(key)
        _, drawn = jax.lax.top_k(jax.random.uniform(order_key, (len(pool),)), self.size)
        size = jax.random.randint(size_key, (), self.min_size, self.size + 1)
        return Hand(jnp.where(jnp.arange(self.size)[:, None] < size, jnp.asarray(pool)[drawn], -1))

    def sample(self, key: Array) -> Hand:
        return self._deal(key, np.argwhere(self.training_tiles()))

    def test_set(self, count: int = 10_000) -> Hand:
        every_tile = np.argwhere(np.ones_like(self.training_tiles()))
        return fixed_batch(lambda key: self._deal(key, every_tile), count)

    def features(self, instance: Hand) -> Features:
        two_hot = jax.nn.one_hot(instance.tiles, self.highest_pip + 1).reshape(len(instance.tiles), -1)
        return Features(two_hot, instance.tiles[:, 0] >= 0)

    def targets(self, instance: Hand, walk: Walk) -> Array:
        values = jnp.where(walk.chosen, -1, instance.tiles.sum(-1))
        return ~walk.chosen & (values == values.max())

    def rewards(self, instance: Hand, choices: Array) -> Array:
        """Gives +1 for a new tile that is worth no more than every tile before it, and otherwise -1."""
        values, new = instance.tiles.sum(-1)[choices], is_new(choices)
        bounds = jax.lax.cummin(jnp.where(new, values, 2 * self.highest_pip))
        return jnp.where(choices < 0, 0.0, jnp.where(new & (values == bounds), 1.0, -1.0))

    def metrics(self, instance: Hand, choices: Array) -> dict[str, Mean]:
        real = instance.tiles[:, 0] >= 0
        values = jnp.where(choices >= 0, instance.tiles.sum(-1)[choices], -1)
        in_order = (values[1:] <= values[:-1]).all() & ((choices >= 0).sum() == real.sum())
        held_out = (real & ~jnp.asarray(self.training_tiles())[*instance.tiles.T]).any()
        return {
            "sorted_fraction": Mean.of(in_order),
            "sorted_fraction_held_out": Mean.of(in_order, held_out),
            "sorted_fraction_seen": Mean.of(in_order, ~held_out),
        }

    def is_valid(self, instance: Hand, choices: np.ndarray) -> bool:
        return sorted(choices[choices >= 0]) == list(np.flatnonzero(np.asarray(instance.tiles)[:, 0] >= 0))

    def read(self, example: Example, slots: int) -> Hand:
        return Hand(padded(column(example, "items", (None, 2), whole=range(self.highest_pip + 1)), slots, -1))
