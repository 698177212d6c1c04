"""The products of one GRU step, which the forward and backward kernels share.

The tiles are transposed: a warpgroup's 64 rows are hidden units and its 16 columns are sequences. So a batch of 200
spreads over 13 blocks, where 64 sequences a tile would leave the work to 4.

Up to 128 units, the weights stay in shared memory. At 256 it holds half of them. Each step uses that half first, then
fetches the other, which the next step uses first.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.tiles import ROWS, Refs, pad_to, span

COLUMNS = 16
SHAPE = (ROWS, COLUMNS)
_HELD = 128  # of a product's contracted units
_SWIZZLE = 2 * COLUMNS


@dataclasses.dataclass(frozen=True)
class Recurrence:
    batch: int
    real_width: int

    @property
    def width(self) -> int:
        return self.real_width + -self.real_width % (ROWS if self.real_width <= _HELD else _HELD)

    @property
    def num_groups(self) -> int:
        return self.width // ROWS

    @property
    def held(self) -> int:
        return min(self.width, _HELD)

    def arrange(self, x: Array) -> Array:
        """[T, B, K, H] -> [blocks, T, K, H, 16], so that a tile is contiguous."""
        padded = pad_to(x, {1: COLUMNS, 3: self.width})
        return padded.reshape(len(x), -1, COLUMNS, *padded.shape[2:]).transpose(1, 0, 3, 4, 2)

    def restore(self, x: Array) -> Array:
        """[blocks, T, H, 16] -> [T, B, H]."""
        return x.transpose(1, 0, 3, 2).reshape(x.shape[1], -1, self.width)[:, : self.batch, : self.real_width]

    def launch(
        self, name: str, body: Callable[..., None], weights: Array, inputs: dict[str, Array], steps: int, operands: int
    ) -> Array:
        """Runs `body(refs, block, group)`, which fills `refs.output`. `weights` are [3, units out, units in]."""
        pieces = pad_to(weights, {1: self.width, 2: self.width}).reshape(3, self.num_groups, ROWS, -1, self.held)
        num_blocks, num_halves = -(-self.batch // COLUMNS), self.width // self.held

        def kernel(refs: Refs, block: Array) -> None:
            group = lax.axis_index("group") if self.num_groups > 1 else 0
            self._fetch(refs, group, 0)
            body(refs, block, group)

        scratch = {
            "held": tiles.operand_buffer(3 * self.num_groups, ROWS, self.held, swizzle=_SWIZZLE),
            "operands": tiles.operand_buffer(operands * num_halves, self.held, COLUMNS, swizzle=_SWIZZLE),
            "fetched": plgpu.Barrier(num_arrivals=3, num_barriers=self.num_groups),
            "written": plgpu.Barrier(num_arrivals=self.num_groups),
            "read": plgpu.Barrier(num_arrivals=self.num_groups),
        }
        inputs = inputs | {"weights": pieces.transpose(3, 1, 0, 2, 4).reshape(-1, ROWS, self.held)}
        outputs = {"output": jax.ShapeDtypeStruct((num_blocks, steps, self.width, COLUMNS), jnp.float32)}
        return self.restore(
            tiles.launch(name, kernel, (num_blocks,), inputs, outputs, scratch, self.num_groups)["output"]
        )

    def _fetch(self, refs: Refs, group: Any, half: Any) -> None:
        first, ready = 3 * group, refs.fetched.at[group]
        source = half * 3 * self.num_groups + first
        instructions.fetch(ready, *((refs.weights.at[source + gate], refs.held.at[first + gate]) for gate in range(3)))
        plgpu.barrier_wait(ready)

    def products(self, refs: Refs, group: Any, count: Array, operands: Sequence[Array]) -> list[Array]:
        """For each gate, its weights times its operand, or the one that they share. `count` is of earlier calls.

        Each warpgroup gives its own units' tile of each operand, and gets its own units' tile of each product.
        """
        num_halves, per_half = self.width // self.held, self.held // ROWS
        for number, operand in enumerate(operands):
            buffer = refs.operands.at[number * num_halves + (group >> (per_half - 1))]
            buffer[span(group & (per_half - 1))] = operand.astype(tiles.BF16)
        plgpu.commit_smem()
        self._meet(refs.written)
        totals = [tiles.full_tile(SHAPE)] * 3
        for turn in range(num_halves):
            half = (count + turn) & (num_halves - 1)
            if turn:
                self._fetch(refs, group, half)
            for gate in range(3):
                operand = gate % len(operands) * num_halves + half
                totals[gate] = instructions.add_matmul(
                    totals[gate],
                    lambda gate=gate, operand=operand: [  # type: ignore[misc]
                        (refs.held.at[tiles.fresh_zero() + 3 * group + gate], refs.operands.at[operand])
                    ],
                )
        self._meet(refs.read)
        return totals

    def _meet(self, barrier: tiles.Ref) -> None:
        plgpu.barrier_arrive(barrier)
        plgpu.barrier_wait(barrier)
