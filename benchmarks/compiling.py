"""Compiles for a GPU on a machine without one. Needs `jax[cuda13]`; import it before JAX."""

import functools
import os
import re
import tempfile
from typing import Any, NamedTuple

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["MOSAIC_GPU_DUMP_PTXAS"] = "1"

import jax
from jax.experimental import topologies

from benchmarks.targets import Target, lowering_for

# What the target does not give is an H100's. That guides only XLA's estimates of cost.
_DESCRIPTION = """
platform_name: "CUDA"
device_description_str: "%(kind)s"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: %(major)d minor: %(minor)d feature_extension: %(features)s }
  core_count: %(cores)d  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: %(shared)d  shared_memory_per_core: %(shared_per_core)d
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  device_memory_size: 84942979072  memory_bandwidth: 3352320000000  l2_cache_size: 52428800
}
"""


class Compiled(NamedTuple):
    program: Any
    most_registers: int  # of a thread, over the Pallas kernels
    spilled_bytes: dict[str, int]


@functools.cache
def device(target: Target) -> jax.Device:
    jax.devices()  # loads the CUDA plugin
    major, minor = target.capability
    fields = {"kind": target.device_kind, "major": major, "minor": minor, "cores": target.num_cores}
    fields |= {"features": "ACCELERATED_FEATURES" if major >= 9 else "NONE"}
    fields |= {"shared": 1024 * target.shared_kb, "shared_per_core": 1024 * (target.shared_kb + 1)}
    return topologies.get_topology_desc("gpu", "cuda", target_config=_DESCRIPTION % fields, topology="1x1x1").devices[0]


def compile_for(target: Target, function: Any, *arguments: Any) -> Compiled:
    """A process can compile for only one target, since Mosaic's report keeps to the first."""
    sharding = jax.sharding.make_single_device_sharding(device(target))
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments)
    with lowering_for(target):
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
    if not spilled or f"for 'sm_{target.capability[0]}{target.capability[1]}" not in report:
        raise RuntimeError(f"The assembler reported on no kernel for {target.device_kind}:\n{report}")
    return Compiled(program, max(map(int, re.findall(r"Used (\d+) registers", report))), spilled)
