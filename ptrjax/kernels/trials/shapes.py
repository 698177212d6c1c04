"""Builds the test case for a call: the same variant of the kernel, at a size that keeps the GPU busy in under 1 GB."""

import dataclasses
from typing import Any

import jax

from ptrjax.kernels.dispatch import Call
from ptrjax.kernels.selftest import BiasedGlimpseCase, Case, GatherCase, GlimpseCase, GRUCase, PointerCase
from ptrjax.kernels.trials.base import Trial

TILE_ROWS = 64  # the steps or rollouts that one block takes
_GRU_ROWS = 16  # the sequences that one block takes
_GRU_STEPS = 8  # tried in place of any sequence length
_BOUNDS = (8, 32, 64, 128, 256)  # sizes between two of these share one trial

# Trials stop at these sizes, as larger ones only repeat the kernel's loops. Each leaves a partial last tile.
MOST_ITEMS = 260
_MOST_SHARED_ITEMS = 2000
_MOST_STEPS = 1000

# A batch grows until XLA's scores or an operand reach these sizes, so that a call outlasts its launch.
_SCORES = 2**24
_OPERAND = 2**22


def num_multiprocessors() -> int:
    return getattr(jax.local_devices()[0], "core_count", 132)


def size_class(size: int) -> str:
    return next((f"up to {bound}" for bound in _BOUNDS if size <= bound), f"over {_BOUNDS[-1]}")


def trial_for(call: Call, arguments: Any) -> Trial:
    """Returns the trial for a call. `arguments` are its operands, of which only shapes are read, and its options."""
    operands, options = arguments
    sizes, case = call.sizes, _case_like(call, operands, options)
    variant = {k: x for k, x in dataclasses.asdict(case).items() if k not in ("batch", "steps", "items", "dtype")}
    words = [call.dtype, *(f"{size_class(sizes[name])} {name}" for name in ("steps", "items") if "items" in sizes)]
    words += [f"{name}={x}" for name, x in variant.items()]
    return Trial(f"{call.operation} ({', '.join(words)})", case)


def _case_like(call: Call, operands: Any, options: Any) -> Case:
    sizes, dtype = call.sizes, call.dtype
    steps, width = min(sizes["steps"], _MOST_STEPS), sizes["width"]
    if call.operation == "gru":
        return GRUCase(_GRU_ROWS * num_multiprocessors(), _GRU_STEPS, width, dtype=dtype)
    items = min(sizes["items"], MOST_ITEMS)
    if call.operation == "take_rows":
        return GatherCase(max(_batch(steps, items, width), num_multiprocessors()), steps, items, width, dtype=dtype)
    if call.operation == "masked_attention":
        shape = _batch(steps, items, width, sizes["heads"]), steps, items, width, sizes["heads"]
        kind = GlimpseCase if operands.bias is None else BiasedGlimpseCase
        return kind(*shape, distances=operands.distances is not None, gathered=False, dtype=dtype)
    return _pointer_like(call, operands, options, steps, items)


def _pointer_like(call: Call, operands: Any, options: Any, steps: int, items: int) -> PointerCase:
    queries, keys, score_vector, bias, bias_rows, mask, target = operands
    width, bias_kind = queries.shape[2], "none"
    if bias is not None:
        by_shape = "step" if bias.shape[1] > 1 else "example" if len(bias) > 1 else "item"
        bias_kind = by_shape if bias_rows is None else "table"
    batch = _batch(steps, items, width)
    if shared_keys := len(keys) < len(queries):  # the examples' steps share tiles, and the keys take no room
        items = min(call.sizes["items"], _MOST_SHARED_ITEMS) if bias_kind != "table" else items
        batch = -(-TILE_ROWS * num_multiprocessors() // steps) if bias_kind != "table" else batch
    output = {"scores": "scores", "log_softmax": "all"}.get(options.mode) or ("set" if target.ndim == 3 else "index")
    return PointerCase(
        "dot" if score_vector is None else "additive",
        output,  # type: ignore[arg-type]
        *(batch, steps, items, width),
        shared_keys=shared_keys,
        bias=bias_kind,  # type: ignore[arg-type]
        mask="none" if mask is None else "packed",
        clip=None if options.clip is None else 10.0,
        dtype=call.dtype,
    )


def _batch(steps: int, items: int, width: int, heads: int = 1) -> int:
    """Returns the largest batch within `_SCORES` and `_OPERAND`, but at least one block for each multiprocessor."""
    affordable = min(_SCORES // (steps * items * heads), _OPERAND // (max(steps, items) * width))
    return max(-(-num_multiprocessors() // -(-steps // TILE_ROWS)), affordable)
