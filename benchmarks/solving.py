"""Gaps on real files: the network alone, with polish, and the same polish from a classical start at equal time.

    python -m benchmarks.solving tsplib/optimal.csv atsp/best_known.csv cvrplib/best_known.csv large/best_known.csv

Each table has the columns `name`, and `best_known` or `optimal`. The files lie beside it. The classical start is
greedy edges for a tour, and savings for routes. With --seconds, each search gets that long in place of the default
effort. With --peer-python, PyVRP gets the same time, and ten times that; and LKH makes one run of each tour.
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
from benchmarks.starts import classical_starts
from benchmarks.timing import peer
from ptrjax import solver
from ptrjax.devices.memory import BUCKETS, bucket
from ptrjax.formats.problem import MAX_MATRIX_NODES


def classical(python: str, module: str, problem: ptrjax.Problem, *options: float) -> dict:
    rows = problem.rows_from_start()
    demands = np.zeros(len(problem)) if problem.demands is None else problem.demands[rows]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        costs = np.int64(problem.costs(rows))
        np.savez(file.name, costs=costs, demands=np.int64(demands), capacity=problem.capacity or 1)
        return peer(python, module, file.name, *options)[0]


def group_of(problem: ptrjax.Problem) -> str:
    if problem.demands is not None:
        return f"vehicles, {'up to' if len(problem) <= 200 else 'over'} 200 nodes"
    if problem.is_directed():
        return "directed matrices"
    if problem.matrix is not None:
        # Most costs of brg180 are 0 or huge, so a start that is one road off has a gap that would swamp the mean.
        return "brg180" if problem.name == "brg180" else "symmetric matrices"
    sizes = "up to 200" if len(problem) <= 200 else "201 to 1,002" if len(problem) <= 1002 else "over 1,002"
    return f"tours, {sizes} points"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="of the files to solve")
    arguments = parser.parse_args()
    ptrjax.use_all_cores()
    groups, compiled = collections.defaultdict(list), set()
    for table in arguments.tables:
        for entry in csv.DictReader(table.read_text().splitlines()):
            if arguments.only and entry["name"] not in arguments.only:
                continue
            file = next(x for x in table.parent.glob(f"{entry['name']}.*") if x.suffix in (".tsp", ".atsp", ".vrp"))
            problem, best = (
                ptrjax.formats.read_problem(file).stated(),
                float(entry.get("best_known") or entry["optimal"]),
            )
            # linhp318's published optimum leaves out its fixed edge.
            best += sum(problem.between(*map(np.array, edge)) for edge in problem.fixed_edges)
            alone = ptrjax.solve(problem, polish=False, seconds=arguments.seconds)
            if (program := (bucket(min(len(problem), BUCKETS[-1])), problem.demands is None)) not in compiled:
                ptrjax.solve(problem, seconds=arguments.seconds)
                compiled.add(program)
            started = time.perf_counter()
            polished = ptrjax.solve(problem, seconds=arguments.seconds)
            seconds = time.perf_counter() - started
            (control,) = solver.search([problem], classical_starts, seconds=seconds)
            costs = {
                "network alone": alone.cost,
                "network's start": polished.network_cost,
                "with polish": polished.cost,
            }
            costs |= {"classical start": control.network_cost, "that with polish": control.cost}
            is_for_peers = not problem.fixed_edges and len(problem) <= MAX_MATRIX_NODES  # they are given a matrix
            row, python = {"seconds": seconds}, is_for_peers and arguments.peer_python
            for factor in (1, 10) if python else ():
                costs[f"PyVRP, {factor}x the time"] = classical(python, "vehicles", problem, factor * seconds)["cost"]
            if python and problem.demands is None and not problem.is_directed():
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
