"""The attention kernels, forward and backward. The backward one recomputes the weights from each row's log-sum."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.attention.heads import Heads, distance_tile
from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.shared_memory import SWIZZLE, Tables, item_block
from ptrjax.kernels.mosaic.tiles import BF16, F32, PER_ROW, ROWS, SQUARE, Refs, Shape, pad_to, span


def attention(operands: Operands, slopes: tuple[float, ...]) -> Array:
    queries, keys, values, mask, distances, _ = operands
    block = tiles.square_block(keys.shape[1])
    words = tiles.mask_words(mask, keys.shape[1], block)
    distances = None if distances is None else pad_to(distances.astype(F32), {1: ROWS, 2: block})
    return _fused(slopes, pad_to(queries, {1: ROWS}), keys, values, words, distances)[:, : queries.shape[1]]


def _distances(refs: Refs, example: Array, steps: Any, items: Any) -> Array:
    shape: Shape = (ROWS, items.size)
    allowed = tiles.unpack_tile(refs.mask.at[example], steps, items.start, shape)
    return distance_tile(
        allowed, 0.0 if refs.distances is None else tiles.load(refs.distances.at[example, steps, items])
    )


def _inputs(slopes: tuple[float, ...], block: int, *operands: Any) -> dict[str, Any]:
    queries, keys, values, mask, distances = operands
    keys, values = pad_to(keys, {1: block}), pad_to(values, {1: block})
    by_head = None if distances is None else jnp.array(slopes, F32)
    return {"queries": queries, "keys": keys, "values": values, "mask": mask, "distances": distances, "slopes": by_head}


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(slopes: tuple[float, ...], queries: Array, keys: Array, values: Array, mask: Array, distances: Any) -> Array:
    return _forward(slopes, queries, keys, values, mask, distances, for_gradient=False)[0]


def _forward(slopes: tuple[float, ...], *operands: Any, for_gradient: bool = True) -> tuple[Array, Any]:
    """A block takes 64 queries through every head."""
    (batch, num_queries, width), block = operands[0].shape, item_block(operands[1].shape[1])
    inputs = _inputs(slopes, block, *operands)
    heads = Heads(len(slopes), width // len(slopes), block, inputs["keys"].shape[1] // block)
    tables = Tables(heads.pieces(), dict.fromkeys(heads.pieces(), (block, width)) if heads.num_blocks == 1 else {})

    def body(refs: Refs, example: Array, tile: Array) -> None:
        steps = span(tile)

        def keep(head: Array, log_total: Array) -> None:
            tiles.store(refs.log_totals.at[example, head, steps], log_total)

        def distances(index: Any) -> Array:
            return _distances(refs, example, steps, span(index, block))

        instructions.fetch(refs.work_ready, (refs.queries.at[example, steps], refs.work))
        tables.fetch_resident(refs, example)
        plgpu.barrier_wait(refs.work_ready)
        tables.await_resident(refs)
        heads.attend(tables, refs, example, refs.work, distances, refs.slopes, keep if for_gradient else None)
        plgpu.copy_smem_to_gmem(refs.work, refs.mixed.at[example, steps])
        plgpu.wait_smem_to_gmem(0)

    outputs = {"mixed": jax.ShapeDtypeStruct((batch, num_queries, width), BF16)}
    if for_gradient:
        outputs["log_totals"] = jax.ShapeDtypeStruct((batch, heads.count, num_queries), F32)
    scratch = {"work": tiles.operand_buffer(ROWS, width, swizzle=SWIZZLE), "work_ready": plgpu.Barrier()}
    grid = (batch, num_queries // ROWS)
    results = tiles.launch("attention_forward", body, grid, inputs, outputs, scratch | tables.scratch())
    return results["mixed"], (operands, results)


def _backward(slopes: tuple[float, ...], residuals: Any, cotangent: Array) -> tuple[Any, ...]:
    """A block holds one head's keys and values, and sums their gradients in registers as the queries go by."""
    operands, results = residuals
    (batch, num_queries, width), num_items = cotangent.shape, operands[1].shape[1]
    num_heads, size, block = len(slopes), width // len(slopes), tiles.square_block(num_items)
    inputs = _inputs(slopes, block, *operands) | {"cotangent": cotangent, "log_totals": results["log_totals"]}
    products = (cotangent.astype(F32) * results["mixed"]).reshape(batch, num_queries, num_heads, size)
    inputs["mean_slopes"] = products.sum(-1).swapaxes(1, 2)
    num_tiles, num_blocks = num_queries // ROWS, inputs["keys"].shape[1] // block
    splits = tiles.num_splits(batch * num_heads, num_tiles)
    squares = range(block // ROWS)

    def body(refs: Refs, example: Array, split: Array, number: Array) -> None:
        head = span(number, size)

        def visit_block(index: Any, _: None) -> None:
            items = span(index, block)
            copies = (
                (refs.keys.at[example, items, head], refs.key_block),
                (refs.values.at[example, items, head], refs.value_block),
            )
            instructions.fetch(refs.ready, *copies)
            plgpu.barrier_wait(refs.ready)
            zeros = [(tiles.full_tile((ROWS, size)),) * 2 for _ in squares]
            sums = tiles.split_loop(num_tiles, splits, split, functools.partial(visit_tile, index), zeros)
            for square, pair in enumerate(sums):
                for ref, total in zip((refs.d_keys, refs.d_values), pair, strict=True):
                    tiles.store(ref.at[split, example, span(index * len(squares) + square), head], total)

        def visit_tile(index: Any, tile: Any, sums: list[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
            steps = span(tile)
            copies = (
                (refs.queries.at[example, steps, head], refs.query_tile),
                (refs.cotangent.at[example, steps, head], refs.cotangent_tile),
            )
            instructions.fetch(refs.ready, *copies)
            log_total, mean_slope = (
                tiles.rows(tiles.load(ref.at[example, number, steps], PER_ROW), SQUARE)
                for ref in (refs.log_totals, refs.mean_slopes)
            )
            plgpu.barrier_wait(refs.ready)
            d_queries, new_sums = tiles.full_tile((ROWS, size)), []
            for square, (d_keys, d_values) in enumerate(sums):
                keys, values = refs.key_block.at[span(square)], refs.value_block.at[span(square)]
                distances = _distances(refs, example, steps, span(index * len(squares) + square))
                scores = instructions.matmul([(refs.query_tile, keys.transpose((1, 0)))])
                scores -= distances if refs.slopes is None else refs.slopes[number] * distances
                weights = jnp.exp(scores - log_total)
                d_weights = instructions.matmul([(refs.cotangent_tile, values.transpose((1, 0)))])
                refs.weights[...] = weights.astype(BF16)
                refs.d_scores[...] = (weights * (d_weights - mean_slope)).astype(BF16)
                plgpu.commit_smem()
                d_queries += instructions.matmul([(refs.d_scores, keys)])
                d_keys += instructions.matmul([(refs.d_scores.transpose((1, 0)), refs.query_tile)])
                new_sums.append(
                    (d_keys, d_values + instructions.matmul([(refs.weights.transpose((1, 0)), refs.cotangent_tile)]))
                )
            own = refs.d_queries.at[example, steps, head]
            if num_blocks > 1:  # a select, since the first block finds anything there
                d_queries += jnp.where(tiles.full_tile((ROWS, size)) < index.astype(F32), tiles.load(own), 0.0)
            tiles.store(own, d_queries)
            return new_sums

        tiles.loop(num_blocks, visit_block, None)

    outputs = {"d_queries": jax.ShapeDtypeStruct(cotangent.shape, BF16 if num_blocks == 1 else F32)}
    outputs |= dict.fromkeys(("d_keys", "d_values"), jax.ShapeDtypeStruct((splits, *inputs["keys"].shape), F32))
    shapes = {"key_block": (block, size), "value_block": (block, size), "weights": SQUARE, "d_scores": SQUARE}
    shapes |= {"query_tile": (ROWS, size), "cotangent_tile": (ROWS, size)}
    scratch = {name: tiles.operand_buffer(*shape, swizzle=SWIZZLE) for name, shape in shapes.items()}
    scratch["ready"] = plgpu.Barrier(num_arrivals=2)
    found = tiles.launch("attention_backward", body, (batch, splits, num_heads), inputs, outputs, scratch)
    d_keys, d_values = (found[name].sum(0)[:, :num_items].astype(BF16) for name in ("d_keys", "d_values"))
    return found["d_queries"].astype(BF16), d_keys, d_values, None, None


_fused.defvjp(_forward, _backward)
