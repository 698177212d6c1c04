"""The function that XLA calls. It shares a kernel's tasks between the calling thread and XLA's thread pool.

The first argument of every call is a header of int32: the numbers of tasks and of threads, the scratch floats of each
thread, and then a word for each field of the kernel's record. The last result is the scratch memory.
"""

import typing
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils

from ptrjax.kernels.simd import frame
from ptrjax.kernels.simd.staging import F32, I8, I32, I64, Value, builder, call, convert, inlined, staged
from ptrjax.kernels.simd.vectors import maximum, minimum, reinterpret, where

# A job's words. It lives on the heap, since a helper thread may start after the call has returned.
_NEXT, _DONE, _HOLDERS, _SLOTS, _TASKS, _STRIDE, _FUNCTION, _SCRATCH, _REQUEST, _BUFFERS = *range(9), 13
_HEADER = 3
_ELEMENTS = {"float32": F32, "int32": I32, "mask": I8}


def _pointer(address: Value, kind: Any) -> Any:
    return Value(builder().inttoptr(address.llvm, kind.as_pointer()))


@staged
def _words(address: Any) -> Any:
    return _pointer(address, I64)


@staged
def _header(address: Any) -> Any:
    return _pointer(address, I32)


@staged
def _address(pointer: Any) -> Any:
    return Value(builder().ptrtoint(pointer.llvm, I64))


@staged
def _fetch_add(pointer: Any, amount: Any) -> Any:
    return Value(builder().atomic_rmw("add", pointer.llvm, amount.llvm, "seq_cst"))


@staged
def _call_at(address: Any, *arguments: Any) -> Any:
    function = _pointer(address, ir.FunctionType(I64, [I64] * len(arguments)))
    return Value(builder().call(function.llvm, [x.llvm for x in arguments]))


@staged
def _helper_address() -> Any:
    kind = ir.FunctionType(I64, [I64])
    return _address(Value(cgutils.get_or_insert_function(builder().module, kind, "ptrjax_helper")))


@staged
def _message() -> Any:
    text = cgutils.make_bytearray(b"ptrjax's CPU kernels do not know this call frame; use implementation='xla'\0")
    return _address(Value(cgutils.global_constant(builder().module, "message", text)))


@staged
def _allocate(words: Any) -> Any:
    return reinterpret(call("malloc", I8.as_pointer(), (words * 8).llvm), I64.as_pointer())


@staged
def _free(job: Any) -> None:
    call("free", ir.VoidType(), reinterpret(job, I8.as_pointer()).llvm)


@staged
def _give_way() -> None:
    call("sched_yield", I32)


@inlined
def _work(job: Any) -> None:
    """Takes tasks until none is left. Only a task in hand keeps the call, and so its buffers, alive."""
    slot = _fetch_add(job + _SLOTS, 1)
    while True:
        first = _fetch_add(job + _NEXT, job[_STRIDE])
        if first >= job[_TASKS]:
            return
        end = minimum(first + job[_STRIDE], job[_TASKS])
        scratch = job[_SCRATCH] + 4 * slot * _header(job[_BUFFERS])[2]
        for task in range(first, end):
            _call_at(job[_FUNCTION], _address(job + _BUFFERS), task, scratch)
        _fetch_add(job + _DONE, end - first)


def helper(address: int) -> int:
    job = _words(address)
    _work(job)
    if _fetch_add(job + _HOLDERS, -1) == 1:
        _free(job)
    return 0


def dispatch(address: int, function: int) -> int:
    """Runs `function` for every task. It gives 0, or an error of XLA's."""
    given = _words(address)
    api = _words(given[frame.API])
    version = api[frame.API_VERSION]
    if (
        given[frame.SIZE] != frame.KNOWN_SIZE
        or version & 0xFFFFFFFF
        or not frame.OLDEST <= version >> 32 <= frame.NEWEST
    ):
        request = _allocate(4)
        request[0], request[1], request[2], request[3] = frame.REQUEST_SIZE, 0, _message(), frame.UNIMPLEMENTED
        error = _call_at(api[frame.CREATE_ERROR], _address(request))
        _free(request)
        return error
    if given[frame.EXTENSION] and _words(given[frame.EXTENSION])[frame.EXTENSION_TYPE] & 0xFFFFFFFF == 1:
        _words(_words(given[frame.EXTENSION])[frame.METADATA])[frame.METADATA_VERSION] = version
        return 0
    inputs, count = given[frame.NUM_ARGUMENTS], given[frame.NUM_ARGUMENTS] + given[frame.NUM_RESULTS]
    job = _allocate(_BUFFERS + count)
    for i in range(count):
        buffer = _words(given[frame.ARGUMENTS])[i] if i < inputs else _words(given[frame.RESULTS])[i - inputs]
        job[_BUFFERS + i] = _words(buffer)[frame.BUFFER_DATA]
    tasks, threads = _header(job[_BUFFERS])[0], _header(job[_BUFFERS])[1]
    job[_NEXT], job[_DONE], job[_HOLDERS], job[_SLOTS], job[_TASKS] = 0, 0, threads, 0, tasks
    job[_STRIDE], job[_FUNCTION], job[_SCRATCH] = 1 + tasks // (16 * threads), function, job[_BUFFERS + count - 1]
    request = job + _REQUEST
    for _ in range(threads - 1):
        request[0], request[1], request[2] = 40, 0, given[frame.CONTEXT]
        request[3], request[4] = _helper_address(), _address(job)
        error = _call_at(api[frame.SCHEDULE], _address(request))
        if error:  # there is no pool, so this thread does it all
            request[0], request[2] = 24, error
            _call_at(api[frame.DESTROY_ERROR], _address(request))
            _fetch_add(job + _HOLDERS, -1)
    _work(job)
    while _fetch_add(job + _DONE, 0) < tasks:
        _give_way()
    if _fetch_add(job + _HOLDERS, -1) == 1:
        _free(job)
    return 0


def entry(kernel: Callable[..., None]) -> Callable[[int, int, int], int]:
    """The function of one task, for a `kernel(record, task, scratch)` whose annotations name the record's class."""
    record = next(iter(typing.get_type_hints(kernel).values()))
    body = numba.njit(inline="always")(kernel)  # or LLVM would compile it twice

    @staged
    def unpack(address: Any, scratch: Any) -> Any:
        buffers = _words(address)
        header = _header(buffers[0]) + _HEADER

        def field(hint: Any, word: Value) -> Any:
            if hint in (int, float):
                return Value(convert(word, I64)) if hint is int else reinterpret(word, F32)
            return _pointer(where(word > 0, buffers[maximum(word, 0)], 0), _ELEMENTS[hint.__metadata__[0]])

        hints = typing.get_type_hints(record, include_extras=True).values()
        return record(*(field(hint, header[i]) for i, hint in enumerate(hints))), _pointer(scratch, F32)

    def run(buffers: int, task: int, scratch: int) -> int:
        fields, memory = unpack(buffers, scratch)
        body(fields, task, memory)
        return 0

    return run
