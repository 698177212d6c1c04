"""An elementwise rule, traced on tiles: 64 rollouts by one block of items.

Between steps every value is a 32-bit integer or float per rollout, and each mask is a bit per item in shared memory.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.base import Item
from ptrjax.kernels.masks import WORD, num_words
from ptrjax.kernels.mosaic import tiles
from ptrjax.kernels.mosaic.shared_memory import Tables
from ptrjax.kernels.mosaic.tiles import BF16, I32, PER_COL, PER_ROW, ROWS, TILE, Refs, span
from ptrjax.kernels.rollout.base import RuleFunctions, RuleInputs
from ptrjax.kernels.rollout.elementwise import on_tiles


def cost_bytes(costs: Array) -> Array:
    """[B, N, N] -> [B, N, 4 * N]. A byte is exact in bf16, so the rule sees the very number that the scan sees."""
    return jnp.concatenate([((to_bits(costs) >> 8 * byte) & 255).astype(BF16) for byte in range(4)], axis=2)


def to_bits(x: Array) -> Array:
    return x.astype(I32) if x.dtype in (bool, I32) else lax.bitcast_convert_type(x, I32)


def from_bits(bits: Array, dtype: Any) -> Array:
    return bits != 0 if dtype == jnp.bool_ else bits if dtype == I32 else lax.bitcast_convert_type(bits, dtype)


def spread(x: Any, dtype: Any, shape: tuple[int, ...]) -> Array:
    """A rule's result as a whole tile, or one value per row, even if it is a constant."""
    return plgpu.layout_cast(jnp.broadcast_to(x, shape).astype(dtype), TILE if len(shape) == 2 else PER_ROW)


@dataclasses.dataclass(frozen=True)
class TileRule:
    """`state` is always the list of the state's leaves, as bits."""

    functions: RuleFunctions
    types: RuleInputs  # of dtypes
    tables: Tables
    block: int
    num_blocks: int

    @property
    def shape(self) -> tuple[int, int]:
        return ROWS, self.block

    def _typed(self, state: list[Array]) -> Any:
        dtypes, tree = jax.tree.flatten(self.types.state)
        return jax.tree.unflatten(tree, map(from_bits, state, dtypes))

    def _item(self, number: Array, chosen: Array, cost: Array | None, values: list[Array]) -> Item:
        typed = {name: from_bits(x, dtype) for x, (name, dtype) in zip(values, self.types.values.items(), strict=True)}
        return Item(number, chosen, None if cost is None else from_bits(cost, self.types.pair_costs), typed)

    def _per_item(self, refs: Refs, example: Array, row: int, index: Any) -> Array:
        """Row 0 of `refs.items` says which are real, and the rest are the rule's values."""
        return tiles.cols(tiles.load(refs.items.at[example, row, span(index, self.block)], PER_COL), self.shape)

    def _values(self, refs: Refs, example: Array, index: Any) -> list[Array]:
        return [self._per_item(refs, example, 1 + row, index) for row in range(len(self.types.values))]

    def _costs(self, refs: Refs, example: Array, last: Array, index: Any) -> Array | None:
        if self.types.pair_costs is None:
            return None

        def add_byte(byte: Array, bits: Array) -> Array:
            value = self.tables.gather(refs, example, "costs", last, span(byte * self.num_blocks + index, self.block))
            # Adding 2**23 leaves the byte in the low bits, at an eighth of the cost of a conversion.
            return bits | (to_bits(value + 2.0**23) & 255) << 8 * byte

        return tiles.loop(4, add_byte, spread(0, I32, self.shape))

    def observe(self, state: list[Array]) -> list[Array]:
        return [spread(x, jnp.float32, (ROWS,)) for x in on_tiles(self.functions.observe, self._typed(state))]

    def update(self, refs: Refs, example: Array, state: list[Array], last: Array, choice: Array) -> list[Array]:
        """The state after `choice`, which `judge` has not yet marked as chosen."""
        if not state:
            return state

        def visit(index: Any, found: list[Array]) -> list[Array]:
            costs = self._costs(refs, example, last, index)
            here = tiles.column_is(choice - index * self.block, self.shape)
            chosen = tiles.unpack_tile(refs.chosen, slice(None), index * self.block, self.shape).astype(I32)
            fields = [chosen, *self._values(refs, example, index), *([] if costs is None else [costs])]
            return [total + jnp.where(here, x, 0).sum(axis=1) for total, x in zip(found, fields, strict=True)]

        has_costs = self.types.pair_costs is not None
        zeros = [spread(0, I32, (ROWS,))] * (1 + len(self.types.values) + has_costs)
        chosen, *values = tiles.loop(self.num_blocks, visit, zeros)
        item = self._item(choice, chosen != 0, values.pop() if has_costs else None, values)
        updated = on_tiles(self.functions.update, self._typed(state), item)
        return [
            to_bits(spread(x, I32 if dtype == jnp.bool_ else dtype, (ROWS,)))
            for x, dtype in zip(updated, jax.tree.leaves(self.types.state), strict=True)
        ]

    def judge(
        self, refs: Refs, example: Array, state: list[Array], last: Array, record: tiles.Ref, fresh: bool
    ) -> Array:
        """Marks `last` as chosen, and writes the next mask to `refs.allowed` and `record`. 1 if the path must go on."""

        def visit(index: Any, needed: Array) -> Array:
            costs = self._costs(refs, example, last, index)  # first, while the registers are empty
            first_word = index * (self.block // WORD)
            words = []
            for i in range(num_words(self.block)):
                word = jnp.where(last >> 5 == first_word + i, 1 << (last & (WORD - 1)), 0)
                words.append(word if fresh else word | tiles.load(refs.chosen.at[first_word + i], PER_ROW))
                tiles.store(refs.chosen.at[first_word + i], words[-1])
            real = self._per_item(refs, example, 0, index) != 0
            of_thread, known = tiles.column_parts(self.shape)
            number = known + (of_thread + index * self.block)
            chosen = tiles.unpack_words(words, self.shape)
            item = self._item(number, chosen, costs, self._values(refs, example, index))
            typed = self._typed([tiles.rows(x, self.shape) for x in state])
            for i, word in enumerate(tiles.pack_tile(real & on_tiles(self.functions.allows, typed, item)[0])):
                tiles.store(refs.allowed.at[first_word + i], word)
                tiles.store(record.at[first_word + i], word)
            return jnp.maximum(needed, (real & on_tiles(self.functions.needs, typed, item)[0]).astype(I32).max(axis=1))

        return tiles.loop(self.num_blocks, visit, spread(0, I32, (ROWS,)))
