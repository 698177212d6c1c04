"""What the groups of cases share."""

import functools
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from benchmarks.timing import timed
from ptrjax import kernels
from ptrjax.devices import sharding

PATHS = ("pallas", "cudnn", "numba", "xla")
OURS = (*PATHS, "auto", "ptrjax")  # a row by any other name is a peer's


class Setup(NamedTuple):
    form: str
    peer_python: str
    seed: int
    folder: Path  # for scratch files
    times_xla: bool = True  # on a CPU, where it is never the default

    @property
    def tiny(self):
        return self.form == "tiny"

    def pick(self, tiny, cpu, gpu=None):
        """The value for this form and device."""
        return tiny if self.tiny else cpu if on_cpu() or gpu is None else gpu

    def implementations(self):
        """This device's kernels, then XLA. The tiny form runs only the first."""
        names = ("numba", "xla") if on_cpu() else ("xla",) if kernels.pallas_obstacle() else ("pallas", "xla")
        return self.pick(names[:1], names if self.times_xla else names[:1], names)


class Case(NamedTuple):
    name: str  # its group, a colon, and the rest
    measure: Callable[[], Iterable[dict]]  # rows, each with `by` and, if it is timed, `ms`
    quick: bool = False
    target_ms: float | None = None
    speed_up: float | None = None  # the target over the fastest peer; 2 by default


def case(name, measure, *arguments, **options):
    return Case(name, functools.partial(measure, *arguments), **options)


def on_cpu():
    return jax.default_backend() == "cpu"


def compiled(jitted, *arguments):
    """The program, and its columns: the time to trace and compile, and a device's memory beyond the arguments."""
    start = time.perf_counter()
    program = jitted.lower(*arguments).compile()
    seconds, memory = time.perf_counter() - start, program.memory_analysis()
    size = memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    return program, {"compile s": seconds, "peak MB": size / 1e6}


def training_step(setup, trainer):
    """A step with its data and optimiser. No array may pass between host and device while it runs."""
    steps = setup.pick(1, 2 if trainer.recipe.width < 128 else 1, 20)
    arguments = (trainer.initial_state(), np.int32(steps), np.float32(0), np.float32(0), trainer.setup.data)
    state, *rest = sharding.replicate(arguments, trainer.mesh)
    program, columns = compiled(trainer.train_steps, state, *rest)

    def run():
        nonlocal state
        with jax.transfer_guard("disallow"):
            state, metrics = jax.block_until_ready(program(state, *rest))
        assert np.isfinite(metrics["loss"].total)

    times = timed(run, setup.pick(0, 1.5))
    return times | {"ms": times["ms"] / steps} | columns
