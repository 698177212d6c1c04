"""Every search and every kind of problem that `solve` takes, through the Python calls, with the package's weights."""

import dataclasses

import ptrjax
from benchmarks import files
from benchmarks.suite import case
from benchmarks.timing import first_and_later

# Those of a fixed amount of work. With `seconds`, the time is given, and examples/search_table.py measures the gain.
SEARCHES = {
    "one path": {"starts": 1},
    "all starts": {},
    "symmetries": {"symmetries": True},
    "beam 16": {"starts": 1, "beam": 16},
    "256 samples": {"starts": 1, "samples": 256},
    "256 samples, adapting": {"starts": 1, "samples": 256, "adapt": True},
}
# What is counted: its usual number, and its file.
PROBLEMS = {
    "points of a tour": (100, {"a.tsp": files.tsplib}),
    "rows of a directed matrix": (100, {"a.csv": files.matrix}),
    "nodes of routes": (100, {"a.vrp": files.cvrplib}),
    "nodes with prizes": (100, {"a.oplib": files.oplib}),
    "stops with time windows": (100, {"a.txt": files.solomon}),
    "stops of a workbook": (100, {"a.xlsx": files.workbook}),
    "operations of a job shop": (200, {"a.txt": files.shop}),
}


def cases(setup):
    searches = [("tsp", *x) for x in SEARCHES.items()] + [("tsp_window", "4 passes of pieces", {"pieces": 4})]
    for weights, name, options in searches[: setup.pick(1, None)]:
        for size, count in setup.pick([(5, 2)], [(10, 64), (50, 64), (500, 2)]):
            yield case(f"searching: {name}, {count} tours of {size}", search, setup, weights, size, count, options)
    for what, count in problem_sizes(setup):
        yield case(f"solving: {count:,} {what}", solve, setup, what, count)


def problem_sizes(setup):
    """A tenth of the usual size, the usual size and ten times that."""
    every = [(what, count) for what, (usual, _) in PROBLEMS.items() for count in (usual // 10, usual, 10 * usual)]
    return every[: setup.pick(1, None)]


def search(setup, weights, size, count, options):
    run = ptrjax.pretrained(weights)
    run = dataclasses.replace(run, task=dataclasses.replace(run.task, size=size, min_size=None))
    scores, row = first_and_later(lambda: run.evaluate(count=count, **options), setup.pick(0, 1))
    assert scores["feasible_fraction"] == 1
    yield {"by": "ptrjax"} | row | {"cost": scores["cost"]}


def solve(setup, what, count):
    """At the default effort. `waiting: solve` has the same files as whole processes, with their memory."""
    [path] = files.write(setup.folder / what, PROBLEMS[what][1], setup.seed, count)
    solution, row = first_and_later(lambda: ptrjax.solve(path), 0)
    yield {"by": "ptrjax"} | row | {"cost": float(solution.cost)}
