"""Compiles a kernel on a thread of its own, while XLA, which needs no GIL, compiles the program that calls it.

XLA wants a handler first, so it gets a stub. The stub waits for an address to appear in a slot, and jumps there.
"""

import ctypes
import threading
from typing import Any

import jax
from llvmlite import binding

from ptrjax.kernels.simd import frame, library

_STUB = """
declare i32 @usleep(i32)
define ptr @exported(ptr %frame) {{
    br label %look
look:
    %handler = load atomic ptr, ptr inttoptr (i64 {slot} to ptr) acquire, align 8
    %missing = icmp eq ptr %handler, null
    br i1 %missing, label %wait, label %ready
wait:
    call i32 @usleep(i32 1000)
    br label %look
ready:
    %error = tail call ptr %handler(ptr %frame)
    ret ptr %error
}}
"""
_kept: list[Any] = []  # what only machine code refers to


def register(target: str, kernel: str) -> None:
    """Lets XLA call the kernel "module:function" as `target`."""
    slot = ctypes.cast(frame.tell_version, ctypes.c_void_p)  # registering calls the handler, to ask for that
    _kept.append(slot)
    stub = library.link(library.emit(binding.parse_assembly(_STUB.format(slot=ctypes.addressof(slot)))))
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(frame.Handler(stub)), platform="cpu")

    def fill() -> None:
        try:
            slot.value = library.handler_address(kernel)
        except BaseException as error:
            _kept.append(refusal := frame.refusing(f"{kernel} did not compile ({error!r}); use implementation='xla'"))
            slot.value = ctypes.cast(refusal, ctypes.c_void_p).value
            raise

    slot.value = None
    thread = threading.Thread(target=fill, name=target, daemon=False)  # LLVM must not be at work as Python exits
    try:
        thread.start()
    except RuntimeError:  # no thread is to be had
        fill()
