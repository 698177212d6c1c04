"""Tile code that all Mosaic GPU kernels share. A tile is 64 rows in one warpgroup's registers."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.devices.machine import num_cores
from ptrjax.kernels.gpus import interpreting
from ptrjax.kernels.masks import WORD, num_words, pack_mask

Ref = Any
Refs = SimpleNamespace
Shape = tuple[int, int]

F32, BF16, I32 = jnp.float32, jnp.bfloat16, jnp.int32
ROWS = 64
SQUARE = (ROWS, ROWS)
TILE = plgpu.Layout.WGMMA
PER_ROW, PER_COL = TILE.reduce(1), TILE.reduce(0)
# Both are finite, so that 0 * CLOSED is 0. A running maximum starts at FLOOR, so that exp(CLOSED - maximum) is
# 0 even in a row with nothing allowed.
CLOSED, FLOOR = -1e30, -1e29
NUM_CORES = 132


def launch(
    name: str,
    body: Callable[..., None],
    grid: Sequence[int],
    inputs: Mapping[str, Array | None],
    outputs: Mapping[str, jax.ShapeDtypeStruct],
    scratch: Mapping[str, Any],
    num_groups: int = 1,
) -> dict[str, Array]:
    """Runs `body(refs, *block_index)` over the grid. `refs` has an attribute for each input, output and scratch."""
    absent = dict.fromkeys([*inputs, *scratch])
    given, scratch = ({key: x for key, x in group.items() if x is not None} for group in (inputs, scratch))

    def kernel(*refs: Ref) -> None:
        named = absent | dict(zip([*given, *outputs, *scratch], refs, strict=True))
        # One flat axis, because CUDA limits the other two to 65,535.
        rest, index = lax.axis_index("block"), []
        for size in reversed(grid):
            index.append(lax.rem(rest, size))
            rest = lax.div(rest, size)
        body(Refs(**named), *reversed(index))

    results = plgpu.kernel(
        kernel,
        out_type=tuple(outputs.values()),
        scratch_types=tuple(scratch.values()),
        grid=(math.prod(grid),),
        grid_names=("block",),
        num_threads=num_groups if num_groups > 1 else None,
        thread_name="group" if num_groups > 1 else None,
        kernel_name=name,
        compiler_params=plgpu.CompilerParams(approx_math=True),
        interpret=_interpreter(name, num_groups) if interpreting() else None,
    )(*given.values())
    return dict(zip(outputs, results, strict=True))


def _interpreter(name: str, num_groups: int) -> Any:
    # The launch holds one of XLA's threads, and so does each warpgroup while it waits for the others at a barrier.
    size = os.environ.get("PJRT_NPROC") or os.environ.get("NPROC") or num_cores()
    threads = max(int(size), jax.local_device_count("cpu"))
    if num_groups > 1 and threads <= num_groups:
        raise ValueError(
            f"Interpreting {name} could hang, because it needs {num_groups + 1} threads and XLA has {threads}. "
            f"Set PJRT_NPROC={num_groups + 1} in the environment before JAX starts."
        )
    return getattr(plgpu, "InterpretGPUParams")(detect_races=True)  # noqa: B009 (older JAX lacks the name)


def num_splits(num_blocks: int, loop_length: int) -> int:
    """Into how many blocks to cut each block's loop so that the GPU is full. No piece is empty or very short."""
    wanted = max(1, min(4 * NUM_CORES // num_blocks, loop_length // 4))
    return pl.cdiv(loop_length, pl.cdiv(loop_length, wanted))


def square_block(num_items: int) -> int:
    """How many items a kernel that works in squares takes at a time."""
    return ROWS if num_items <= ROWS else 2 * ROWS


def loop(length: int, body: Callable[[Any, Any], Any], carry: Any) -> Any:
    """`fori_loop` from 0, with a static index if there is only one."""
    return body(0, carry) if length == 1 else lax.fori_loop(0, length, body, carry)


def split_loop(length: int, splits: int, split: Array, body: Callable[[Any, Any], Any], carry: Any) -> Any:
    """One piece of `loop(length, body, carry)`."""
    if splits == 1:
        return loop(length, body, carry)
    piece = pl.cdiv(length, splits)
    return lax.fori_loop(split * piece, jnp.minimum((split + 1) * piece, length), body, carry)


def span(index: Array | int, size: int = ROWS) -> Any:
    """The index-th piece of an axis."""
    return pl.ds(index * size if isinstance(index, int) else pl.multiple_of(index * size, size), size)


def fresh_zero() -> Array:
    """A zero that the compiler cannot see through.

    Addresses made from it are worked out where they are used. Hoisted out of a loop, they spill the registers.
    """
    return lax.optimization_barrier(lax.axis_index("block") * 0)


def pad_to(x: Array, multiples: Mapping[int, int], value: float = 0) -> Array:
    """Pads the end of each given axis to a multiple."""
    widths = [(0, 0)] * x.ndim
    for axis, multiple in multiples.items():
        widths[axis] = (0, -x.shape[axis] % multiple)
    return jnp.pad(x, widths, constant_values=value)


def bf16_parts(x: Array) -> list[Array]:
    """A bf16 array as it is; a float32 one as a high and a low part, whose sum keeps 16 bits of mantissa."""
    if x.dtype == BF16:
        return [x]
    high = lax.reduce_precision(x, exponent_bits=8, mantissa_bits=7)  # XLA would drop a pair of casts
    return [high.astype(BF16), (x - high).astype(BF16)]


def rows(x: Array, shape: Shape) -> Array:
    """Spreads one value per row over a tile."""
    return lax.broadcast_in_dim(x, shape, [0])


def cols(x: Array, shape: Shape) -> Array:
    """Spreads one value per column over a tile."""
    return lax.broadcast_in_dim(x, shape, [1])


def column_parts(shape: Shape) -> tuple[Array, Array]:
    """The column index as a sum: its low three bits, of which a thread holds just two values, and a constant.

    The compiler cannot split an iota this way, and would keep a whole tile of indices in registers.
    """
    strip, starts = (ROWS, 8), range(0, shape[1], 8)
    low = plgpu.broadcasted_iota(I32, strip, 1, layout=TILE) + fresh_zero()
    constants = [plgpu.layout_cast(jnp.full(strip, start, I32), TILE) for start in starts]
    return lax.concatenate([low] * len(starts), 1), lax.concatenate(constants, 1)


def column_is(index: Array, shape: Shape) -> Array:
    """One-hot rows, for an index per row."""
    of_thread, known = column_parts(shape)
    return known == rows(index, shape) - of_thread


def full_tile(shape: Shape, value: float = 0.0) -> Array:
    return plgpu.layout_cast(jnp.full(shape, value, F32), TILE)


def full_rows(value: float = 0.0) -> Array:
    return plgpu.layout_cast(jnp.full(ROWS, value, F32), PER_ROW)


def load(ref: Ref, layout: Any = TILE) -> Array:
    return plgpu.load(ref, layout=layout, optimized=False)


def store(ref: Ref, value: Array) -> None:
    """Writes also where the access is not ideal: less than a memory sector a row, or with bank conflicts."""
    getattr(plgpu, "store", _assign)(ref, value.astype(ref.dtype), optimized=False)


def _assign(ref: Ref, value: Array, optimized: bool) -> None:
    ref[...] = value  # before JAX 0.12, assignment makes no demand on the access pattern


def operand_buffer(*shape: int, swizzle: int = 128) -> Any:
    """bf16 shared memory laid out for the matrix units."""
    transforms = (plgpu.TilingTransform((8, swizzle // 2)), plgpu.SwizzleTransform(swizzle))
    return plgpu.SMEM(shape, BF16, transforms=transforms)


def mask_words(mask: Array, num_items: int, item_multiple: int) -> Array:
    """A mask [B, T, N], packed or not, as the int32 [B, words, T] that `unpack_tile` reads, padded with zeros."""
    words = pad_to(pack_mask(mask) & pack_mask(jnp.ones(num_items, bool)), {1: ROWS, 2: item_multiple // WORD})
    return lax.bitcast_convert_type(words, I32).swapaxes(1, 2)


def unpack_tile(words: Ref, steps: Any, first_item: Array | int, shape: Shape) -> Array:
    """One tile of a packed mask [words, T]. `first_item` is a multiple of 32."""
    first_word = first_item >> 5
    return unpack_words([load(words.at[first_word + i, steps], PER_ROW) for i in range(num_words(shape[1]))], shape)


def unpack_words(words: Sequence[Array], shape: Shape) -> Array:
    of_thread, known = column_parts(shape)
    word = rows(words[0], shape)
    for i in range(1, len(words)):
        word = jnp.where(known >= i * WORD, rows(words[i], shape), word)
    return (lax.shift_right_logical(word, of_thread) & (1 << (known & (WORD - 1)))) != 0


def pack_tile(mask: Array) -> list[Array]:
    """The inverse of `unpack_words`."""
    of_thread, known = column_parts((ROWS, mask.shape[1]))
    bits = jnp.where(mask, (1 << (known & (WORD - 1))) << of_thread, 0)
    return [jnp.where(known >> 5 == i, bits, 0).sum(axis=1) for i in range(num_words(mask.shape[1]))]


def softmax_step(peak: Array, logits: Array) -> tuple[Array, Array, Array]:
    """One tile of a running softmax: the new row maxima, the factor for earlier sums, and logits less the maxima."""
    new_peak = jnp.maximum(peak, logits.max(axis=1))
    return new_peak, jnp.exp(peak - new_peak), logits - rows(new_peak, (ROWS, logits.shape[1]))
