"""Calls a CPU kernel from JAX.

A kernel is `function(record, task, scratch)`. The record is a named tuple: in JAX it holds arrays, `Result`s and
numbers, and in the kernel a pointer stands for each array. Tasks must write to separate memory. How work is cut into
tasks may depend on shapes alone, so that results do not depend on the number of threads.
"""

import functools
import math
import os
import typing
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from ptrjax.devices.machine import num_cores
from ptrjax.kernels import dispatch
from ptrjax.kernels.derivatives import varying_alike
from ptrjax.kernels.dispatch import Backend, Call
from ptrjax.kernels.simd import frame

Floats = Annotated[Any, "float32"]
Ints = Annotated[Any, "int32"]
Mask = Annotated[Any, "mask"]  # boolean or packed

_WORK_PER_THREAD = 2**21  # multiply-adds; less does not pay for waking a thread
_WORK_PER_TASK = 2**22
_TASKS = 16  # enough to balance most CPUs' cores


class Result(NamedTuple):
    """An array that the kernel must fill."""

    shape: tuple[int, ...]


def numba_backend(function: str, objection: Callable[[Call], str | None] = lambda call: None) -> Backend:
    """A kernel for CPUs. `objection` says why it does not take a call's shapes."""

    def obstacle(call: Call) -> str | None:
        if jax.default_backend() != "cpu" or dispatch.is_offline():
            return "they run on a CPU only"
        if os.name != "posix" or os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
            return "they need Linux or macOS, and NUMBA_DISABLE_JIT unset"
        if call.dtype != "float32":
            return f"they take float32, not {call.dtype}"
        if not all(0 < size < 2**31 for size in call.sizes.values()):
            return "they take no empty array, and no axis of 2**31 or more"
        return frame.obstacle() or objection(call)

    def was_tried() -> bool:
        from ptrjax.kernels.simd import machine

        return machine.was_tried()

    return Backend("numba", function, obstacle, by_default=was_tried)


def num_splits(groups: int, work: int, most: int) -> int:
    """Into how many parts, up to `most`, to cut each of `groups` tasks that hold `work` multiply-adds in all."""
    wanted = min(_TASKS, work // _WORK_PER_TASK) // groups
    return 1 << max(1, min(wanted, most)).bit_length() - 1


def added_up(copies: Any, axis: int) -> Any:
    """The sum of the few copies that tasks made. On 2 MB, XLA's own reduction takes 3 ms."""
    return functools.reduce(jax.lax.add, jnp.unstack(copies, axis=axis))


def launch[RecordT: tuple[Any, ...]](
    kernel: str, record: RecordT, *, tasks: int, work: int, scratch: int = 0
) -> RecordT:
    """Runs "module:function" once for each task, and gives the record with an array in place of each `Result`.

    `work` is about the number of multiply-adds in all, and `scratch` the floats that a task may use.
    """
    hints = _hints(type(record))
    fields = dict(zip(hints, record, strict=True))
    inputs, results = {}, {}
    for name, x in fields.items():
        if x is not None and hints[name] not in (int, float):
            dtype = hints[name].__metadata__[0]
            if isinstance(x, Result):
                results[name] = jax.ShapeDtypeStruct(x.shape, dtype)
            else:
                inputs[name] = x if dtype == "mask" else jnp.asarray(x, dtype)
    places = {name: place for place, name in enumerate([*inputs, *results], 1)}
    threads, scratch = _threads(tasks, work), 16 * max(1, -(-scratch // 16))
    header: list[Any] = [tasks, threads, scratch]
    for name, x in fields.items():
        header.append(
            np.float32(x).view(np.int32) if hints[name] is float else x if hints[name] is int else places.get(name, 0)
        )
    operands = varying_alike([np.array(header, np.int32), *inputs.values()])
    shapes = [*results.values(), jax.ShapeDtypeStruct((threads, scratch), jnp.float32)]
    found = varying_alike([*call_handler(kernel, operands, shapes)[:-1], operands[0]])
    return record._replace(**dict(zip(results, found, strict=False)))  # type: ignore[attr-defined]


def call_handler(kernel: str, operands: list[Any], shapes: list[Any]) -> Any:
    header = _needs.bind(operands[0], kernel=kernel)
    return jax.ffi.ffi_call(_target(kernel), shapes, vmap_method="sequential")(header, *operands[1:])


@functools.cache
def _hints(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record, include_extras=True)


def _threads(tasks: int, work: int) -> int:
    """Under `shard_map`, the devices share the cores."""
    mesh = jax.sharding.get_abstract_mesh()
    devices = math.prod(mesh.shape[axis] for axis in mesh.manual_axes) // jax.process_count()
    return max(1, min(num_cores() // max(1, devices), tasks, work // _WORK_PER_THREAD))


def _target(kernel: str) -> str:
    return kernel.replace(".kernels", "").replace(".numba:", "_").replace(".", "_")


@functools.cache
def _register(kernel: str) -> None:
    from ptrjax.kernels.simd import background

    background.register(_target(kernel), kernel)


def _with_kernel(header: Any, *, kernel: str) -> Any:
    _register(kernel)
    return header


# The identity. It compiles a kernel only as a call is lowered, since many are traced and then found to be unused.
_needs = Primitive("needs_kernel")
_needs.def_impl(_with_kernel)
_needs.def_abstract_eval(lambda header, kernel: header)
mlir.register_lowering(_needs, lambda _, header, kernel: [_with_kernel(header, kernel=kernel)])
