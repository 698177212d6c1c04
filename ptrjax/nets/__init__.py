"""The networks, as Flax Linen modules that know no task: the pointer network and its parts, and the summarisers."""

from ptrjax.base import Features, Methods, Position
from ptrjax.nets.decoders import Decoder, GlimpseDecoder, GRUDecoder, TransformerDecoder
from ptrjax.nets.encoders import RoutingEncoder, TransformerEncoder
from ptrjax.nets.outlook import OutlookPolicy
from ptrjax.nets.pointer_net import Memory, PointerNet
from ptrjax.nets.pointers import (
    AdditivePointer,
    AttentionPointer,
    ClippedDotPointer,
    DotPointer,
    Pointer,
    TransformerPointer,
)
from ptrjax.nets.policy import Policy
from ptrjax.nets.scores import DenseScores, FusedScores
from ptrjax.nets.seq2seq.attendgru import AttendGRU
from ptrjax.nets.seq2seq.base import SummaryNet
from ptrjax.nets.seq2seq.gru import GRU
from ptrjax.nets.seq2seq.hybrid import HybridSummarizer
from ptrjax.nets.seq2seq.luong import LuongSummarizer
from ptrjax.nets.window import WindowPolicy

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
    "HybridSummarizer",
    "LuongSummarizer",
    "Memory",
    "Methods",
    "OutlookPolicy",
    "Pointer",
    "PointerNet",
    "Policy",
    "Position",
    "RoutingEncoder",
    "SummaryNet",
    "TransformerDecoder",
    "TransformerEncoder",
    "TransformerPointer",
    "WindowPolicy",
]
