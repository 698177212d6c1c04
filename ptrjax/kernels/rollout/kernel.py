"""The whole decode loop of 64 rollouts on one warpgroup."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.base import NONE
from ptrjax.kernels import noise
from ptrjax.kernels.attention.heads import Heads, distance_tile
from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.shared_memory import Tables
from ptrjax.kernels.mosaic.tiles import BF16, CLOSED, FLOOR, I32, PER_COL, PER_ROW, ROWS, Refs, span
from ptrjax.kernels.rollout.base import RolloutOptions
from ptrjax.kernels.rollout.rule import TileRule, spread
from ptrjax.kernels.softmax import to_logits

OWN_SCRATCH = ("work", "chosen", "allowed", "flags")  # each warpgroup has its own


class _Carry(NamedTuple):
    """The first two are scalars; the rest have an int32 per rollout."""

    step: Array
    any_running: Array
    running: Array
    stranded: Array
    length: Array
    first: Array
    last: Array
    state: list[Array]


@dataclasses.dataclass(frozen=True)
class RolloutKernel:
    settings: RolloutOptions
    heads: Heads
    tables: Tables
    rule: TileRule
    num_groups: int  # warpgroups that share a block's tables

    def __call__(self, refs: Refs, example: Array, tile: Array) -> None:
        group = lax.axis_index("group") if self.num_groups > 1 else 0
        refs = Refs(**vars(refs) | {name: getattr(refs, name).at[group] for name in OWN_SCRATCH})
        rollouts = span(tile * self.num_groups + group)
        pl.when(group == 0)(lambda: self.tables.fetch_resident(refs, example))
        running, origin, *state = (
            tiles.load(refs.start.at[example, i, rollouts], PER_ROW) for i in range(refs.start.shape[1])
        )
        self.tables.await_resident(refs)
        running &= self.rule.judge(refs, example, state, origin, refs.masks.at[example, 0, :, rollouts], fresh=True)
        zeros = spread(0, I32, (ROWS,))
        end = lax.while_loop(
            lambda carry: (carry.step < self.settings.num_steps) & (carry.any_running > 0),
            lambda carry: self._step(refs, example, rollouts, carry),
            _Carry(jnp.int32(0), _any(refs, running), running, zeros, zeros, origin, origin, state),
        )
        tiles.store(refs.length.at[example, rollouts], end.length)
        tiles.store(refs.failed.at[example, rollouts], end.stranded | end.running)

    def _step(self, refs: Refs, example: Array, rollouts: Any, carry: _Carry) -> _Carry:
        """A row that has ended goes on computing, and the wrapper discards what it writes."""
        step, _, running, stranded, length, first, last, state = carry
        observed = self.rule.observe(state)
        for i, value in enumerate(observed):
            tiles.store(refs.observed.at[example, step, i, rollouts], value)
        self._write_queries(refs, example, first, last, observed)
        self.heads.attend(
            self.tables, refs, example, refs.work, lambda index: distance_tile(self._allowed(refs, index))
        )
        choice = self._choose(refs, example, rollouts, step, last)
        tiles.store(refs.choices.at[example, step, rollouts], choice)
        state = self.rule.update(refs, example, state, last, choice)
        record = refs.masks.at[example, step + 1, :, rollouts]
        moved = jnp.where(choice >= 0, running, 0)
        going_on = moved & self.rule.judge(refs, example, state, choice, record, fresh=False)
        first = jnp.where(first >= 0, first, choice)
        return _Carry(
            step + 1,
            _any(refs, going_on),
            going_on,
            stranded | (running ^ moved),
            length + running,
            first,
            choice,
            state,
        )

    def _allowed(self, refs: Refs, index: Any) -> Array:
        return tiles.unpack_tile(refs.allowed, slice(None), index * self.heads.block, self.rule.shape)

    def _write_queries(self, refs: Refs, example: Array, first: Array, last: Array, observed: list[Array]) -> None:
        width = self.tables.pieces["last"][1]
        for chunk in range(self.heads.width // width):
            columns, shape = span(chunk, width), (ROWS, width)
            queries = self.tables.gather(refs, example, "first", first, columns)
            queries = self.tables.gather(refs, example, "last", last, columns, queries)
            for i, value in enumerate(observed):
                queries += tiles.rows(value, shape) * tiles.cols(tiles.load(refs.state.at[i, columns], PER_COL), shape)
            refs.work[:, columns] = queries.astype(BF16)
        plgpu.commit_smem()

    def _choose(self, refs: Refs, example: Array, rollouts: Any, step: Array, last: Array) -> Array:
        """The lowest index of the best score, or NONE if nothing is allowed or a forced choice is not."""
        block, shape = self.heads.block, self.rule.shape
        if refs.seeds is not None:
            seeds = noise.step_seed(tiles.load(refs.seeds.at[example, rollouts], PER_ROW), step)
        if refs.forced is not None:  # its last row leaves the step free
            forced = tiles.load(refs.forced.at[example, jnp.minimum(step, refs.forced.shape[1] - 1), rollouts], PER_ROW)

        def visit(index: Any, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            best, choice = carry
            items = span(index, block)
            keys = self.tables.piece(refs, example, "pointer", items, span(0, self.heads.width))
            score = instructions.matmul([(refs.work, keys.transpose((1, 0)))])
            if refs.bias is not None:
                score = self.tables.gather(refs, example, "bias", last, items, score)
            of_thread, known = tiles.column_parts(shape)
            if refs.seeds is not None:
                score = to_logits(score, self.settings.clip, self.settings.temperature)
                # The thread's share of the item goes in with the seed, so that no tile of indices is kept.
                own_seeds = noise.skip(tiles.rows(seeds, shape), of_thread + index * block)
                score += noise.gumbel(own_seeds, known)
            allowed = self._allowed(refs, index)
            if refs.forced is not None:
                allowed &= (tiles.rows(forced, shape) < 0) | tiles.column_is(forced - index * block, shape)
            score = jnp.where(allowed, score, CLOSED)
            peak = score.max(axis=1)
            lowest = jnp.where(score == tiles.rows(peak, shape), known + of_thread, block).min(axis=1)
            return jnp.maximum(best, peak), jnp.where(peak > best, lowest + index * block, choice)

        return tiles.loop(self.heads.num_blocks, visit, (tiles.full_rows(FLOOR), spread(NONE, I32, (ROWS,))))[1]


def _any(refs: Refs, flags: Array) -> Array:
    """Every warp reads all the flags. Pallas's own reduction across warps shares its scratch between warpgroups."""
    tiles.store(refs.flags, flags)
    return tiles.load(refs.flags, PER_COL).max()
