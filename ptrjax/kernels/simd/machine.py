"""The CPU that the kernels are compiled for: this one, or the one that NUMBA_CPU_NAME and NUMBA_CPU_FEATURES name."""

import functools
import os
import platform
from typing import Any

from llvmlite import binding


@functools.cache
def description() -> tuple[str, str, str]:
    """LLVM's triple, CPU name and features."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name else binding.get_host_cpu_features().flatten())
    return binding.get_process_triple(), name or binding.get_host_cpu_name(), features


def target_machine() -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    triple, name, features = description()
    return binding.Target.from_triple(triple).create_target_machine(name, features, opt=3, jit=True)


@functools.cache
def _multiply_add() -> str:
    """The assembly of one multiply-add, which shows what a CPU of that name has."""
    vector = "<16 x float>"
    text = f"""define {vector} @probe({vector} %x) {{
        %y = call {vector} @llvm.fmuladd.v16f32({vector} %x, {vector} %x, {vector} %x)
        ret {vector} %y
    }}"""
    return target_machine().emit_assembly(binding.parse_assembly(text))


def has_avx512() -> bool:
    return "zmm" in _multiply_add()


def was_tried() -> bool:
    """Whether this is a platform on which the kernels have been run and timed."""
    return (platform.system(), platform.machine()) == ("Linux", "x86_64") and "vfmadd" in _multiply_add()
