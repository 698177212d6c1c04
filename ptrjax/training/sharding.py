"""Spreading instances over devices, in chunks that fit."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ptrjax.base import Instance, Params, num_cores
from ptrjax.training import hosts

AXIS = "batch"
_MOST_CPU_DEVICES = 16

# What XLA's path needs on a GPU with the default network. The kernels need less, but `auto` may not take them.
_SCORE_BYTES = 96  # for a step and an item
_STEP_BYTES = 4096
_ENCODER_ROLLOUTS = 8  # the encoder needs as much as this many rollouts
_DECODING_PAIR_BYTES = 256
_ASSUMED_BYTES = 6 * 10**9  # for an allocator that reports no limit


def use_all_cores() -> None:
    """Makes each CPU core a JAX device, which is faster for these small operations than one threaded device.

    It has no effect once JAX has computed anything, or if the number of devices is set. The commands, `train`, `load`
    and `solve` call it themselves.
    """
    is_set = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and not is_set:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(num_cores(), _MOST_CPU_DEVICES))


def largest_divisor(number: int, at_most: int) -> int:
    return max(n for n in range(1, min(number, at_most) + 1) if number % n == 0)


def device_mesh(batch_size: int) -> Mesh:
    """As many devices as share the batch evenly, and equally many of each process: at least one."""
    processes = range(jax.process_count())
    count = largest_divisor(max(1, batch_size // len(processes)), jax.device_count() // len(processes))
    return Mesh(np.array([device for index in processes for device in jax.local_devices(index)[:count]]), (AXIS,))


def replicate(tree: Any, mesh: Mesh) -> Any:
    return _place(tree, NamedSharding(mesh, PartitionSpec()))


def _place(tree: Any, sharding: NamedSharding) -> Any:
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)
    # Every process holds the same values, so none need be sent.
    return jax.tree.map(lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__), jax.device_get(tree))


def mean_over_devices(tree: Any) -> Any:
    """Under `shard_map`. CPU devices wait for each other once for each array, so they get a single one."""
    if jax.default_backend() != "cpu" or lax.axis_size(AXIS) == 1:
        return lax.pmean(tree, AXIS)
    flat, restore = ravel_pytree(tree)
    return restore(lax.pmean(flat, AXIS))


def decoding_chunk(num_rollouts: int, num_items: int) -> int:
    """How many instances a device decodes at once: what stays in a CPU's cache, or in a GPU's memory."""
    if jax.default_backend() == "cpu":
        return int(np.clip(2**15 // (num_rollouts * num_items), 1, 128))
    pairs = max(num_rollouts, num_items) * num_items
    return int(np.clip(min(2**25, _memory_for_a_chunk() // _DECODING_PAIR_BYTES) // pairs, 1, 1024))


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
    return int(-hosts.agreed(-min(limits))) // 2


def over_instances(
    function: Callable[[Params, Instance], Any], chunk_size: int, most_devices: int | None = None
) -> Callable[[Params, Instance], Any]:
    """`function`, whose results have a row per instance, for any number of instances, compiled once."""
    mesh = device_mesh(most_devices or jax.device_count())
    per_call, split = mesh.size * chunk_size, PartitionSpec(AXIS)
    sharded = jax.jit(
        jax.shard_map(function, mesh=mesh, in_specs=(PartitionSpec(), split), out_specs=split, check_vma=False),
        out_shardings=NamedSharding(mesh, split if jax.process_count() == 1 else PartitionSpec()),
    )

    def apply(params: Params, instances: Instance) -> Any:
        params, instances = replicate(params, mesh), jax.device_get(instances)
        count = len(jax.tree.leaves(instances)[0])

        def call(start: int) -> Any:
            rows = np.minimum(np.arange(start, start + per_call), count - 1)
            return sharded(params, _place(jax.tree.map(lambda x: x[rows], instances), NamedSharding(mesh, split)))

        results = jax.device_get([call(start) for start in range(0, count, per_call)])
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

    return apply
