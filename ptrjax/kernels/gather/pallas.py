"""The gradient of a gather: a product of transposed one-hot rows with the cotangent."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.base import NONE
from ptrjax.kernels.gather.reference import take_items
from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.shared_memory import Tables
from ptrjax.kernels.mosaic.tiles import BF16, F32, I32, PER_COL, ROWS, SQUARE, Refs, pad_to, span


def take_rows(operands: tuple[Array, Array], _: None) -> Array:
    return _fused(operands[0].shape[1], *operands)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(num_items: int, table: Array, index: Array) -> Array:
    return take_items(table, index)


def _backward(num_items: int, index: Array, cotangent: Array) -> tuple[Array, None]:
    inputs = {"index": pad_to(index.astype(I32), {1: ROWS}, NONE), "cotangent": pad_to(cotangent, {1: ROWS})}
    batch, num_rows, width = inputs["cotangent"].shape
    num_tiles, num_blocks = num_rows // ROWS, -(-num_items // ROWS)
    splits = tiles.num_splits(batch * num_blocks, num_tiles)
    tables = Tables({"cotangent": (ROWS, width)})

    def body(refs: Refs, example: Array, split: Array, block: Array) -> None:
        def visit(tile: Any, total: Array) -> Array:
            wanted = tiles.cols(tiles.load(refs.index.at[example, span(tile)], PER_COL) - block * ROWS, SQUARE)
            item = plgpu.broadcasted_iota(I32, SQUARE, 0, layout=tiles.TILE)
            one_hot = jnp.where(wanted == item, 1.0, 0.0).astype(BF16)
            return instructions.add_matmul(
                total, lambda: [(one_hot, tables.piece(refs, example, "cotangent", span(tile), span(0, width)))]
            )

        total = tiles.split_loop(num_tiles, splits, split, visit, tiles.full_tile((ROWS, width)))
        tiles.store(refs.sums.at[split, example, span(block)], total)

    outputs = {"sums": jax.ShapeDtypeStruct((splits, batch, num_blocks * ROWS, width), F32)}
    results = tiles.launch("gather_backward", body, (batch, splits, num_blocks), inputs, outputs, tables.scratch())
    return results["sums"].sum(0)[:, :num_items].astype(BF16), None


_fused.defvjp(lambda _, table, index: (take_items(table, index), index), _backward)
