"""A training step and multi-start solving beside rl4co, with the same network: 6 layers of width 128."""

import os
import time

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves the peer room on a GPU

import jax
import typer

from benchmarks.steps import training_step
from benchmarks.timing import header, median_ms, peer, row
from ptrjax import decoding, kernels
from ptrjax.tasks import BUILT_IN
from ptrjax.training import Recipe, Trainer, build_net, pointer_lesson, sharding


def training(task, recipe):
    return training_step(Trainer(pointer_lesson(build_net(recipe), task, recipe), recipe))


def solving(task, recipe, count):
    """Milliseconds from instances on the host to their best tours on the host, and compile seconds."""
    net = build_net(recipe)
    params = Trainer(pointer_lesson(net, task, recipe), recipe).initial_state().params
    instances = jax.device_get(jax.vmap(task.sample)(jax.random.split(jax.random.key(1), count)))
    chunk = min(sharding.decoding_chunk(task.size, instances.mask.shape[1]), count)
    solve = sharding.over_instances(lambda p, x: decoding.best_path(net, p, task, x, num_starts=task.size), chunk)
    start = time.perf_counter()
    best = solve(params, instances)
    first_seconds = time.perf_counter() - start
    assert all(task.is_valid(jax.tree.map(lambda x, i=i: x[i], instances), best.choices[i]) for i in range(count))
    milliseconds = median_ms(lambda: solve(params, instances))
    return milliseconds, first_seconds - milliseconds / 1e3, ""


def main(tasks: str = "tsp,cvrp", size: int = 0, batch: int = 64, count: int = 0, peer_python: str = ""):
    """--size and --count are 50 and 200 on a CPU, 100 and 1,000 on a GPU. --peer-python must have rl4co."""
    sharding.use_all_cores()
    on_cpu = jax.default_backend() == "cpu"
    size, count = size or (50 if on_cpu else 100), count or (200 if on_cpu else 1000)
    print(f"{jax.device_count()} x {jax.devices()[0].device_kind}, JAX {jax.__version__}")
    header("work", "implementation", "ms", "compile s", "temporary MB", "speed-up over rl4co")
    for name in tasks.split(","):
        for work, amount in (("train", batch), ("solve", count)):
            task, label, peer_ms = BUILT_IN[name](size), f"{name}{size} {work}, {amount} x {size}", None
            if peer_python:
                result = peer(peer_python, work, name, size, amount)
                row(label, f"rl4co ({result['setting']})", peer_ms := result["ms"], "", "", "")
            for implementation in ("xla",) if kernels.pallas_obstacle() else ("pallas", "xla"):
                recipe = Recipe(batch_size=batch, num_rollouts=size, implementation=implementation)
                figures = training(task, recipe) if work == "train" else solving(task, recipe, count)
                row(label, implementation, *figures, peer_ms / figures[0] if peer_ms else "")


if __name__ == "__main__":
    typer.run(main)
