"""Gaps on real files: the network alone, with polish, and polish from nearest-neighbour starts at equal time.

    python -m benchmarks.solving tsplib/optimal.csv cvrplib/best_known.csv

Each table has the column `name`, and the best known cost last. The files lie beside it.
"""

import argparse
import collections
import csv
import time
from pathlib import Path

import numpy as np

import ptrjax
from benchmarks.timing import header, row
from ptrjax import solver

COLUMNS = ("network", "network, equal time", "network and polish", "nearest neighbour and polish, equal time")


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


def group_of(problem: ptrjax.Problem) -> str:
    if problem.demands is not None:
        return "CVRPLIB"
    if problem.matrix is not None:
        return "TSPLIB matrices"
    return f"TSPLIB coordinates, {'up to' if len(problem) <= 200 else 'over'} 200 nodes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    tables = parser.parse_args().tables
    ptrjax.use_all_cores()
    groups, compiled = collections.defaultdict(list), set()
    header("file", "seconds", *COLUMNS)
    for table in tables:
        for entry in csv.DictReader(table.read_text().splitlines()):
            file = next(x for x in table.parent.glob(f"{entry['name']}.*") if x.suffix in (".tsp", ".vrp"))
            problem, best = ptrjax.formats.read_problem(file).stated(), float([*entry.values()][-1])
            # linhp318's published optimum leaves out its fixed edge.
            best += sum(problem.between(*map(np.array, edge)) for edge in problem.fixed_edges)
            alone = ptrjax.solve(problem, polish=False)
            if (program := (solver.proposals.bucket(problem), problem.demands is None)) not in compiled:
                started = time.perf_counter()
                ptrjax.solve(problem, polish=False)
                ptrjax.solve(problem, polish=False, seconds=3 * (time.perf_counter() - started))
                ptrjax.solve(problem, seconds=0.01)
                compiled.add(program)
            started = time.perf_counter()
            polished = ptrjax.solve(problem)
            seconds = time.perf_counter() - started
            sampled = ptrjax.solve(problem, polish=False, seconds=seconds)
            (control,) = solver.search([problem], nearest_neighbours, seconds=seconds)
            result = [seconds, *(100 * (x.cost / best - 1) for x in (alone, sampled, polished, control))]
            groups[group_of(problem)].append(result)
            row(entry["name"], *(f"{x:.2f}" for x in result))
    for name, results in groups.items():
        row(f"**{name}** ({len(results)})", *(f"{x:.2f}" for x in np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
