"""How many instances a device takes at once, and the sizes that instances are padded to."""

import jax
import numpy as np

from ptrjax.devices import hosts

# Sizes are padded to these, so that a new input rarely compiles. They lie just above the round numbers.
BUCKETS = (24, 56, 104, 208, 336, 512, 768, 1024, 1536, 2048, 3072, 4096)

# What XLA's path needs on a GPU with the default network. The kernels need less, but `auto` may not take them.
_SCORE_BYTES = 96  # for a step and an item
_STEP_BYTES = 4096
_ENCODER_ROLLOUTS = 8  # the encoder needs as much as this many rollouts
_DECODING_PAIR_BYTES = 256
_EMBEDDED_PAIR_BYTES = 384  # of `Features.pairs`, which any task may have. In training the encoder's share covers them.
_ASSUMED_BYTES = 6 * 10**9  # for an allocator that reports no limit


def bucket(num_items: int) -> int:
    return next(slots for slots in BUCKETS if slots >= num_items)


def decoding_chunk(num_rollouts: int, num_items: int) -> int:
    """How many instances a device decodes at once: what stays in a CPU's cache, or in a GPU's memory."""
    if jax.default_backend() == "cpu":
        # The encoder's work does not fall with the rollouts, and a short batch is padded to a whole chunk.
        return int(np.clip(2**15 // (max(num_rollouts, 16) * num_items), 1, 128))
    pairs = max(num_rollouts, num_items) * num_items
    instance_bytes = _DECODING_PAIR_BYTES * pairs + _EMBEDDED_PAIR_BYTES * num_items**2
    return int(np.clip(min(2**25 // pairs, _memory_for_a_chunk() // instance_bytes), 1, 1024))


def training_chunk(num_rollouts: int, num_items: int) -> int:
    """The same for training, where all steps are scored at once."""
    scores = num_rollouts * num_items**2
    if jax.default_backend() == "cpu":
        return max(1, min(2**20 // scores, 2**10 // num_items))
    instance_bytes = (num_rollouts + _ENCODER_ROLLOUTS) * num_items * (_SCORE_BYTES * num_items + _STEP_BYTES)
    return max(1, min(2**27 // scores, _memory_for_a_chunk() // instance_bytes))


def _memory_for_a_chunk() -> int:
    """Half of what JAX may allocate on the smallest device of any host, since all must cut a batch alike."""
    limits = [(device.memory_stats() or {}).get("bytes_limit") or _ASSUMED_BYTES for device in jax.local_devices()]
    return int(-hosts.max_over_hosts(-min(limits))) // 2
