"""What is particular to the CPU kernels: their memory accesses, threads, call frames, cache and instruction sets."""

import dataclasses
import functools
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.checks import ShortHops
from examples import time_windows
from ptrjax import kernels
from ptrjax.decoding.selftest import PathScoresCase, RolloutCase
from ptrjax.kernels.selftest import (
    BiasedGlimpseCase,
    GatherCase,
    GlimpseCase,
    GRUCase,
    MatmulCase,
    PointerCase,
    relative_error,
)
from ptrjax.kernels.simd import frame, launch, library, machine
from ptrjax.pointing.setup import pointer_setup
from ptrjax.tasks import CVRP, TSP, Hull, Knapsack
from ptrjax.training import Recipe, build_net
from ptrjax.training.base import chunk_loss
from tests.kernels import guarded

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="they run on a CPU only")
ERROR = 2e-5
KINDS = "dot", "additive", "attention", "tiles", "biased", "paths", "gather", "gru", "matmul"


def random_case(kind, seed):
    random = np.random.default_rng([seed, *kind.encode()])

    def size(most):
        return int(np.exp(random.uniform(0, np.log(most + 1))))

    def pick(*choices):
        return choices[random.integers(len(choices))]

    shape, heads = (size(3), size(220), size(300)), size(9)
    if kind in ("dot", "additive"):
        bias, mask = pick("none", "item", "example", "step", "table"), pick("none", "bool", "packed")
        output, shared = ("scores", "all", "index", "set")[seed % 4], pick(False, True)
        clip = None if output == "scores" else pick(None, 10.0)
        return PointerCase(kind, output, *shape, size(140), shared, bias, mask, clip)
    return {
        "attention": GlimpseCase(*shape, heads * size(64), heads, pick(False, True), dtype="float32"),
        "tiles": GlimpseCase(
            size(3), 15 + size(300), 64 + size(200), heads * size(64), heads, seed % 2 == 0, dtype="float32"
        ),
        "paths": PathScoresCase(*shape, heads * size(64), heads),
        "gather": GatherCase(*shape, size(140), dtype="float32"),
        "gru": GRUCase(size(220), size(9), size(140), pick(False, True), dtype="float32"),
        "matmul": MatmulCase(size(900), size(300), size(300)),
        "biased": BiasedGlimpseCase(*shape, heads * size(64), heads, seed % 2 == 0, dtype="float32"),
    }[kind]


def wild(tree):
    """Every index is far out of range, and every bit of a packed mask is set."""

    def replaced(x):
        if x.dtype == jnp.int32:
            return np.resize(np.int32([2**31 - 1, -(2**31), 301, -2]), x.shape)
        return np.full(x.shape, 2**32 - 1, np.uint32) if x.dtype == jnp.uint32 else x

    return jax.tree.map(replaced, tree)


@pytest.fixture
def guards(monkeypatch):
    jax.clear_caches()
    monkeypatch.setattr(launch, "call_handler", guarded.call_handler)
    yield
    jax.clear_caches()


@pytest.mark.parametrize("kind", KINDS)
def test_random_shapes_are_right_and_stay_in_their_buffers(guards, kind):
    for seed in range(int(os.environ.get("PTRJAX_RANDOM_CASES", 4))):
        case = random_case(kind, seed)
        variables, constants = case.arguments(seed)
        program = jax.jit(case.with_gradients("numba"))
        assert case.error_of(program(variables, constants), (variables, constants)) < 10 * ERROR, case
        jax.block_until_ready(program(variables, wild(constants)))


def test_the_guards_catch_a_stray_access():
    script = """
import ctypes, numpy, sys
from tests.kernels.guarded import guarded
array = guarded(numpy.zeros(3, "f"), True, True)
ctypes.string_at(array.ctypes.data, 12)
print("inside", flush=True)
ctypes.string_at(array.ctypes.data, 13)
"""
    result = run_script(script)
    assert (result.stdout, result.returncode < 0) == ("inside\n", True)


