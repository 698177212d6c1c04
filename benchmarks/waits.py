"""What a user waits for: whole processes, with an empty compilation cache and then with a warm one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import files, searching
from benchmarks.suite import case
from benchmarks.timing import timed
from ptrjax.corpus.languages import open_source
from ptrjax.tasks import BY_NAME

_CALLS = """
import time; times = [time.perf_counter()]
import numpy, ptrjax; ptrjax.use_all_cores(); solve = ptrjax.solve
for seed in range(2): times.append(time.perf_counter()); solve(numpy.random.default_rng(seed).random(({}, 2)))
print(*numpy.diff([*times, time.perf_counter()]))
"""
_COUNTED = """
import atexit, jax, ptrjax.cli
names = []
jax.monitoring.register_event_duration_secs_listener(lambda event, _, **x: names.append((event, x.get("fun_name"))))
atexit.register(lambda: print(names.count(("/jax/core/compile/backend_compile_duration", "jit(best)"))))
ptrjax.cli.main()
"""
# A process inherits its parent's peak memory, so a small one stands between.
_MEASURED = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(f"\\n{usage.ru_maxrss}")
sys.exit(bool(status))
"""
_DATA = {"labelled": "--data=a.jsonl", "summarize": "--data=A.java"}
_COMMANDS = {
    "eval": "eval labelled",
    "predict": "predict labelled a.jsonl",
    "eval with a beam": "eval tsp --count=64 --beam=16",
    "eval, adapting": "eval tsp --count=64 --samples=256 --adapt",
    "eval of a summariser": "eval summarize --data=test.jsonl",
    "compare": "compare a.txt b.txt --data=test.jsonl",
    "check": "check",
}


def cases(setup):
    yield case("waiting: ptrjax --help", show_help, setup, quick=True, target_ms=300)
    yield case("waiting: solve in Python", calls, setup, quick=True)
    for task in setup.pick(["sort", "labelled"], BY_NAME):  # the others differ only in what `training:` runs
        yield case(f"waiting: train {task}", train, setup, task, quick=task == "sort")
    for name, command in _COMMANDS.items():
        if not setup.tiny or name in ("eval", "predict"):  # the tests of each command run the others
            yield case(f"waiting: {name}", use, setup, command.split())
    for what, count in searching.problem_sizes(setup):
        is_quick = (what, count) == ("points of a tour", 100)
        yield case(f"waiting: solve {count:,} {what}", solve, setup, what, count, quick=is_quick)
    for count in setup.pick([1], [1, 10_000]):
        yield case(f"waiting: summarize {count:,} or more functions", summarize, setup, count)
    yield case(f"waiting: solve {setup.pick(2, 100)} files of different sizes", many_files, setup)


def _workplace(setup):
    folder = setup.folder / "waits"
    if not folder.exists():
        scored = {"test.jsonl": files.methods, "a.txt": files.summary_lines, "b.txt": files.summary_lines}
        files.write(folder, {"a.jsonl": files.examples} | scored, setup.seed, setup.pick(20, 1000))
        files.write(folder, {"A.java": files.java}, setup.seed, setup.pick(5, 200))
    return folder


def _process(setup, cache, *arguments):
    """Its columns, and what it printed. The first step is when the progress bar says so."""
    kernels = {} if setup.tiny else {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}  # with the trials' verdicts
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path[1:]])  # ptrjax may not be installed
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": path} | kernels
    start, row, said = time.perf_counter(), {}, b""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-S", "-c", _MEASURED, *arguments]
    with subprocess.Popen(command, cwd=_workplace(setup), env=environment, **pipes) as process:
        while block := process.stdout.read1():
            said += block
            if b"step 1," in said:
                row.setdefault("first step s", time.perf_counter() - start)
    assert process.returncode == 0, said.decode()[-2000:]
    printed, _, peak = said.decode().rstrip().rpartition("\n")
    return {"ms": 1e3 * (time.perf_counter() - start), "peak MB": int(peak) / 1e3} | row, printed


def _caches(setup):
    cache = tempfile.mkdtemp(dir=setup.folder)
    return [(state, cache) for state in setup.pick(["cold"], ["cold", "warm"])]


def show_help(setup):
    cache = str(setup.folder)
    yield {"by": "ptrjax", **timed(lambda: _process(setup, cache, "-m", "ptrjax", "--help"), setup.pick(0, 1))}


def calls(setup):
    for state, cache in _caches(setup):
        seconds = _process(setup, cache, "-c", _CALLS.format(setup.pick(5, 100)))[1].split()[-3:]
        for part, x in zip(("import", "first call", "second call"), seconds, strict=True):
            yield {"by": "ptrjax", "part": f"{part}, {state}", "ms": 1e3 * float(x)}


def train(setup, task):
    """One step, with the saving and the closing test."""
    small = ["--set=width=16", "--set=optimizer=sgd", "--set=num_layers=0"]
    options = [_DATA.get(task, setup.pick("--size=4", "--seed=0")), *setup.pick(small, [])]
    for state, cache in _caches(setup):
        is_for_use = task == "labelled" and not (_workplace(setup) / task).exists()  # others would hide shipped weights
        out = task if is_for_use else tempfile.mkdtemp(dir=setup.folder)
        row, _ = _process(setup, cache, "-m", "ptrjax", "train", task, "--steps=1", f"--out={out}", *options)
        limit = 5 if state == "warm" else setup.pick(20, 20, 45)
        yield {"by": "ptrjax", "part": state, **row, "of target": row["first step s"] / limit}


def use(setup, command):
    if "labelled" in command and not (_workplace(setup) / "labelled").exists():
        next(train(setup, "labelled"))
    for state, cache in _caches(setup):
        yield {"by": "ptrjax", "part": state} | _process(setup, cache, "-m", "ptrjax", *command)[0]


def solve(setup, what, count):
    yield from use(setup, ["solve", *files.write(setup.folder / what, searching.PROBLEMS[what][1], setup.seed, count)])


def summarize(setup, count):
    """The package's weights, on the first modules of Python's standard library."""
    modules, total = [], 0
    for file in sorted(Path(os.__file__).parent.rglob("*.py")):
        if total < count and not {"test", "site-packages"} & set(file.parts) and file.name[0] != "_":
            modules.append(file)
            total += len(open_source(file).methods)
    for state, cache in _caches(setup):
        row, said = _process(setup, cache, "-m", "ptrjax", "summarize", *modules)
        assert said.count(".py:") >= total
        yield {
            "by": "ptrjax",
            "part": f"{total:,}, {state}",
            **row,
            "of target": row["ms"] / (2e3 if count == 1 else 3e4),
        }


def many_files(setup):
    random, sizes = (
        np.random.default_rng(setup.seed),
        setup.pick([5, 6], np.geomspace(5, 1000, 100) + np.arange(100) / 5),
    )
    paths = [_workplace(setup) / f"{number}.tsp" for number in range(len(sizes))]
    for path, size in zip(paths, random.permutation(sizes), strict=True):
        path.write_text(files.tsplib(random, int(size)))
    row, said = _process(setup, _caches(setup)[0][1], "-c", _COUNTED, "solve", *paths)
    compilations = int(said.split()[-1])
    assert compilations > 0
    yield {"by": "ptrjax", **row, "compilations": compilations, "of target": compilations / 8}
