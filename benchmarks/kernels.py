"""Each kernel beside its XLA version: forward, and forward plus backward, with compile time and peak memory."""

import os
import time

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves the peer room on a GPU

import jax
import jax.numpy as jnp
import typer

from benchmarks.timing import header, median_ms, peer, row
from ptrjax import kernels
from ptrjax.kernels.cases import TOLERANCES, GlimpseCase, PointerCase, relative_error


def cases(tiny):
    on_cpu = jax.default_backend() == "cpu"
    dtype = "float32" if on_cpu else "bfloat16"
    batch = 16 if on_cpu else 1024
    shapes = [(512, 12, 12, 48), (batch, 128, 128, 128), (batch // 8, 100, 101, 256), (1, 1002, 1002, 64)]
    for shape in [(2, 3, 4, 32)] if tiny else shapes:
        for kind in ("dot", "additive"):
            yield from (PointerCase(kind, output, *shape, dtype=dtype) for output in ("all", "index"))
    if not tiny:
        yield PointerCase("dot", "index", 8 if on_cpu else 200, 13, 30_000, 256, True, "item", "none", dtype=dtype)
        yield PointerCase("dot", "index", batch // 16, 10_048, 100, 128, bias="table", clip=10.0, dtype=dtype)
        yield GlimpseCase(batch // 16, 10_048, 100, 128, 8, dtype=dtype)
        yield GlimpseCase(batch, 100, 100, 128, 8, distances=True, dtype=dtype)


def measure(case, implementation, backward):
    """Milliseconds, compile seconds, peak MB beyond the arguments, and the outputs."""
    variables, constants = case.arguments()
    shapes = jax.eval_shape(lambda: case.apply(variables, constants, "xla"))
    cotangent = jax.tree.map(lambda x: jax.random.normal(jax.random.key(0), x.shape, x.dtype), shapes)

    def function(variables, constants, cotangent):
        outputs, pull_back = jax.vjp(lambda x: case.apply(x, constants, implementation), variables)
        return (outputs, pull_back(cotangent)) if backward else outputs

    start = time.perf_counter()
    program = jax.jit(function).lower(variables, constants, cotangent).compile()
    compile_seconds, memory = time.perf_counter() - start, program.memory_analysis()
    milliseconds = median_ms(lambda: jax.block_until_ready(program(variables, constants, cotangent)), seconds=0.3)
    megabytes = (memory.temp_size_in_bytes + memory.output_size_in_bytes) / 1e6
    return milliseconds, compile_seconds, megabytes, program(variables, constants, cotangent)


def main(only: str = "", peer_python: str = "", tiny: bool = False):
    """--only keeps the cases whose name holds that text. --peer-python is an interpreter that has PyTorch."""
    obstacle = kernels.pallas_obstacle()
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}.", f"No kernels: {obstacle}." if obstacle else "")
    header("case", "pass", "implementation", "ms", "compile s", "peak MB", "speed-up over XLA")
    for case in cases(tiny):
        for direction in ("forward", "backward") if only in str(case) else ():
            label = (case, "forward" if direction == "forward" else "with backward")
            plain_ms, *rest, expected = measure(case, "xla", direction == "backward")
            row(*label, "xla", plain_ms, *rest, "")
            if not obstacle:
                fused_ms, *rest, found = measure(case, "pallas", direction == "backward")
                error = max(jax.tree.leaves(jax.tree.map(relative_error, found, jax.tree.map(jnp.float32, expected))))
                # Both sides round to bfloat16 here.
                verdict = plain_ms / fused_ms if error <= 2 * TOLERANCES[case.dtype] else f"WRONG by {error:.2g}"
                row(*label, "pallas", fused_ms, *rest, verdict)
            if peer_python and str(case).startswith("additive pointer, all") and case.items == 128:
                result = peer(peer_python, "additive", direction, case.batch, case.steps, case.items, case.width)
                row(*label, result["setting"], result["ms"], "", "", plain_ms / result["ms"])


if __name__ == "__main__":
    typer.run(main)