@pytest.mark.parametrize(
    "case",
    [
        RolloutCase(TSP(70, min_size=60), 2, 70, sampled=False, width=96, num_heads=4),
        RolloutCase(CVRP(5, capacity=12), 1, 7, sampled=True, temperature=3.0, width=128),
        RolloutCase(time_windows.TimeWindows(5, slack=0.5), 1, 8, sampled=True, width=10),
        RolloutCase(Knapsack(33), 3, 1, sampled=True, multi_start=False),
        RolloutCase(Hull(4), 1, 8, sampled=False, multi_start=False),
        RolloutCase(ShortHops(270), 1, 10, sampled=True),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_decoding_step_is_the_scans_and_stays_in_its_buffers(guards, case):
    case = dataclasses.replace(case, dtype="float32", num_layers=0)
    inputs = case.inputs()
    found = jax.jit(lambda *x: case.roll_out("numba", *x))(*inputs)
    assert case.error_of(found, inputs) < ERROR
    replayed = jax.jit(lambda *x: case.roll_out("xla", *x).log_probs)(*inputs, found.choices)
    assert relative_error(found.log_probs, replayed) < ERROR


def test_forbidden_and_wild_forced_choices_end_their_rollouts(guards):
    case = RolloutCase(TSP(4), 1, 3, sampled=False, dtype="float32", num_layers=0)
    forced = jnp.array([[[2, 2], [2, 1], [2**31 - 1, 0]]])
    paths = jax.jit(lambda *x: case.roll_out("numba", *x))(*case.inputs(), forced)
    assert paths.feasible[0].tolist() == [False, True, False]
    assert paths.choices[0, 0].tolist() == [2, 2, -1, -1]


@pytest.mark.kernels
@pytest.mark.parametrize(("task", "bonus"), [(TSP(7), 0.0), (CVRP(6, capacity=12), 0.1)], ids=["tsp", "cvrp"])
@pytest.mark.slow
def test_training_takes_the_kernels_by_default_and_has_xlas_gradient(task, bonus):
    def gradient(implementation):
        recipe = Recipe(width=32, num_heads=2, num_layers=1, entropy_bonus=bonus, implementation=implementation)
        setup = pointer_setup(build_net(recipe), task, recipe, None)
        keys = jax.random.split(jax.random.key(0), 3)
        arguments = jax.jit(setup.init_params)(keys[0]), jax.vmap(task.sample)(keys), keys, ()
        program = (
            jax.jit(jax.grad(functools.partial(chunk_loss, setup.algorithm), has_aux=True)).lower(*arguments).compile()
        )
        return jax.flatten_util.ravel_pytree(program(*arguments)[0])[0], program.as_text()

    (found, text), (exact, plain) = gradient("auto"), gradient("xla")
    assert relative_error(found / abs(exact).max(), exact / abs(exact).max()) < 10 * ERROR
    assert "ptrjax_" not in "".join(x for x in plain.splitlines() if "custom_call_target" in x)
    for name in ("rollout_step", "scoring_score", "attention_attention", "matmul_matmul"):
        assert (f'"ptrjax_{name}"' in text) == machine.was_tried()


@pytest.mark.kernels
@pytest.mark.parametrize(
    "case",
    [
        PointerCase("dot", "index", 1, 900, 300, 64, bias="item"),
        GlimpseCase(1, 900, 100, 64, 4, dtype="float32"),
        GlimpseCase(1, 900, 60, 64, 4, dtype="float32"),
        BiasedGlimpseCase(1, 900, 100, 64, 4, dtype="float32"),
        PathScoresCase(1, 2100, 50, 64, 4),
        GRUCase(100, 9, 128, dtype="float32"),
        MatmulCase(900, 256, 256),
    ],
    ids=str,
)
@pytest.mark.slow
def test_results_do_not_depend_on_the_number_of_threads(monkeypatch, case):
    def result(cores):
        jax.clear_caches()
        monkeypatch.setattr(launch, "num_cores", lambda: cores)
        return jax.jit(case.with_gradients("numba"))(*case.arguments())

    jax.tree.map(np.testing.assert_array_equal, result(1), result(5))


@pytest.mark.parametrize("change", [{"size": 176}, {"version": frame.NEWEST + 1 << 32}, {"version": 3 << 32 | 1}])
def test_a_handler_refuses_a_frame_that_it_does_not_know(change):
    address = library.handler_address("ptrjax.kernels.gather.numba:forward")
    assert "implementation='xla'" in guarded.call_with_frame(address, [], [], **change)


def test_auto_steps_aside_from_unknown_frames_and_untried_platforms(monkeypatch):
    def takes_the_kernel(implementation):
        call = jax.jit(lambda x: kernels.take_rows(x, jnp.zeros((1, 3), int), implementation=implementation))
        return "ptrjax_gather" in call.lower(jnp.ones((1, 2, 4))).as_text()

    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    assert (takes_the_kernel("auto"), takes_the_kernel("numba")) == (False, True)
    monkeypatch.undo()
    monkeypatch.setattr(frame, "_probe", lambda: (176, 0, 7))
    assert not takes_the_kernel("auto")
    with pytest.raises(ValueError, match=r"version 0\.7, frames of 176 bytes"):
        takes_the_kernel("numba")


def test_the_cache_is_used_mended_or_done_without(tmp_path, monkeypatch):
    made = []

    def load():
        return library._cached("kernel", lambda name: made.append(name) or b"code"), len(made)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [load(), load()] == [(b"code", 1)] * 2
    (path,) = tmp_path.rglob("kernel")
    path.write_bytes(path.read_bytes()[:-1])
    assert [load(), load()] == [(b"code", 2)] * 2
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(path / "nothing can be written inside a file"))
    assert [load(), load()] == [(b"code", 3), (b"code", 4)]


def test_xla_does_not_wait_for_a_kernel_until_it_runs_and_a_failure_is_an_error():
    script = """
import threading, jax, jax.numpy as jnp, pytest
from ptrjax import kernels
from ptrjax.kernels.simd import library
def take(x): return kernels.take_rows(x, jnp.zeros((1, 3), int), implementation="numba").sum()
table, go, address = jnp.ones((1, 2, 4)), threading.Event(), library.handler_address
library.handler_address = lambda kernel: go.wait(60) and address(kernel) or 1 / 0
program = jax.jit(take).lower(table).compile()
threading.Timer(0.2, go.set).start()
assert program(table) == 12
address = lambda kernel: 0
with pytest.raises(Exception, match="did not compile .ZeroDivisionError"):
    jax.jit(jax.grad(take))(table).block_until_ready()
"""
    result = run_script(script)
    assert result.returncode == 0, result.stderr


def test_a_kernel_that_needs_numbas_runtime_is_refused():
    text = "declare void @numba_gil_ensure() define void @exported() { call void @numba_gil_ensure() ret void }"
    with pytest.raises(RuntimeError, match="numba_gil_ensure"):
        library.emit(library.binding.parse_assembly(text))


def run_script(script, **environment):
    options = {"cwd": Path(__file__).parents[2], "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-c", script], env=os.environ | environment, **options)


@pytest.mark.skipif(not machine.was_tried(), reason="needs AVX2")
@pytest.mark.slow
def test_they_are_right_on_avx2_and_compile_for_aarch64():
    """The kernels take other paths without AVX-512, and the same ones on both of these."""
    script = """
import struct
from ptrjax.kernels.simd import library, machine
from tests.kernels.test_cpu import *
assert not machine.has_avx512()
modules, emit = [], library.emit
library.emit = lambda text: modules.append(text) or emit(text)
launch.call_handler = guarded.call_handler
cases = [random_case(kind, 2) for kind in KINDS]
for case in [*cases, RolloutCase(CVRP(19), 1, 7, sampled=True, dtype="float32", num_layers=0)]:
    assert case.error("numba") < 10 * ERROR, case
machine.description = lambda: ("aarch64-unknown-linux-gnu", "neoverse-n1", "")
print(len(modules), {struct.unpack_from("<H", emit(text), 18)[0] for text in modules})
"""
    result = run_script(script, NUMBA_CPU_NAME="haswell", NUMBA_CACHE_DIR=os.devnull)
    assert result.stdout == "17 {183}\n", result.stderr  # ELF's number for aarch64
