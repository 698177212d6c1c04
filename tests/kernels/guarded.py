"""Calls the CPU kernels as XLA does, but on buffers that have an unreadable page at either end."""

import ctypes
import mmap

import jax
import numpy as np

from ptrjax.kernels.simd import frame, library

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
Handler = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


def guarded(array, at_end, writable):
    """A copy that touches the page after it, or the one before. A stray access kills the process."""
    page = mmap.PAGESIZE
    size = -(-max(1, array.nbytes) // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    start = page + (size - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    for offset, length, rights in (0, page, 0), (page, size, 3 if writable else 1), (page + size, page, 0):
        assert _protect(memory.ctypes.data + offset, length, rights) == 0
    return copy


def call_with_frame(address, arguments, results, size=frame.KNOWN_SIZE, version=frame.NEWEST << 32):
    """The handler's message, or None. There is no thread pool."""
    messages, api, words = [], np.zeros(32, np.int64), np.zeros(32, np.int64)

    def create_error(request):
        messages.append(ctypes.string_at(ctypes.cast(request, frame.Words)[2]).decode())
        return 1

    callbacks = {frame.CREATE_ERROR: create_error, frame.SCHEDULE: lambda _: 1, frame.DESTROY_ERROR: lambda _: 0}
    callbacks = {place: Handler(x) for place, x in callbacks.items()}
    api[list(callbacks)] = [ctypes.cast(x, ctypes.c_void_p).value for x in callbacks.values()]
    api[frame.API_VERSION] = version
    buffers = np.zeros((len(arguments) + len(results), 4), np.int64)
    buffers[:, frame.BUFFER_DATA] = [x.ctypes.data for x in (*arguments, *results)]
    pointers = np.array([x.ctypes.data for x in buffers], np.int64)
    words[[frame.SIZE, frame.API]] = size, api.ctypes.data
    words[[frame.NUM_ARGUMENTS, frame.ARGUMENTS]] = len(arguments), pointers.ctypes.data
    words[[frame.NUM_RESULTS, frame.RESULTS]] = len(results), pointers.ctypes.data + 8 * len(arguments)
    assert Handler(address)(words.ctypes.data) == len(messages)
    return messages[0] if messages else None


def call_handler(kernel, operands, shapes):
    """Takes the place of `launch.call_handler`. Results and scratch memory start as NaN, or as -1."""
    address = library.handler_address(kernel)

    def run(*arrays):
        for at_end in False, True:
            results = [guarded(np.full(x.shape, -1, np.int32).view(x.dtype), at_end, True) for x in shapes]
            arguments = [guarded(np.asarray(x), at_end, False) for x in arrays]
            assert call_with_frame(address, arguments, results) is None
        return [x.copy() for x in results]

    return jax.pure_callback(run, shapes, *operands)
