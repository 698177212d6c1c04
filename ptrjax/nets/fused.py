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

BACKENDS = (
    numba_backend("ptrjax.kernels.scoring.cpu:score", numba_objection),
    Backend("xla", "ptrjax.nets.fused:score_by_layers"),
)


def fused_call(backends: Sequence[Backend], operation: str, net: Any, memory: Any, steps: int) -> Call | None:
    """The call of an operation on a `PointerNet`'s tables; or None if no kernel is to take the place of its layers."""
    decoder, pointer = net.decoder, net.pointer
    if type(decoder) is not GlimpseDecoder or type(pointer) is not ClippedDotPointer or pointer.implementation == "xla":
        return None
    keys, pointer_keys = memory.decoder.keys, memory.pointer[0]
    batch, items, width = keys.shape
    if (pointer_keys.shape, pointer_keys.dtype) != (keys.shape, keys.dtype) or width % decoder.num_heads:
        return None
    sizes = {"batch": batch, "steps": steps, "items": items, "width": width, "heads": decoder.num_heads}
    call = Call(operation, keys.dtype.name, sizes)
    return None if choose(backends, decoder.implementation, call) is backends[-1] else call


def fused_score(net: Any, memory: Any, position: Position, target: Array, temperature: float) -> TargetOutput | None:
    """For positions and targets [B, T]; or None if the layers are to score them."""
    if not (call := fused_call(BACKENDS, "path_scores", net, memory, target.shape[1])):
        return None
    network, (batch, items, _) = Network(*memory.decoder, *memory.pointer), memory.decoder.keys.shape
    words = num_words(items) if position.allowed.dtype == "uint32" else items
    states = position.state.shape[-1:] if network.state is None else network.state.shape[:1]
    shapes = [(batch, target.shape[1], *x) for x in ((), (), (words,), states, ())]
    usual = [x.shape for x in (*position, target)] == shapes and position.allowed.dtype in ("bool", "uint32")
    if not usual or target.dtype.kind != "i" or not (isinstance(temperature, int | float) and temperature > 0):
        return None  # the layers broadcast these, or say what is wrong
    options = Options(net.decoder.num_heads, net.pointer.clip, temperature)
    return run(BACKENDS, net.decoder.implementation, call, (network, position, target), options)


def score_by_layers(operands: tuple[Network, Position, Array], options: Options) -> TargetOutput:
    """The definition. Neither layer has a parameter that is not already in the tables."""
    network, position, target = operands
    decoder = GlimpseDecoder(num_heads=options.num_heads, implementation="xla", parent=None)
    states = decoder.apply({}, GlimpseTables(*network[:5]), None, position)
    pointer = ClippedDotPointer(implementation="xla", clip=options.clip, parent=None)
    scores: Any = pointer.apply({}, network[5:], states, position)
    return scores.target(target, options.temperature)
