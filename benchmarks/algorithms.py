"""Each algorithm's gap on TSP15 after the same time: python -m benchmarks.algorithms [--minutes M]."""

import jax
import numpy as np
import typer

import ptrjax
from ptrjax.tasks import TSP
from ptrjax.training.algorithms import ALGORITHMS


def shortest_tours(task, cities):
    """By dynamic programming, and their lengths."""
    tours = jax.jit(lambda x: jax.lax.map(lambda one: task.with_answer(one).tour, x))(cities)
    return np.asarray(tours), np.asarray(jax.vmap(task.cost)(cities, tours))


def main(minutes: float = 1.0, size: int = 15, examples: int = 5000):
    task = TSP(size)
    best = shortest_tours(task, task.test_set())[1]
    cities = jax.vmap(task.sample)(jax.random.split(jax.random.key(1), examples))
    data = {"items": np.asarray(cities.points), "output": shortest_tours(task, cities)[0]}
    tests = np.asarray(task.test_set().points)
    typer.echo("| objective | steps | gap, one path | gap, all starts |\n|---|---|---|---|")
    for name in ALGORITHMS:
        more = {"data": data} if name == "imitate" else {}
        run = ptrjax.train(task, objective=name, minutes=minutes, progress_bar=False, **more)
        gaps = (run.evaluate(tests, reference=best, starts=x)["gap_percent"] for x in (1, None))
        typer.echo(f"| `{name}` | {run.history[-1]['step']:,} | {' | '.join(f'{x:.2f}%' for x in gaps)} |")


if __name__ == "__main__":
    ptrjax.use_all_cores()
    typer.run(main)
