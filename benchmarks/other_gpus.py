"""Compiles the dot pointer for GPUs other than Hopper. It needs `jax[cuda13]`, but no GPU.

    python -m benchmarks.other_gpus [sm_80 ...]

It fails if a kernel spills a register, or needs more shared memory than the GPU has.
"""

from benchmarks import compiling  # isort: skip (it must come before JAX)

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import jax

from benchmarks.checks import PORTABLE_CHECKS
from benchmarks.targets import TARGETS
from ptrjax.kernels.selftest import PointerCase

CASES = (
    *PORTABLE_CHECKS,
    # The calls of routing and of the summariser.
    PointerCase("dot", "index", 64, 10_000, 100, 128, bias="table", clip=10.0, dtype="bfloat16"),
    PointerCase("dot", "index", 200, 13, 30_000, 256, True, "item", "none", dtype="bfloat16"),
    # The most registers and shared memory, at the widest rows that take each size of block.
    PointerCase("dot", "set", 64, 1000, 128, 128, bias="table", clip=10.0, dtype="bfloat16"),
    PointerCase("dot", "set", 64, 1000, 300, 256, bias="step", clip=10.0, dtype="bfloat16"),
    PointerCase("dot", "set", 64, 1000, 300, 64, bias="table", clip=10.0),
    PointerCase("dot", "set", 64, 1000, 300, 128, bias="table", clip=10.0),
)


def spills_on(name):
    """Prints a row for each case, and returns the bytes that all of them spill."""
    total = 0
    for case in CASES:
        found = compiling.compile_for(TARGETS[name], case.with_gradients("pallas"), *jax.eval_shape(case.arguments))
        total += (spilled := sum(found.spilled_bytes.values()))
        print(f"| {name} | {case}, bias {case.bias} | {found.most_registers} | {spilled} |", flush=True)
    return total


if __name__ == "__main__":
    names = sys.argv[1:] or [name for name in TARGETS if name != "sm_90"]
    if unknown := set(names) - set(TARGETS):
        sys.exit(f"There is no target {unknown.pop()}; choose from {', '.join(TARGETS)}.")
    print("| GPU | program | most registers | spilled bytes |\n|---|---|---|---|", flush=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        sys.exit(any(list(pool.map(spills_on, names))))
