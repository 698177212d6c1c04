"""Fused operations on arrays. Each has a jax.numpy definition that runs everywhere, and a Pallas kernel."""

from ptrjax.kernels.dispatch import Implementation, offline, pallas_obstacle
from ptrjax.kernels.glimpse.api import GlimpseTables, glimpse_attention
from ptrjax.kernels.masks import pack_mask, unpack_mask
from ptrjax.kernels.pointer.api import pointer_log_softmax, pointer_scores, pointer_target_log_prob
from ptrjax.kernels.softmax import TargetOutput

__all__ = [
    "GlimpseTables",
    "Implementation",
    "TargetOutput",
    "glimpse_attention",
    "offline",
    "pack_mask",
    "pallas_obstacle",
    "pointer_log_softmax",
    "pointer_scores",
    "pointer_target_log_prob",
    "unpack_mask",
]
