"""The two ways to score a tile of steps against a block of items, each with its derivative.

A scorer owns the shared memory for one tile of queries and one block of keys. Gradients come in squares of
64 features by 64 steps or items, so that the accumulators stay in registers.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.tiles import BF16, F32, PER_COL, PER_ROW, ROWS, SQUARE, Ref, Refs

Gradients = tuple[Array | None, Array | None, Array | None]  # queries, keys, score vector; None if not wanted


@dataclasses.dataclass(frozen=True)
class DotScorer:
    """Products on the matrix units.

    They cannot transpose float32, so a float32 operand is a high and a low bf16 part, and a product is three
    bf16 products. That keeps 16 bits of mantissa where TF32 keeps 11.
    """

    width: int  # a multiple of 64
    num_parts: int

    def arrange(self, x: Array) -> Array:
        """[B, rows, D] -> [B * parts, rows, D]."""
        return jnp.stack(tiles.bf16_parts(x), axis=1).reshape(-1, *x.shape[1:])

    def copies(self, source: Ref, example: Any, rows: Any, target: Ref) -> list[tuple[Ref, Ref]]:
        return [(source.at[example * self.num_parts + part, rows], target.at[part]) for part in range(self.num_parts)]

    def buffer(self, num_rows: int) -> Any:
        return instructions.buffer(self.num_parts, num_rows, self.width)

    def backward_scratch(self, block: int) -> dict[str, Any]:
        return {"slopes": instructions.buffer(self.num_parts, ROWS, block)}

    def _pairs(self, a: Ref, b: Ref, a_index: tuple, b_index: tuple, transpose: str = "") -> list[tuple[Ref, Ref]]:
        zero = tiles.fresh_zero()

        def part(ref: Ref, number: int, index: tuple, transposed: bool) -> Ref:
            view = ref.at[zero + number, *index]
            return view.transpose((1, 0)) if transposed else view

        return [
            (part(a, i, a_index, transpose == "a"), part(b, j, b_index, transpose == "b"))
            for i in range(self.num_parts)
            for j in range(self.num_parts - i)
        ]

    def scores(self, refs: Refs, items: Any) -> Array:
        return instructions.matmul(self._pairs(refs.query_tile, refs.key_block, (), (items,), transpose="b"))

    def keep_slopes(self, refs: Refs, items: Any, slopes: Array) -> None:
        for part in range(self.num_parts):
            refs.slopes[part, :, items] = slopes.astype(BF16)
            slopes -= slopes.astype(BF16).astype(F32)
        instructions.commit()

    def add_gradients(self, refs: Refs, steps: tuple, features: Any, items: Any, sums: Gradients) -> Gradients:
        queries, keys, _ = sums
        slopes = (slice(None), items)
        if queries is not None:
            queries = instructions.add_matmul(
                queries, lambda: self._pairs(refs.slopes, refs.key_block, slopes, (items, features))
            )
        if keys is not None:
            keys = instructions.add_matmul(
                keys, lambda: self._pairs(refs.slopes, refs.query_tile, slopes, (slice(None), features), "a")
            )
        return queries, keys, None


@dataclasses.dataclass(frozen=True)
class AdditiveScorer:
    """v . tanh(q + k), one tanh per step, item and feature. Operands are float32 with the features first.

    Its key gradients have the features first too, and neither gradient has been multiplied by v.
    """

    width: int  # a multiple of 64
    num_features: int  # before padding
    num_parts = 1

    def arrange(self, x: Array) -> Array:
        return x.astype(F32).swapaxes(1, 2)

    def copies(self, source: Ref, example: Any, rows: Any, target: Ref) -> list[tuple[Ref, Ref]]:
        return [(source.at[example, :, rows], target)]

    def buffer(self, num_rows: int) -> Any:
        return plgpu.SMEM((self.width, num_rows), F32)

    def backward_scratch(self, block: int) -> dict[str, Any]:
        return {"slopes": plgpu.SMEM((ROWS, block), F32), "by_step": plgpu.SMEM(SQUARE, F32)}

    def scores(self, refs: Refs, items: Any) -> Array:
        shape = (ROWS, items.size)

        def add_feature(feature: Array, total: Array) -> Array:
            query = tiles.rows(tiles.load(refs.query_tile.at[feature], PER_ROW), shape)
            key = tiles.cols(tiles.load(refs.key_block.at[feature, items], PER_COL), shape)
            return total + refs.score_vector[feature] * jnp.tanh(query + key)

        return lax.fori_loop(0, self.num_features, add_feature, tiles.full_tile(shape))

    def keep_slopes(self, refs: Refs, items: Any, slopes: Array) -> None:
        tiles.store(refs.slopes.at[:, items], slopes)

    def add_gradients(self, refs: Refs, steps: tuple, features: Any, items: Any, sums: Gradients) -> Gradients:
        # With features as rows and a loop over steps, every sum is elementwise or along a row: none crosses warps.
        queries, keys, vector = sums
        # Row t holds step t's query until the loop replaces it by its gradient.
        tiles.store(refs.by_step, tiles.load(refs.plain_queries.at[*steps, features]))
        key_square = tiles.load(refs.key_block.at[features, items])

        def add_step(step: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
            keys, vector = carry
            query = tiles.rows(tiles.load(refs.by_step.at[step], PER_ROW), SQUARE)
            slopes = tiles.cols(tiles.load(refs.slopes.at[step, items], PER_COL), SQUARE)
            hidden = jnp.tanh(query + key_square)
            weighted = slopes * hidden
            inner = slopes - weighted * hidden
            if queries is not None:
                tiles.store(refs.by_step.at[step], inner.sum(axis=1))
            return (None, None) if keys is None else (keys + inner, vector + weighted.sum(axis=1))

        keys, vector = lax.fori_loop(0, ROWS, add_step, (keys, vector))
        return None if queries is None else queries + tiles.load(refs.by_step), keys, vector


Scorer = DotScorer | AdditiveScorer
