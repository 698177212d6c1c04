"""The glimpse decoder and the clipped dot pointer as one operation, which a CPU has kernels for."""

from collections.abc import Sequence
from typing import Any

from jax import Array

from ptrjax.base import Position
from ptrjax.kernels import TargetOutput
from ptrjax.kernels.attention.api import numba_objection
from ptrjax.kernels.dispatch import Backend, Call, choose, run
from ptrjax.kernels.masks import num_words
from ptrjax.kernels.rollout.base import Network
from ptrjax.kernels.scoring.cpu import Options
from ptrjax.kernels.simd.launch import numba_backend
from ptrjax.nets.decoders import GlimpseDecoder, GlimpseTables
from ptrjax.nets.pointers import ClippedDotPointer
from ptrjax.nets.policy import Fusable

BACKENDS = (
    numba_backend("ptrjax.kernels.scoring.cpu:score", numba_objection),
    Backend("xla", "ptrjax.nets.fused:score_by_layers"),
)


def fused_call(operation: str, fusable: Fusable, steps: int) -> Call:
    (batch, items, width), dtype = fusable.tables.keys.shape, fusable.tables.keys.dtype
    sizes = {"batch": batch, "steps": steps, "items": items, "width": width, "heads": fusable.num_heads}
    return Call(operation, dtype.name, sizes)


def has_kernel(backends: Sequence[Backend], call: Call, fusable: Fusable) -> bool:
    """Whether a CPU kernel takes the place of the layers in this call."""
    if fusable.tables.pointer.dtype != fusable.tables.keys.dtype or call.sizes["width"] % fusable.num_heads:
        return False
    return choose(backends, fusable.implementation, call) is not backends[-1]


def fused_score(fusable: Fusable | None, position: Position, target: Array, temperature: float) -> TargetOutput | None:
    """Scores positions and targets [B, T] in one call; or gives None if the layers are to score them."""
    if not fusable or position.item_state is not None:
        return None
    if not has_kernel(BACKENDS, call := fused_call("path_scores", fusable, target.shape[1]), fusable):
        return None
    tables, (batch, items, _) = fusable.tables, fusable.tables.keys.shape
    words = num_words(items) if position.allowed.dtype == "uint32" else items
    states = position.state.shape[-1:] if tables.state is None else tables.state.shape[:1]
    shapes = [(batch, target.shape[1], *x) for x in ((), (), (words,), states, ())]
    usual = [x.shape for x in (*position[:4], target)] == shapes and position.allowed.dtype in ("bool", "uint32")
    if not usual or target.dtype.kind != "i" or not (isinstance(temperature, int | float) and temperature > 0):
        return None  # the layers broadcast these, or say what is wrong
    options = Options(fusable.num_heads, fusable.clip, temperature)
    return run(BACKENDS, fusable.implementation, call, (tables, position, target), options)


def score_by_layers(operands: tuple[Network, Position, Array], options: Options) -> TargetOutput:
    """The definition. Neither layer has a parameter that is not already in the tables."""
    network, position, target = operands
    decoder = GlimpseDecoder(num_heads=options.num_heads, implementation="xla", parent=None)
    states = decoder.apply({}, GlimpseTables(*network[:5]), None, position)
    pointer = ClippedDotPointer(implementation="xla", clip=options.clip, parent=None)
    scores: Any = pointer.apply({}, network[5:], states, position)
    return scores.target(target, options.temperature)
