"""Compiles a kernel to machine code, keeps that in the user's cache folder, and loads it.

Numba's own cache would cost every process the import of Numba, and misses changes in code inlined from other files.
"""

import contextlib
import functools
import hashlib
import os
import pkgutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding

from ptrjax.devices.machine import cache_folder
from ptrjax.kernels.simd import machine
from ptrjax.kernels.sources import source_digest

# Functions that are compiled once, and that others call by the symbol `ptrjax_NAME`; each needs those before it.
SHARED = {
    "helper": ("ptrjax.kernels.simd.handler:helper", "intp(intp)"),
    "dispatch": ("ptrjax.kernels.simd.handler:dispatch", "intp(intp, intp)"),
    "product": (
        "ptrjax.kernels.simd.products:product",
        "void({0}, intp, {0}, intp, intp, {0}, intp, intp, intp, intp, intp)".format("CPointer(float32)"),
    ),
    "transposition": (
        "ptrjax.kernels.simd.products:transposition",
        "void({0}, intp, {0}, intp, intp, intp)".format("CPointer(float32)"),
    ),
}
_HANDLER = """
declare i64 @ptrjax_dispatch(i64, ptr)
declare i64 @task(i64, i64, i64)
define i64 @exported(i64 %frame) {
    %error = call i64 @ptrjax_dispatch(i64 %frame, ptr @task)
    ret i64 %error
}
"""
_ALWAYS_THERE = "llvm.", "ptrjax_", "malloc", "free", "sched_yield", "usleep"
_lock = threading.Lock()
_engines: list[Any] = []  # they own the machine code


def handler_address(kernel: str) -> int:
    """Where XLA can call the kernel "module:function"."""
    with _lock:
        for name in SHARED:
            binding.add_symbol(f"ptrjax_{name}", _load(name))
        return _load(kernel)


def machine_code(name: str) -> bytes:
    """The object file of a kernel or a shared function, whose entry is the symbol `exported`."""
    import numba

    from ptrjax.kernels.simd import handler, staging

    if name in SHARED:
        function, signature = pkgutil.resolve_name(SHARED[name][0]), SHARED[name][1]
    else:
        function, signature = handler.entry(pkgutil.resolve_name(name)), "intp(intp, intp, intp)"
    compiled = numba.cfunc(signature, **staging.OPTIONS)(function)
    module = binding.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = "exported" if name in SHARED else "task"
    if name not in SHARED:
        stub = binding.parse_assembly(_HANDLER)
        stub.triple, stub.data_layout = module.triple, module.data_layout
        module.link_in(stub)
    # Numba leaves a copy of every function that it has inlined.
    for each in module.functions:
        if not each.is_declaration and each.name != "exported":
            each.linkage = "internal"
    return emit(module)


def emit(module: Any) -> bytes:
    """Nothing in a module is particular to one instruction set."""
    module, target = module.clone(), machine.target_machine()
    module.triple, module.data_layout = target.triple, str(target.target_data)
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(target, binding.create_pipeline_tuning_options()))
    # Such a symbol is there while Numba is, and null in a process that loads the code from the cache.
    if foreign := [x.name for x in module.functions if x.is_declaration and not x.name.startswith(_ALWAYS_THERE)]:
        raise RuntimeError(f"A kernel must not need Numba's runtime, as one that can raise does; this calls {foreign}")
    return target.emit_object(module)


@functools.cache
def _load(name: str) -> int:
    return link(_cached(name, machine_code))


def link(code: bytes) -> int:
    """Loads an object file, and gives the address of its entry."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine.target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address("exported")


@functools.cache
def _version() -> str:
    """A hash of all that the machine code depends on."""
    facts = repr((machine.description(), llvmlite.__version__, source_digest()))
    return hashlib.sha256(facts.encode()).hexdigest()[:20]


def _cached(name: str, make: Callable[[str], bytes]) -> bytes:
    """A file starts with the hash of its code, since running damaged code would crash the process."""
    root = os.environ.get("NUMBA_CACHE_DIR") or cache_folder()
    if root is None:
        return make(name)
    path = Path(root, "cpu-kernels", _version(), name.replace(":", "."))
    with contextlib.suppress(OSError):
        kept = path.read_bytes()
        if kept[:32] == hashlib.sha256(kept[32:]).digest():
            return kept[32:]
    code = make(name)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    return code
