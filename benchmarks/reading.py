"""Every reader, at a tenth of the usual size, the usual size and ten times that."""

import tracemalloc

import numpy as np

import ptrjax
from benchmarks import files
from benchmarks.suite import case
from benchmarks.timing import timed
from ptrjax.corpus import Vocabulary, load_corpus, read_pairs
from ptrjax.formats import read_examples, read_problem
from ptrjax.training import SummaryRecipe


def _problem(path):
    return len(read_problem(path))


def _day(path, matrix=None):
    return len(read_problem(path, capacity=200, **{"matrix": matrix} if matrix else {"speed": 60}))


def _shop(path):
    return read_problem(path).durations.size


def _corpus(path, *_):
    return len(load_corpus(read_pairs(path), SummaryRecipe().limits(), Vocabulary()).ids)


def _scored(path, references):
    return ptrjax.score_predictions(path, references)["instances"]


# What is counted: its usual number, the function that reads and counts it, and the files that this takes.
READERS = {
    "TSPLIB nodes": (4096, _problem, {"a.tsp": files.tsplib}),
    "CVRPLIB nodes": (1000, _problem, {"a.vrp": files.cvrplib}),
    "OPLib nodes": (200, _problem, {"a.oplib": files.oplib}),
    "stops in Solomon's format": (100, _problem, {"a.txt": files.solomon}),
    "stops of a day": (200, _day, {"a.csv": files.day}),
    "stops with a list of roads": (100, _day, {"a.csv": files.day, "roads.csv": files.roads}),
    "stops with OSRM's matrices": (200, _day, {"a.csv": files.day, "roads.json": files.osrm}),
    "stops in a workbook with a matrix": (100, _problem, {"a.xlsx": files.workbook}),
    "rows of a cost matrix": (100, _problem, {"a.csv": files.matrix}),
    "operations of a job shop": (500, _shop, {"a.txt": files.shop}),
    "labelled examples": (10_000, lambda path: len(read_examples(path)), {"a.jsonl": files.examples}),
    "Java methods": (5000, _corpus, {"A.java": files.java}),
    "Python functions": (5000, _corpus, {"a.py": files.python}),
    "Funcom lines": (10_000, _corpus, {"a.tsv": files.funcom}),
    "methods in JSON lines": (10_000, _corpus, {"a.jsonl": files.methods}),
    "NeuralCodeSum lines": (
        10_000,
        _corpus,
        {"code.original": files.code_lines, "javadoc.original": files.summary_lines},
    ),
    "predictions, with their scores": (1000, _scored, {"a.txt": files.summary_lines, "test.jsonl": files.methods}),
}


def cases(setup):
    for what, (usual, *_) in READERS.items():
        for count in setup.pick([8], [usual // 10, usual, 10 * usual]):
            yield case(f"reading: {count:,} {what}", measure, setup, what, count, quick=count == usual)


def measure(setup, what, count):
    _, read, makers = READERS[what]
    paths = files.write(setup.folder / what, makers, setup.seed, count)
    times = timed(lambda: read(*paths), setup.pick(0, 0.1))
    tracemalloc.start()
    assert read(*paths) == count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield {"by": "ptrjax", **times, "peak MB": peak / 1e6}
    if files.matrix in makers.values():
        yield {"by": "numpy.loadtxt", **timed(lambda: np.loadtxt(paths[0], delimiter=","), setup.pick(0, 0.1))}
