"""Gaps on real files: the network alone, with polish, and polish from nearest-neighbour starts at equal time.

    python -m benchmarks.solving tsplib/optimal.csv cvrplib/best_known.csv

Each table has the column `name`, and the best known cost last. The files lie beside it. With --peer-python, PyVRP
gets the same time, and ten times that; and LKH makes one run of each tour.
"""

import argparse
import collections
import csv
import tempfile
import time
from pathlib import Path

import numpy as np

import ptrjax
from benchmarks.report import markdown
from benchmarks.timing import peer
from ptrjax import solver
from ptrjax.devices.memory import bucket


def nearest_neighbour(problem: ptrjax.Problem, first: int) -> np.ndarray:
    costs, depot = problem.costs(), None if problem.demands is None else problem.start
    demands = np.zeros(len(problem)) if depot is None else problem.demands
    left, path, room = np.arange(len(problem)) != depot, [], problem.capacity or 0
    while left.any():
        fitting = left & (demands <= room)
        stop = depot if not fitting.any() else np.where(fitting, costs[path[-1]], np.inf).argmin() if path else first
        path.append(stop)
        left[stop], room = False, problem.capacity if stop == depot else room - demands[stop]
    return np.array(path)


def nearest_neighbours(problems, deadline, seed):
    return [[nearest_neighbour(x, first) for first in np.linspace(0, len(x) - 1, 8, dtype=int)] for x in problems]


def classical(python: str, module: str, problem: ptrjax.Problem, *options: float) -> dict:
    rows = problem.rows_from_start()
    demands = np.zeros(len(problem)) if problem.demands is None else problem.demands[rows]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        costs = np.int64(problem.costs(rows))
        np.savez(file.name, costs=costs, demands=np.int64(demands), capacity=problem.capacity or 1)
        return peer(python, module, file.name, *options)[0]


def group_of(problem: ptrjax.Problem) -> str:
    if problem.demands is not None:
        return "CVRPLIB"
    if problem.matrix is not None:
        return "TSPLIB matrices"
    return f"TSPLIB coordinates, {'up to' if len(problem) <= 200 else 'over'} 200 nodes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--peer-python")
    arguments = parser.parse_args()
    ptrjax.use_all_cores()
    groups, compiled = collections.defaultdict(list), set()
    for table in arguments.tables:
        for entry in csv.DictReader(table.read_text().splitlines()):
            file = next(x for x in table.parent.glob(f"{entry['name']}.*") if x.suffix in (".tsp", ".vrp"))
            problem, best = ptrjax.formats.read_problem(file).stated(), float([*entry.values()][-1])
            # linhp318's published optimum leaves out its fixed edge.
            best += sum(problem.between(*map(np.array, edge)) for edge in problem.fixed_edges)
            alone = ptrjax.solve(problem, polish=False)
            if (program := (bucket(len(problem)), problem.demands is None)) not in compiled:
                ptrjax.solve(problem)
                compiled.add(program)
            started = time.perf_counter()
            polished = ptrjax.solve(problem)
            seconds = time.perf_counter() - started
            (control,) = solver.search([problem], nearest_neighbours, seconds=seconds)
            costs = {"network": alone.cost, "with polish": polished.cost, "nearest neighbour, polish": control.cost}
            row, python = {"seconds": seconds}, not problem.fixed_edges and arguments.peer_python
            for factor in (1, 10) if python else ():
                costs[f"PyVRP, {factor}x the time"] = classical(python, "vehicles", problem, factor * seconds)["cost"]
            if python and problem.demands is None:
                found = classical(python, "lkh", problem)
                costs["LKH"], row["LKH's seconds"] = found["cost"], found["seconds"]
            row |= {name: 100 * (cost / best - 1) for name, cost in costs.items()}
            groups[group_of(problem)].append(row)
            print(entry["name"], {name: round(float(x), 2) for name, x in row.items()}, flush=True)
    means = [
        {"files": f"{name} ({len(rows)})"} | {key: np.mean([x[key] for x in rows if key in x]) for key in rows[0]}
        for name, rows in groups.items()
    ]
    print(markdown(means))


if __name__ == "__main__":
    main()
