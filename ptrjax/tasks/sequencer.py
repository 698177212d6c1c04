"""Laying a hand of dominoes out in the longest line."""

import dataclasses
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ptrjax.base import Example, Features, Item
from ptrjax.tasks import subsets
from ptrjax.tasks.examples import column, padded
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk, is_new
from ptrjax.tasks.task import Task, fixed_batch


class Deal(NamedTuple):
    """An instance of `Sequencer`. The network sees one more item after the tiles, which means "stop".

    Attributes:
        tiles: the pips on the two halves of each tile, and -1 for padding.
        open_value: the pips that the first tile must match.
        table: the table from `subsets.costs_to_go`, which `with_answer` adds for supervised training.
    """

    tiles: Int[Array, "*batch tiles 2"]
    open_value: Int[Array, "*batch"]
    table: Float[Array, "*batch subsets pips"] | None = None


class Line(NamedTuple):
    open_value: Array
    room: Array  # the steps that are left; 0 once the line has ended


@dataclasses.dataclass(frozen=True)
class LineRule(ElementwiseRule):
    """Allows stop and, if `masked`, only the tiles that fit. Stop, or a tile that does not fit, ends the line."""

    highest_pip: int
    masked: bool

    def initial(self, instance: Deal) -> Line:
        return Line(instance.open_value, (instance.tiles[:, 0] >= 0).sum())

    def item_values(self, instance: Deal) -> dict[str, Array]:
        left, right = _with_stop(instance.tiles).T
        return {"left": left, "right": right}

    def _fits(self, state: Line, item: Item) -> Array:
        return (item.values["left"] == state.open_value) | (item.values["right"] == state.open_value)

    def allows(self, state: Line, item: Item) -> Array:
        return ~item.chosen & (self._fits(state, item) | (item.values["left"] < 0) | (not self.masked))

    def needs(self, state: Line, item: Item) -> Array:
        return state.room > 0

    def update(self, state: Line, item: Item) -> Line:
        other_half = item.values["left"] + item.values["right"] - state.open_value
        return Line(other_half, jnp.where(self._fits(state, item), state.room - 1, 0))

    def observe(self, state: Line) -> tuple[Array, ...]:
        return tuple(jnp.where(state.open_value == pip, 1.0, 0.0) for pip in range(self.highest_pip + 1))

    def max_steps(self, num_items: int) -> int:
        return num_items - 1


