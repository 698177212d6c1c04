"""Registers, spills and memory of each kernel compiled for an H100. It needs `jax[cuda13]`, but no GPU."""

from benchmarks import compiling  # isort: skip (it must come before JAX)

import functools
import sys

import jax

from benchmarks.checks import ROLLOUT_CHECKS
from benchmarks.targets import TARGETS
from examples.time_windows import TimeWindows
from ptrjax import decoding, kernels, nets
from ptrjax.decoding.selftest import RolloutCase
from ptrjax.kernels.selftest import GlimpseCase, GRUCase, PointerCase
from ptrjax.tasks import CVRP, TSP, Hull, Knapsack, Sequencer
from ptrjax.training import Recipe, build_net
from ptrjax.training.algorithms.preference import Preference
from ptrjax.training.base import chunk_loss

RECIPE = Recipe(implementation="pallas", width=128, num_heads=8, num_layers=6)


def kernel(case):
    return case.with_gradients("pallas"), *jax.eval_shape(case.arguments)


def rollout(case):
    return lambda *x: case.roll_out("pallas", *x)._replace(log_probs=None), *jax.eval_shape(case.arguments)


def model(task, batch):
    keys = jax.random.split(jax.random.key(0), batch)
    with kernels.offline("lower"):
        params = jax.eval_shape(lambda: decoding.init_params(build_net(RECIPE), task, keys[0]))
    return params, jax.eval_shape(jax.vmap(task.sample), keys), keys


def gradient(task):
    objective = functools.partial(chunk_loss, Preference(build_net(RECIPE), task, RECIPE, 100, task.usual_steps()))
    return jax.grad(objective, has_aux=True), *model(task, 64), ()


def solving(task):
    net = build_net(RECIPE)
    return lambda params, x: decoding.best_path(net, params, task, x, num_starts=100), *model(task, 1000)[:2]


def summariser(net):
    methods = nets.Methods(*(jax.ShapeDtypeStruct((200, length), "int32") for length in (50, net.summary_length)))
    with kernels.offline("lower"):
        params = jax.eval_shape(net.init, jax.random.key(0), methods)
    return jax.grad(lambda *x: net.apply(*x)[0].sum()), params, methods


PROGRAMS = [
    *(
        (kernel, PointerCase(kind, output, 1024, 128, 128, 128, clip=10.0, dtype="bfloat16"))
        for kind in ("dot", "additive")
        for output in ("all", "index")
    ),
    (kernel, PointerCase("dot", "index", 200, 13, 30_000, 256, True, "item", "none", dtype="bfloat16")),
    (kernel, GlimpseCase(4, 2048, 1024, 128, 8)),
    *((kernel, GRUCase(200, 50, width)) for width in (128, 256)),
    *((rollout, case) for case in ROLLOUT_CHECKS),
    *((rollout, RolloutCase(task, 8, 100, True, width=128, num_heads=8)) for task in (TimeWindows(100), CVRP(1023))),
    *((rollout, RolloutCase(task, 8, 64, True, width=128, num_heads=8)) for task in (Hull(), Knapsack(), Sequencer())),
    *((build, task) for build in (gradient, solving) for task in (TSP(100), CVRP(100))),
    (summariser, nets.LuongSummarizer(50_000, 30_000, 15, 128, 256, jax.numpy.bfloat16, "pallas")),
    (summariser, nets.AttendGRU(50_000, 30_000, 13, 100, 256, jax.numpy.bfloat16, "pallas")),
]

if __name__ == "__main__":
    print("| program | most registers | spilled bytes | temporary MB |\n|---|---|---|---|")
    for build, subject in PROGRAMS:
        name = str(subject) if build in (kernel, rollout) else f"{build.__name__}, {type(subject).__name__}"
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            compiled = compiling.compile_for(TARGETS["sm_90"], *build(subject))
            spills = ", ".join(f"{kernel} {size}" for kernel, size in compiled.spilled_bytes.items() if size) or 0
            memory = compiled.program.memory_analysis().temp_size_in_bytes / 1e6
            print(f"| {name} | {compiled.most_registers} | {spills} | {memory:.0f} |", flush=True)
