"""Flax Linen modules. They know no task."""

from ptrjax.base import Features, Methods, Position
from ptrjax.nets.attendgru import AttendGRU
from ptrjax.nets.decoders import Decoder, GlimpseDecoder, GRUDecoder, TransformerDecoder
from ptrjax.nets.encoders import RoutingEncoder, TransformerEncoder
from ptrjax.nets.luong import LuongSummarizer
from ptrjax.nets.pointer_net import Memory, PointerNet
from ptrjax.nets.pointers import (
    AdditivePointer,
    AttentionPointer,
    ClippedDotPointer,
    DotPointer,
    Pointer,
    TransformerPointer,
)
from ptrjax.nets.recurrent import GRU
from ptrjax.nets.scores import DenseScores, FusedScores
from ptrjax.nets.summary_net import SummaryNet

__all__ = [
    "GRU",
    "AdditivePointer",
    "AttendGRU",
    "AttentionPointer",
    "ClippedDotPointer",
    "Decoder",
    "DenseScores",
    "DotPointer",
    "Features",
    "FusedScores",
    "GRUDecoder",
    "GlimpseDecoder",
    "LuongSummarizer",
    "Memory",
    "Methods",
    "Pointer",
    "PointerNet",
    "Position",
    "RoutingEncoder",
    "SummaryNet",
    "TransformerDecoder",
    "TransformerEncoder",
    "TransformerPointer",
]
