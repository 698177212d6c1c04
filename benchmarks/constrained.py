"""A run of vrp, orienteering or pickup beside its heuristic and a solver: python -m benchmarks.constrained RUN.

The network tries all starts and symmetries. The solver, PyVRP, gets as many processor seconds for each instance.
"""

import tempfile
import time
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import typer

import ptrjax
from benchmarks.timing import peer
from ptrjax.decoding import Search, run_search
from ptrjax.tasks import VRP, plane
from ptrjax.tasks.vrp_data import VARIANTS


def checked_costs(task, instances, paths):
    assert all(task.is_valid(jax.tree.map(lambda x, i=i: x[i], instances), x) for i, x in enumerate(np.asarray(paths)))
    return np.asarray(jax.jit(jax.vmap(task.cost))(instances, paths), np.float64)


def by_solver(task, instances, seconds, python):
    """Its paths; the heuristic's where it found no valid one."""
    with tempfile.TemporaryDirectory() as folder:
        arrays = {name: x for name, x in instances._asdict().items() if x is not None}
        np.savez(f"{folder}/a.npz", **arrays, costs=jax.vmap(plane.distances)(instances.points))
        rows = peer(python, "constrained", f"{folder}/a.npz", seconds)
    paths = np.array(jax.vmap(task.heuristic)(instances))
    for path, row in zip(paths, rows, strict=True):
        path[:] = path if row["path"] is None else [*row["path"], *[-1] * (len(path) - len(row["path"]))]
    return paths


def main(
    run: str,
    size: int = 50,
    count: int = 1000,
    references: Annotated[Path | None, typer.Option(help="For vrp: a CSV with a column VARIANT_SIZE of costs.")] = None,
    peer_python: Annotated[str, typer.Option(help="Has PyVRP; without it, the solver is left out.")] = "",
    peer_count: Annotated[int, typer.Option(help="The instances that the solver is compared on.")] = 160,
):
    model = ptrjax.load(run, size=size)
    task, instances = model.task, jax.device_get(model.task.test_set(count))
    search, some = Search(symmetries=True), jax.tree.map(lambda x: x[:peer_count], instances)
    paths = run_search(model.net, model.params, task, instances, search).choices
    for _ in range(2):  # the first compiles
        started = time.process_time()
        run_search(model.net, model.params, task, some, search)
    seconds = (time.process_time() - started) / len(some.mask)
    costs = {"network": checked_costs(task, instances, paths)}
    costs["heuristic"] = checked_costs(task, instances, jax.vmap(task.heuristic)(instances))
    if peer_python:
        costs[f"network, first {peer_count}"] = costs["network"][:peer_count]
        costs[f"PyVRP, first {peer_count}"] = checked_costs(task, some, by_solver(task, some, seconds, peer_python))
    typer.echo(f"{1e3 * seconds:.1f} ms of a core for each instance")
    for name, x in costs.items():
        line = f"{name}: {abs(x.mean()):.3f} ± {x.std() / len(x) ** 0.5:.3f}"
        if references and isinstance(task, VRP):
            table = np.genfromtxt(references, delimiter=",", names=True)
            gaps = 100 * (x / np.stack([table[f"{v}_{size}"] for v in VARIANTS], 1).ravel()[: len(x)] - 1)
            each = ", ".join(f"{v} {gaps[i :: len(VARIANTS)].mean():.1f}" for i, v in enumerate(VARIANTS))
            line += f"; gap {gaps.mean():.2f}% ({each})"
        typer.echo(line)


if __name__ == "__main__":
    ptrjax.use_all_cores()
    typer.run(main)
