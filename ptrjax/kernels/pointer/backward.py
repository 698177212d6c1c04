"""The backward kernels. They recompute each tile of logits, and sum in registers, so results are reproducible.

A key's gradient sums over steps and a query's over items. When one block holds all the items, a single sweep
over the steps gives both; otherwise a second sweep, over the items, gives the queries'.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.tiles import F32, PER_COL, PER_ROW, ROWS, SQUARE, Refs, span
from ptrjax.kernels.pointer.base import Operands
from ptrjax.kernels.pointer.plan import Plan, target_tile, targets_are_sets
from ptrjax.kernels.pointer.scorers import AdditiveScorer


class Cotangents(NamedTuple):
    """With p the softmax over allowed items and p' that over allowed targets, a logit's cotangent is

    of_output + p * (constant + of_log_prob * log p) + p' * of_target.

    `of_output` is [B, T, N] and the rest [B, T]; terms that a mode lacks are None.
    """

    of_output: Array | None = None
    log_total: Array | None = None
    constant: Array | None = None
    of_log_prob: Array | None = None
    log_target: Array | None = None
    of_target: Array | None = None


def backward(plan: Plan, operands: Operands, cotangents: Cotangents, dtype: Any, of_bias: bool) -> dict[str, Array]:
    """Gradients `d_queries`, `d_keys` and, where they exist, `d_vector` and `d_bias`, for each example."""
    block = plan.block(backward=True)
    inputs = plan.inputs(operands) | cotangents._asdict()
    if isinstance(plan.scorer, AdditiveScorer):
        inputs["plain_queries"] = operands.queries
    scratch = plan.scratch(block, _strip()) | plan.scorer.backward_scratch(block)
    partial_sums = _sweep_steps(plan, block, inputs, scratch, dtype, of_bias)
    if "d_queries" not in partial_sums:
        partial_sums |= _sweep_items(plan, block, inputs, scratch, dtype)
    return {name: parts.sum(0) for name, parts in partial_sums.items()}


def _strip() -> int:
    """How many items' slopes are worked out at once. `mma`'s operands leave registers for only half a square."""
    return ROWS if instructions.has_wgmma() else ROWS // 2


def _score_slopes(plan: Plan, refs: Refs, example: Array, steps: Any, items: Any, items_in_block: Any) -> Array:
    """The cotangent of one strip of scores, which is also left with the scorer."""

    def per_step(ref: tiles.Ref) -> Array:
        return tiles.rows(tiles.load(ref.at[example, steps], PER_ROW), (ROWS, items.size))

    logits, allowed, slope = plan.logits(refs, example, steps, items, items_in_block)
    total: Any = 0.0 if refs.of_output is None else tiles.load(refs.of_output.at[example, steps, items])
    if refs.log_total is not None:
        log_probs, factor = logits - per_step(refs.log_total), per_step(refs.constant)
        if refs.of_log_prob is not None:
            factor += per_step(refs.of_log_prob) * log_probs
        total += jnp.exp(log_probs) * factor
    if refs.of_target is not None:
        share = jnp.exp(logits - per_step(refs.log_target)) if targets_are_sets(refs) else 1.0
        total += jnp.where(target_tile(refs, example, steps, items), share * per_step(refs.of_target), 0.0)
    slopes = total * slope if allowed is None else jnp.where(allowed, total * slope, 0.0)
    plan.scorer.keep_slopes(refs, items_in_block, slopes * plan.options.scale)
    return slopes


def _sweep_steps(plan: Plan, block: int, inputs: dict, scratch: dict, dtype: Any, of_bias: bool) -> dict[str, Array]:
    """Each block holds some items and visits tiles of steps. Every result has a leading axis to sum over."""
    batch, width, additive = plan.batch, plan.scorer.width, isinstance(plan.scorer, AdditiveScorer)
    num_tiles, num_blocks = plan.num_steps // ROWS, plan.num_items // block
    splits = tiles.num_splits(batch * num_blocks, num_tiles)
    chunks, squares, strip = range(width // ROWS), range(block // ROWS), _strip()
    item_bias = of_bias and not plan.bias_parts and inputs["bias"].shape[1] == 1

    def body(refs: Refs, example: Array, split: Array, index: Array) -> None:
        items = [span(index * len(squares) + square) for square in squares]
        plan.fetch_keys(refs, example, span(index, block))
        for own_items in items if item_bias else ():
            tiles.store(refs.d_bias.at[split, example, 0, own_items], plgpu.layout_cast(jnp.zeros(ROWS, F32), PER_COL))
        instructions.wait(refs.keys_ready)

        def visit(step_tile: Any, sums: Any) -> Any:
            keys, vector = jax.tree.map(lambda x: x, sums)  # fresh lists
            steps = span(step_tile)
            plan.fetch_queries(refs, example, step_tile)
            instructions.wait(refs.queries_ready)

            @pl.loop(0, block // strip)  # unrolled, its descriptors spill
            def _(number: Array) -> None:
                own_items = span(index * (block // strip) + number, strip)
                slopes = _score_slopes(plan, refs, example, steps, own_items, span(number, strip))
                if item_bias:
                    sums = refs.d_bias.at[split, example, 0, own_items]
                    tiles.store(sums, tiles.load(sums, PER_COL) + slopes.sum(axis=0))
                elif of_bias:
                    tiles.store(refs.d_bias.at[0, example, steps, own_items], slopes)

            for chunk in chunks:
                queries = tiles.full_tile(SQUARE) if num_blocks == 1 else None
                for square in squares:
                    queries, keys[chunk][square], vector[chunk] = plan.scorer.add_gradients(
                        refs, (example, steps), span(chunk), span(square), (queries, keys[chunk][square], vector[chunk])
                    )
                if queries is not None:
                    tiles.store(refs.d_queries.at[0, example, steps, span(chunk)], queries)
            return keys, vector

        zeros = (
            [[tiles.full_tile(SQUARE) for _ in squares] for _ in chunks],
            [tiles.full_rows() if additive else None for _ in chunks],
        )
        keys, vector = tiles.split_loop(num_tiles, splits, split, visit, zeros)
        for chunk in chunks:
            for square in squares:
                place = (span(chunk), items[square]) if additive else (items[square], span(chunk))
                tiles.store(refs.d_keys.at[split, example, *place], keys[chunk][square])
            if additive:
                tiles.store(refs.d_vector.at[split * num_blocks + index, example, span(chunk)], vector[chunk])

    key_shape = (width, plan.num_items) if additive else (plan.num_items, width)
    outputs = {"d_keys": jax.ShapeDtypeStruct((splits, batch, *key_shape), dtype if splits == 1 else F32)}
    if num_blocks == 1:
        outputs["d_queries"] = jax.ShapeDtypeStruct((1, batch, plan.num_steps, width), dtype)
    if additive:
        outputs["d_vector"] = jax.ShapeDtypeStruct((splits * num_blocks, batch, width), F32)
    if of_bias:
        bias_shape = (splits, batch, 1) if item_bias else (1, batch, plan.num_steps)
        outputs["d_bias"] = jax.ShapeDtypeStruct((*bias_shape, plan.num_items), F32)
    return tiles.launch("pointer_backward", body, (batch, splits, num_blocks), inputs, outputs, scratch)


def _sweep_items(plan: Plan, block: int, inputs: dict, scratch: dict, dtype: Any) -> dict[str, Array]:
    """Each block holds a tile of steps and visits blocks of items."""
    num_tiles, num_blocks = plan.num_steps // ROWS, plan.num_items // block
    splits = tiles.num_splits(plan.batch * num_tiles, num_blocks)
    chunks, squares, strip = range(plan.scorer.width // ROWS), range(block // ROWS), _strip()

    def body(refs: Refs, example: Array, split: Array, step_tile: Array) -> None:
        steps = span(step_tile)
        plan.fetch_queries(refs, example, step_tile)
        instructions.wait(refs.queries_ready)

        def visit(index: Any, sums: list[Any]) -> list[Any]:
            plan.fetch_keys(refs, example, span(index, block))
            instructions.wait(refs.keys_ready)
            for square in squares:
                for number in range(square * ROWS // strip, (square + 1) * ROWS // strip):
                    own_items = span(index * (block // strip) + number, strip)
                    _score_slopes(plan, refs, example, steps, own_items, span(number, strip))
                sums = [
                    plan.scorer.add_gradients(refs, (example, steps), span(chunk), span(square), (total, None, None))[0]
                    for chunk, total in enumerate(sums)
                ]
            return sums

        sums = tiles.split_loop(num_blocks, splits, split, visit, [tiles.full_tile(SQUARE) for _ in chunks])
        for chunk in chunks:
            tiles.store(refs.d_queries.at[split, example, steps, span(chunk)], sums[chunk])

    shape = (splits, plan.batch, plan.num_steps, plan.scorer.width)
    outputs = {"d_queries": jax.ShapeDtypeStruct(shape, dtype if splits == 1 else F32)}
    return tiles.launch("pointer_backward_queries", body, (plan.batch, splits, num_tiles), inputs, outputs, scratch)
