"""Compiles for an H100 on a machine without one. Needs `jax[cuda13]`; import it before JAX."""

import functools
import os
import re
import tempfile
from typing import Any, NamedTuple

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["MOSAIC_GPU_DUMP_PTXAS"] = "1"

import jax
from jax.experimental import topologies

from ptrjax import kernels

_DESCRIPTION = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  device_memory_size: 84942979072  memory_bandwidth: 3352320000000  l2_cache_size: 52428800
}
"""


class Compiled(NamedTuple):
    program: Any
    most_registers: int  # of a thread, over the Pallas kernels
    spilled_bytes: dict[str, int]


@functools.cache
def device() -> jax.Device:
    jax.devices()  # loads the CUDA plugin
    return topologies.get_topology_desc("h100", "cuda", target_config=_DESCRIPTION, topology="1x1x1").devices[0]


def compile_for_h100(function: Any, *arguments: Any) -> Compiled:
    sharding = jax.sharding.SingleDeviceSharding(device())
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments)
    with kernels.offline("lower"):
        lowered = jax.jit(function).lower(*shapes)
    # The assembler reports from C++, straight to the file descriptor.
    with tempfile.TemporaryFile("w+") as log:
        stdout = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            program = lowered.compile()
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
        log.seek(0)
        report = log.read()
    spilled: dict[str, int] = {}
    for name, size in re.findall(r"properties for (\w+?)_mosaic\w*\s.*? (\d+) bytes spill stores", report):
        spilled[name] = max(int(size), spilled.get(name, 0))
    if not spilled:
        raise RuntimeError(f"The assembler reported on no kernel:\n{report}")
    return Compiled(program, max(map(int, re.findall(r"Used (\d+) registers", report))), spilled)
