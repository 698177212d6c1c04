"""One call's static description, and the steps that its forward and backward kernels share."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.shared_memory import Tables
from ptrjax.kernels.mosaic.tiles import CLOSED, F32, PER_COL, PER_ROW, ROWS, Refs, span
from ptrjax.kernels.pointer.base import Operands, Options
from ptrjax.kernels.pointer.scorers import Scorer


class LogitTile(NamedTuple):
    logits: Array  # CLOSED where forbidden
    allowed: Array | None  # None if all are
    slope: Array | float  # of a logit by its score


@dataclasses.dataclass(frozen=True)
class Plan:
    options: Options
    scorer: Scorer
    batch: int
    num_steps: int  # padded
    num_items: int  # padded
    num_real_items: int
    bias_parts: int  # of a bias table; 0 without one
    bias_block: int  # its rows at a time

    def block(self, backward: bool) -> int:
        """How many items a kernel takes at a time."""
        if instructions.has_wgmma():
            # The key gradients of a block take block * width / 128 registers a thread.
            is_wide = backward and self.scorer.width > 2 * ROWS
        else:  # most of these GPUs have 99 KB of shared memory
            is_wide = self.scorer.width * self.scorer.num_parts > 2 * ROWS
        return ROWS if is_wide else tiles.square_block(self.num_items)

    def inputs(self, operands: Operands) -> dict[str, Array | None]:
        arrange = self.scorer.arrange
        inputs = operands._replace(queries=arrange(operands.queries), keys=arrange(operands.keys))._asdict()
        if self.bias_parts:
            parts = tiles.bf16_parts(tiles.pad_to(inputs["bias"], {1: self.bias_block}))
            inputs |= {"bias": None} | dict(zip(self._bias_tables(ROWS).pieces, parts, strict=True))
        return inputs

    def _bias_tables(self, num_items: int) -> Tables:
        return Tables({f"bias_{part}": (self.bias_block, num_items) for part in range(self.bias_parts)})

    def scratch(self, block: int, items_per_tile: int) -> dict[str, Any]:
        return self._bias_tables(items_per_tile).scratch() | {
            "query_tile": self.scorer.buffer(ROWS),
            "key_block": self.scorer.buffer(block),
            "queries_ready": instructions.barrier(self.scorer.num_parts),
            "keys_ready": instructions.barrier(self.scorer.num_parts),
        }

    def logits(self, refs: Refs, example: Array, steps: Any, items: Any, items_in_block: Any) -> LogitTile:
        _, scale, clip, temperature = self.options
        shape = (ROWS, items.size)
        scores = self.scorer.scores(refs, items_in_block) * scale
        bias_tables = self._bias_tables(items.size)
        for name in bias_tables.pieces:
            index = instructions.load_index(refs.bias_rows.at[example, steps])
            scores = bias_tables.gather(refs, example, name, index, items, scores)
        if refs.bias is not None:
            bias = refs.bias.at[example if refs.bias.shape[0] > 1 else 0]
            if refs.bias.shape[1] == 1:
                scores += tiles.cols(tiles.load(bias.at[0, items], PER_COL).astype(F32), shape)
            else:
                scores += tiles.load(bias.at[steps, items]).astype(F32)
        slope: Array | float = 1 / temperature
        if clip is None:
            logits = scores * slope
        else:
            squashed = jnp.tanh(scores)
            logits, slope = squashed * (clip / temperature), (1 - squashed * squashed) * (clip / temperature)
        if refs.mask is not None:
            allowed = tiles.unpack_tile(refs.mask.at[example], steps, items.start, shape)
        elif self.num_real_items < self.num_items:
            of_thread, known = tiles.column_parts(shape)
            allowed = known < self.num_real_items - items.start - of_thread
        else:
            return LogitTile(logits, None, slope)
        return LogitTile(jnp.where(allowed, logits, CLOSED), allowed, slope)

    def fetch_queries(self, refs: Refs, example: Array, step_tile: Array) -> None:
        instructions.fetch(
            refs.queries_ready, *self.scorer.copies(refs.queries, example, span(step_tile), refs.query_tile)
        )

    def fetch_keys(self, refs: Refs, example: Array, items: Any) -> None:
        owner = example if refs.keys.shape[0] > self.scorer.num_parts else 0
        instructions.fetch(refs.keys_ready, *self.scorer.copies(refs.keys, owner, items, refs.key_block))


def targets_are_sets(refs: Refs) -> bool:
    return len(refs.target.shape) == 3


def target_tile(refs: Refs, example: Array, steps: Any, items: Any) -> Array:
    shape = (ROWS, items.size)
    if targets_are_sets(refs):
        return tiles.unpack_tile(refs.target.at[example], steps, items.start, shape)
    index = tiles.load(refs.target.at[example, steps], PER_ROW)
    return tiles.column_is(index - items.start, shape)
