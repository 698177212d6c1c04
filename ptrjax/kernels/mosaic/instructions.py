"""Matrix products and copies into shared memory: all that differs between generations of GPU.

Hopper has `wgmma`, which reads shared memory. The others have `mma`, which reads registers and gives the same layout.
From Hopper on a copy arrives at a barrier. Before it there is no barrier, and a copy must stay in bounds.
The interpreter knows only Hopper's instructions, so there plain loads, stores and products stand in for the rest.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.gpus import HOPPER, capability, interpreting
from ptrjax.kernels.mosaic import tiles
from ptrjax.kernels.mosaic.tiles import BF16, F32, I32, Ref, Shape

Pairs = Sequence[tuple[Any, Ref]]  # each right side is in shared memory; each left side there or from `one_hot`

_DEPTH = 16  # of one `mma`, along the axis that it sums over


def has_wgmma() -> bool:
    return capability() == HOPPER


def _has_barriers() -> bool:
    return capability() >= HOPPER


def buffer(*shape: int) -> Any:
    """Shared memory for a product's operand, with rows of a multiple of 64. `mma` needs to cut them finer."""
    return tiles.operand_buffer(*shape, swizzle=128 if has_wgmma() else 2 * _DEPTH)


def barrier(num_copies: int = 1) -> Any:
    """The scratch that `fetch` and `wait` take."""
    return plgpu.Barrier(num_arrivals=num_copies) if _has_barriers() else None


def commit() -> None:
    """Goes between an access to shared memory and a product or copy that depends on it."""
    if _has_barriers():  # before Hopper the fence does not exist, and Mosaic's own synchronisation is enough
        plgpu.commit_smem()


def fetch(barrier: Ref, *copies: tuple[Ref, Ref]) -> None:
    """Starts copies from global to shared memory."""
    commit()  # earlier reads of the targets come first
    for source, target in copies:
        if _has_barriers():
            plgpu.copy_gmem_to_smem(source, target, barrier)
        elif interpreting():
            target[...] = source[...]
        else:
            plgpu.copy_gmem_to_smem(source, target, oob_mode=plgpu.OOBFillMode.PROMISE_IN_BOUNDS)


def wait(barrier: Ref) -> None:
    """Waits for the copies that `fetch` started with this barrier; before Hopper, for all copies."""
    if _has_barriers():
        plgpu.barrier_wait(barrier)
    elif not interpreting():
        plgpu.wait_gmem_to_smem(0)


def load_index(ref: Ref) -> Array:
    """Loads an index per row, for `one_hot`."""
    return tiles.load(ref, tiles.PER_ROW if has_wgmma() else _left().reduce(1))


def one_hot(index: Array, shape: Shape) -> Any:
    """One-hot rows, for an index per row, as the left side of a product."""
    return _bits(tiles.column_is(index, shape)) if has_wgmma() else _OneHot(index, shape)


def matmul(pairs: Pairs) -> Array:
    """The sum of a @ b over pairs."""
    shape = (pairs[0][0].shape[0], pairs[0][1].shape[1])
    if not has_wgmma():
        return _add_mma(tiles.full_tile(shape), pairs)

    def accumulate(total: Ref) -> Array:
        for a, b in pairs:
            plgpu.wgmma(total, a, b)
        return total[...]

    return pl.run_scoped(accumulate, plgpu.ACC(shape, F32))


def add_matmul(start: Array, pairs: Callable[[], Pairs]) -> Array:
    """`start + matmul(pairs())` in `start`'s own registers. Views made outside `pairs` would not lower."""
    if not has_wgmma():
        return _add_mma(start, pairs())

    def accumulate(total: Ref) -> None:
        for a, b in pairs():
            plgpu.wgmma(total, a, b)

    return pl.run_state(accumulate)(plgpu.ACC.init(start))


def _left() -> Any:
    return plgpu.Layout.MMA_LHS(BF16)


def _bits(flags: Array) -> Array:
    return jnp.where(flags, 1.0, 0.0).astype(BF16)


class _OneHot(NamedTuple):
    """Made a strip at a time, since `mma` cannot take a tile's layout on its left side."""

    hot: Array
    shape: Shape


def _left_strip(a: Any, columns: Any) -> Array:
    if not isinstance(a, _OneHot):
        return plgpu.load(a.at[:, columns], layout=_left())
    shape = (a.shape[0], _DEPTH)
    return _bits(plgpu.broadcasted_iota(I32, shape, 1, layout=_left()) == tiles.rows(a.hot - columns.start, shape))


def _add_mma(start: Array, pairs: Pairs) -> Array:
    def add_strip(number: Any, total: Array) -> Array:
        strip = tiles.span(number, _DEPTH)
        for a, b in pairs:
            left, right = _left_strip(a, strip), plgpu.load(b.at[strip], layout=plgpu.Layout.MMA_RHS(BF16))
            if interpreting():
                total += jnp.matmul(left, right, preferred_element_type=F32)
            else:
                total = plgpu.mma(total, left, right)
        return total

    return tiles.loop(pairs[0][1].shape[0] // _DEPTH, add_strip, start)  # unrolled, the strips spill
