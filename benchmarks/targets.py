"""The GPUs that the kernels are lowered and compiled for on a machine without one."""

import contextlib
from typing import NamedTuple
from unittest import mock

from ptrjax.kernels import gpus


class Target(NamedTuple):
    device_kind: str
    capability: tuple[int, int]
    shared_kb: int  # for a block
    num_cores: int


TARGETS = {
    "sm_80": Target("NVIDIA A100-SXM4-80GB", (8, 0), 163, 108),
    "sm_86": Target("NVIDIA GeForce RTX 3090", (8, 6), 99, 82),
    "sm_89": Target("NVIDIA L4", (8, 9), 99, 58),
    "sm_90": Target("NVIDIA H100 80GB HBM3", (9, 0), 227, 132),
    "sm_120": Target("NVIDIA GeForce RTX 5090", (12, 0), 99, 170),
}


@contextlib.contextmanager
def lowering_for(target):
    """Within it, a kernel that needs more shared memory than the target has fails to lower."""
    from jax.experimental.mosaic.gpu import core, utils

    with (
        gpus.offline_for("lower", target.capability),
        mock.patch.object(utils, "_infer_arch", lambda: target.capability),  # Mosaic asks the default device
        core.artificial_shared_memory_limit(1024 * target.shared_kb),
    ):
        yield
