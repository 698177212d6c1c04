"""Attention for one tile of queries, shared by the attention kernels and the rollout."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.shared_memory import Tables
from ptrjax.kernels.mosaic.tiles import BF16, FLOOR, ROWS, Ref, Refs, Shape, span

# The distance of a forbidden item, so that one multiply-add both masks and biases. Times any slope it is below FLOOR.
FAR = 1e33
_LOG2_E = 1.4426950408889634


@dataclasses.dataclass(frozen=True)
class Heads:
    count: int
    size: int
    block: int  # items at a time
    num_blocks: int

    @property
    def width(self) -> int:
        return self.count * self.size

    def pieces(self) -> dict[str, Shape]:
        return dict.fromkeys(("keys", "values"), (self.block, self.size))

    def attend(
        self,
        tables: Tables,
        refs: Refs,
        example: Array,
        work: Ref,
        distances: Callable[[Any], Array],
        slopes: Ref | None = None,
        keep_log_total: Callable[[Array, Array], None] | None = None,
    ) -> None:
        """Replaces the queries in `work` [64, width] by their results. `distances` gives a block's tile."""
        if self.num_blocks == 1:
            distances = functools.partial(lambda tile, _: tile, distances(0))  # the same for every head
        shape, head_shape = (ROWS, self.block), (ROWS, self.size)

        @pl.loop(0, self.count)  # unrolled, its descriptors spill
        def _(number: Array) -> None:
            head = span(number, self.size)

            def visit(index: Any, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
                old_peak, total, mixed = carry
                piece = functools.partial(tables.piece, refs, example, rows=span(index, self.block), columns=head)
                scores = instructions.matmul([(work.at[:, head], piece("keys").transpose((1, 0)))])
                scores -= distances(index) if slopes is None else slopes[number] * distances(index)
                peak = jnp.maximum(old_peak, scores.max(axis=1))
                weights = jnp.exp2(scores * _LOG2_E - tiles.rows(peak * _LOG2_E, shape))
                fade = jnp.exp(old_peak - peak)
                total = fade * total + weights.sum(axis=1)
                added = instructions.matmul([(weights.astype(BF16), piece("values"))])
                return peak, total, added if self.num_blocks == 1 else added + mixed * tiles.rows(fade, head_shape)

            start = (tiles.full_rows(FLOOR), tiles.full_rows(), tiles.full_tile(head_shape))
            peak, total, mixed = tiles.loop(self.num_blocks, visit, start)
            total = jnp.maximum(total, 0.5)  # it is about 1 or more, unless nothing is allowed
            work[:, head] = (mixed * tiles.rows(1 / total, head_shape)).astype(BF16)
            if keep_log_total:
                keep_log_total(number, peak + jnp.log(total))

        plgpu.commit_smem()


def distance_tile(allowed: Array, distances: Array | float = 0.0) -> Array:
    return plgpu.layout_cast(jnp.where(allowed, distances, FAR), tiles.TILE)
