"""Fused operations on arrays.

Each has a definition in `jax.numpy`, which runs everywhere, and most have faster kernels for CPUs and GPUs. The
`implementation` argument chooses among them.
"""

from ptrjax.kernels.attention.api import masked_attention
from ptrjax.kernels.dispatch import Implementation
from ptrjax.kernels.gather.api import take_rows
from ptrjax.kernels.gpus import offline, pallas_obstacle
from ptrjax.kernels.masks import pack_mask, unpack_mask
from ptrjax.kernels.pointer.api import pointer_log_softmax, pointer_scores, pointer_target_log_prob
from ptrjax.kernels.recurrent.api import gru
from ptrjax.kernels.recurrent.reference import gru_cell
from ptrjax.kernels.softmax import TargetOutput

__all__ = [
    "Implementation",
    "TargetOutput",
    "gru",
    "gru_cell",
    "masked_attention",
    "offline",
    "pack_mask",
    "pallas_obstacle",
    "pointer_log_softmax",
    "pointer_scores",
    "pointer_target_log_prob",
    "take_rows",
    "unpack_mask",
]
