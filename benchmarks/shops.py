"""Gaps on job-shop files: a dispatching rule, the network greedy and sampling, and `solve`.

    python -m benchmarks.shops jssp/best_known.csv

The table has the columns `name` and `best_known`, and the files lie beside it. With --seconds, `solve` gets that long
in place of its default effort. With --peer-python, CP-SAT gets the time that `solve` took, or --seconds.
"""

import argparse
import csv
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np

import ptrjax
from benchmarks.report import markdown
from benchmarks.timing import peer
from ptrjax.formats import Shop


def set_of(shop: Shop) -> str:
    return shop.name.rstrip("0123456789")


def by_network(run: ptrjax.Run, shops: list[Shop], samples: int) -> dict[str, list[float]]:
    examples = [{"items": shop.durations, "machines": shop.machines} for shop in shops]
    greedy = run.predict(examples)
    costs = {
        "most work remaining": [float(x.task.cost(x.instance, x.task.heuristic(x.instance))) for x in greedy],
        "greedy": [x.cost for x in greedy],
    }
    return costs | ({f"{samples} samples": [x.cost for x in run.predict(examples, samples=samples)]} if samples else {})


def by_cp_sat(python: str, shop: Shop, seconds: float) -> float:
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, machines=shop.machines, durations=shop.durations)
        return peer(python, "cpsat", file.name, seconds)[0]["cost"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", help="a run, in place of the weights in the package")
    parser.add_argument("--samples", type=int, default=512, help="0 leaves sampling out")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--peer-python", help="an interpreter that has OR-Tools")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help="of the files' names")
    arguments = parser.parse_args()
    ptrjax.use_all_cores()
    run = ptrjax.load(arguments.model) if arguments.model else ptrjax.pretrained("jobshop")
    best = {x["name"]: float(x["best_known"]) for x in csv.DictReader(arguments.table.read_text().splitlines())}
    names = sorted(name for name in best if name.startswith(tuple(arguments.only)))
    everything = [ptrjax.formats.read_problem(arguments.table.with_name(f"{name}.txt")) for name in names]
    means = []
    for name, group in itertools.groupby(everything, set_of):
        alone, rows = by_network(run, shops := list(group), arguments.samples), []
        for index, shop in enumerate(shops):
            ptrjax.solve(shop, model=run, seconds=0.01)  # compiles
            started = time.perf_counter()
            costs = {method: found[index] for method, found in alone.items()}
            costs["solve"] = ptrjax.solve(shop, model=run, seconds=arguments.seconds).cost
            seconds = time.perf_counter() - started
            if arguments.peer_python:
                costs["CP-SAT"] = by_cp_sat(arguments.peer_python, shop, arguments.seconds or seconds)
            rows.append({method: 100 * (x / best[shop.name] - 1) for method, x in costs.items()} | {"seconds": seconds})
            print(shop.name, {key: round(x, 2) for key, x in rows[-1].items()}, flush=True)
        means.append({"files": f"{name} ({len(rows)})"} | {key: np.mean([x[key] for x in rows]) for key in rows[0]})
    print(markdown(means))


if __name__ == "__main__":
    main()
