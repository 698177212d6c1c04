"""Spreading instances over devices, in chunks that fit."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ptrjax.base import Instance, Params
from ptrjax.devices.compiling import jit_program

AXIS = "batch"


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


def sharded_map(
    function: Callable[[Params, Instance], Any], chunk_size: int, most_devices: int | None = None
) -> Callable[[Params, Instance], Any]:
    """`function`, whose results have a row per instance, for any number of instances, compiled once."""
    mesh = device_mesh(most_devices or jax.device_count())
    per_call, split = mesh.size * chunk_size, PartitionSpec(AXIS)
    sharded = jit_program(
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
