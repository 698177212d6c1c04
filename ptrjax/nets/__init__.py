"""Flax Linen modules. They know no task."""

from ptrjax.base import Features, Position
from ptrjax.nets.decoders import Decoder, GlimpseDecoder, GRUDecoder, TransformerDecoder
from ptrjax.nets.encoders import RoutingEncoder, TransformerEncoder
from ptrjax.nets.pointer_net import Memory, PointerNet
from ptrjax.nets.pointers import (
    AdditivePointer,
    AttentionPointer,
    ClippedDotPointer,
    DotPointer,
    Pointer,
    TransformerPointer,
)
from ptrjax.nets.scores import DenseScores, FusedScores

__all__ = [
    "AdditivePointer",
    "AttentionPointer",
    "ClippedDotPointer",
    "Decoder",
    "DenseScores",
    "DotPointer",
    "Features",
    "FusedScores",
    "GRUDecoder",
    "GlimpseDecoder",
    "Memory",
    "Pointer",
    "PointerNet",
    "Position",
    "RoutingEncoder",
    "TransformerDecoder",
    "TransformerEncoder",
    "TransformerPointer",
]