@dataclasses.dataclass(frozen=True)
class Sequencer(Task):
    """Laying dominoes in a line: play tiles that match the line's open end for as long as possible, then stop.

    The network picks a tile, and its orientation follows. A tile that fits earns its weight, and one that does not
    loses as much. Stopping earns 1 if no tile fits, and otherwise -1.

    Attributes:
        size: the number of tiles in a hand.
        highest_pip: the set of tiles has every unordered pair of pips from 0 to this.
        scoring: a tile's weight is 1 ("flat"), or its pips plus 1 ("pips").
        masked: whether the rule forbids tiles that do not fit.
        encoding: with "published", the network sees only each tile's pips and the first open value. With "links", it
            also sees which tiles share a pip, and how many share each.
    """

    size: int = 12
    highest_pip: int = 9
    scoring: Literal["flat", "pips"] = "flat"
    masked: bool = True
    encoding: Literal["links", "published"] = "links"
    multi_start = False

    def __post_init__(self) -> None:
        if not (1 <= self.highest_pip <= 30 and 1 <= self.size <= len(self._pool())):
            raise ValueError(f"highest_pip must be from 1 to 30, and size from 1 to the number of tiles; got {self}")

    @property
    def rule(self) -> Rule:
        return LineRule(self.highest_pip, self.masked)

    def _pool(self) -> np.ndarray:
        return np.column_stack(np.triu_indices(self.highest_pip + 1))

    def sample(self, key: Array) -> Deal:
        order_key, open_key = jax.random.split(key)
        _, drawn = jax.lax.top_k(jax.random.uniform(order_key, (len(self._pool()),)), self.size)
        return Deal(jnp.asarray(self._pool())[drawn], jax.random.randint(open_key, (), 0, self.highest_pip + 1))

    def test_set(self, count: int = 10_000) -> Deal:
        return fixed_batch(self.sample, count)

    def features(self, instance: Deal) -> Features:
        tiles, pips = _with_stop(instance.tiles), self.highest_pip + 1
        is_stop = jnp.arange(len(tiles)) == len(instance.tiles)
        halves, mask = jax.nn.one_hot(tiles, pips), (tiles[:, 0] >= 0) | is_stop
        if self.encoding == "published":
            items = jnp.column_stack([halves.reshape(len(tiles), -1), jnp.zeros((len(tiles), pips)), is_stop])
            return Features(items, mask, context=jax.nn.one_hot(2 * pips + instance.open_value, 3 * pips + 1)[None])
        # Pips are a graph's nodes and tiles its edges. How far a line gets depends on the degrees and their parity.
        shown, is_double, is_open = halves.max(1), (tiles[:, 0] == tiles[:, 1]) & ~is_stop, tiles == instance.open_value
        degrees = (halves * (shown * ~is_double[:, None]).sum(0)).sum(-1).astype(jnp.int32)
        columns = [shown, is_double, is_stop, is_open.any(-1), jax.nn.one_hot(jnp.minimum(degrees, 5), 6).sum(1)]
        columns += [((degrees + is_open) % 2).sum(-1), (is_open * degrees).sum(-1) / 3]
        return Features(jnp.column_stack(columns), mask, jnp.where(shown @ shown.T > 0, 0.2, 1.0))

    def _weights(self, tiles: Array) -> Array:
        return jnp.ones(len(tiles)) if self.scoring == "flat" else tiles.sum(-1) + 1.0

    def rewards(self, instance: Deal, choices: Array) -> Array:
        tiles = _with_stop(instance.tiles)
        played = tiles[choices]

        def turn(open_value: Array, tile: Array) -> tuple[Array, Array]:
            return tile.sum() - open_value, open_value

        _, opens = jax.lax.scan(turn, instance.open_value, played)
        fits, stops = is_new(choices) & (played == opens[:, None]).any(-1), choices == len(instance.tiles)
        unplayed = (choices[:, None] == jnp.arange(len(tiles))).cumsum(0) == 0
        any_fits = (unplayed & (tiles == opens[:, None, None]).any(-1)).any(-1)
        earned = jnp.where(stops, 1.0 - 2 * any_fits, (2.0 * fits - 1) * self._weights(played))
        alive = (~fits).cumsum() - ~fits == 0
        return jnp.where(alive & (choices >= 0), earned, 0)

    def _moves(self, tiles: Array) -> tuple[Array, Array]:
        """The cost of playing each tile on each open value, and the value that it leaves open."""
        pips = jnp.arange(self.highest_pip + 1)
        fits = (tiles[:, :, None] == pips).any(1)
        return jnp.where(fits, -self._weights(tiles)[:, None], jnp.inf), fits * (tiles.sum(-1)[:, None] - pips)

    def with_answer(self, instance: Deal) -> Deal:
        finish = jnp.zeros(self.highest_pip + 1)  # after the last tile there is no step left for stop
        return instance._replace(table=subsets.costs_to_go(*self._moves(instance.tiles), finish, give_up=-1.0))

    def targets(self, instance: Deal, walk: Walk) -> Array:
        """Accepts the next tile of any best line, or stop if no tile fits."""
        assert instance.table is not None
        moves = (x[:, walk.state.open_value] for x in self._moves(instance.tiles))
        totals = subsets.totals(instance.table, ~walk.chosen[:-1], *moves)
        return jnp.append((totals == totals.min()) & (totals < jnp.inf), totals.min() == jnp.inf)

    def read(self, example: Example, slots: int) -> Deal:
        """Reads `items` [n, 2] as the tiles, and `open_value` as the pips that the first tile must match."""
        pips = range(self.highest_pip + 1)
        tiles = np.sort(column(example, "items", (None, 2), pips))
        return Deal(padded(tiles, slots, -1), column(example, "open_value", (), pips))

    def output(self, instance: Deal, choices: np.ndarray) -> list[int]:
        return [choice for choice in super().output(instance, choices) if choice < len(instance.tiles)]

    def is_valid(self, instance: Deal, choices: np.ndarray) -> bool:
        """Returns whether the path is a legal line. Unless `masked`, its last tile need not fit."""
        line, open_value = self.output(instance, choices), int(instance.open_value)
        for place, tile in enumerate(np.asarray(instance.tiles)[line].tolist()):
            if open_value not in tile and (self.masked or place < len(line) - 1):
                return False
            open_value = sum(tile) - open_value
        return len(set(line)) == len(line)


def _with_stop(tiles: Array) -> Array:
    return jnp.pad(tiles, ((0, 1), (0, 0)), constant_values=-1)
