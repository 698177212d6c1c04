"""Running as several processes, joined by `jax.distributed`. Each runs the same program, and the first one writes."""

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_leader() -> bool:
    return jax.process_index() == 0


def max_over_hosts(value: float) -> float:
    """The greatest of the processes' values. A decision that rests on a clock or a signal must use this."""
    return value if jax.process_count() == 1 else float(multihost_utils.process_allgather(np.float32(value)).max())


def wait_for_all() -> None:
    max_over_hosts(0)
