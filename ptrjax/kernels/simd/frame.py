"""XLA's call frame, as jaxlib's include/xla/ffi/api/c_api.h lays it out. Offsets are in 8-byte words."""

import contextlib
import ctypes
import functools
from typing import Any

import jax

SIZE, EXTENSION, API, CONTEXT, NUM_ARGUMENTS, ARGUMENTS, NUM_RESULTS, RESULTS = 0, 1, 2, 3, 7, 9, 12, 14
API_VERSION, CREATE_ERROR, DESTROY_ERROR, SCHEDULE = 4, 6, 8, 17  # in XLA_FFI_Api
EXTENSION_TYPE, METADATA, METADATA_VERSION, BUFFER_DATA = 1, 3, 3, 3

KNOWN_SIZE = 168
OLDEST, NEWEST = 3, 6  # the minor versions of major version 0 whose headers were compared with these offsets
REQUEST_SIZE, UNIMPLEMENTED = 28, 12  # of XLA_FFI_Error_Create_Args, and its error code

Words = ctypes.POINTER(ctypes.c_int64)
Handler = ctypes.CFUNCTYPE(ctypes.c_void_p, Words)


def obstacle() -> str | None:
    """Why the kernels cannot read this XLA's call frames, or None if they can."""
    size, major, minor = _probe()
    if size == KNOWN_SIZE and major == 0 and OLDEST <= minor <= NEWEST:
        return None
    return f"they do not know this JAX's foreign function interface (version {major}.{minor}, frames of {size} bytes)"


def refusing(message: str) -> Any:
    """A handler that fails with the message."""
    text = ctypes.create_string_buffer(message.encode())

    def refuse(frame: Any) -> int:
        request = (ctypes.c_int64 * 4)(REQUEST_SIZE, 0, ctypes.addressof(text), UNIMPLEMENTED)
        return Handler(ctypes.cast(frame[API], Words)[CREATE_ERROR])(request)

    return Handler(refuse)


_seen: list[tuple[int, int, int]] = []


@Handler
def tell_version(frame: Any) -> None:
    if frame[SIZE] != KNOWN_SIZE:
        _seen.append((frame[SIZE], -1, -1))
        return
    version = ctypes.cast(frame[API], Words)[API_VERSION]
    _seen.append((frame[SIZE], version & 0xFFFFFFFF, version >> 32))
    ctypes.cast(ctypes.cast(frame[EXTENSION], Words)[METADATA], Words)[METADATA_VERSION] = version


@functools.cache
def _probe() -> tuple[int, int, int]:
    """XLA calls a handler as it is registered, to ask for its version. That frame shows XLA's own."""
    jax.devices("cpu")  # until then, a registration only waits
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # an unknown frame is left unanswered
        jax.ffi.register_ffi_target("ptrjax_probe", jax.ffi.pycapsule(tell_version), platform="cpu")
    return _seen[0] if _seen else (0, -1, -1)
