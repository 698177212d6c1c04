"""An example's bf16 tables, as the matrix units read them: resident in shared memory, or streamed through it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from jax import Array
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.tiles import ROWS, Ref, Refs, Shape, span

GRAIN = 16  # tables are cut at multiples of this
SWIZZLE = 2 * GRAIN


def item_block(num_items: int) -> int:
    """Items go by in blocks of 128, or all at once if they are fewer: exponentials are spent on little padding."""
    return min(128, num_items + -num_items % GRAIN)


@dataclasses.dataclass(frozen=True)
class Tables:
    """Each name is a kernel input [B, rows, columns].

    A streamed table is read a piece at a time, and each piece replaces the one before it of the same shape.
    """

    pieces: Mapping[str, Shape]  # how much of each table is read at once
    resident: Mapping[str, Shape] = dataclasses.field(default_factory=dict)  # the whole shapes of some

    def _buffers(self) -> dict[str, Shape]:
        return {self._buffer_name(name): self.resident.get(name, piece) for name, piece in self.pieces.items()}

    def num_bytes(self) -> int:
        return sum(2 * rows * columns for rows, columns in self._buffers().values())

    def scratch(self) -> dict[str, Any]:
        scratch = {name: tiles.operand_buffer(1, *shape, swizzle=SWIZZLE) for name, shape in self._buffers().items()}
        if self.resident:
            scratch["tables_ready"] = plgpu.Barrier(num_arrivals=len(self.resident))
        if len(self.resident) < len(self.pieces):
            scratch["piece_ready"] = instructions.barrier()
        return scratch

    def _buffer_name(self, name: str) -> str:
        return f"{name}_table" if name in self.resident else "piece_{}_{}".format(*self.pieces[name])

    def fetch_resident(self, refs: Refs, example: Array) -> None:
        for name in self.resident:
            buffer = getattr(refs, self._buffer_name(name))
            plgpu.copy_gmem_to_smem(getattr(refs, name).at[example], buffer.at[0], refs.tables_ready)

    def await_resident(self, refs: Refs) -> None:
        if self.resident:
            plgpu.barrier_wait(refs.tables_ready)

    def piece(self, refs: Refs, example: Array, name: str, rows: Any, columns: Any) -> Ref:
        self._await_piece(refs, example, name, rows, columns)
        return self._view(refs, name, rows, columns)

    def _await_piece(self, refs: Refs, example: Array, name: str, rows: Any, columns: Any) -> None:
        if name not in self.resident:
            buffer = getattr(refs, self._buffer_name(name))
            instructions.fetch(refs.piece_ready, (getattr(refs, name).at[example, rows, columns], buffer.at[0]))
            instructions.wait(refs.piece_ready)

    def _view(self, refs: Refs, name: str, rows: Any, columns: Any) -> Ref:
        place = (rows, columns) if name in self.resident else ()
        return getattr(refs, self._buffer_name(name)).at[tiles.fresh_zero(), *place]

    def gather(
        self, refs: Refs, example: Array, name: str, index: Array, columns: Any, onto: Array | None = None
    ) -> Array:
        """Each row's own row of a table, exactly, or zeros for -1. Registers have no gather, so it is a product.

        It is added to `onto` in that tile's own registers.
        """
        block = self.pieces[name][0]

        def add_rows(number: Any, total: Array) -> Array:
            one_hot = instructions.one_hot(index - number * block, (ROWS, block))
            self._await_piece(refs, example, name, span(number, block), columns)
            return instructions.add_matmul(
                total, lambda: [(one_hot, self._view(refs, name, span(number, block), columns))]
            )

        start = tiles.full_tile((ROWS, columns.size)) if onto is None else onto
        return tiles.loop(getattr(refs, name).shape[1] // block, add_rows, start)
