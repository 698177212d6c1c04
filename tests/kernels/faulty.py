"""An operation whose kernel fails in a chosen way. A trial's child process imports this too."""

import ctypes
import dataclasses
import functools
import itertools
import os
import signal
import time

import jax
import numpy as np

from ptrjax.kernels.dispatch import Backend, Call, run
from ptrjax.kernels.selftest import Case
from ptrjax.kernels.trials.base import Trial

_calls = itertools.count()


def _on_host(fault, x):
    if fault == "crashes":
        ctypes.string_at(0)
    if fault == "is killed":
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep({"hangs": 1000, "is slow": 0.05, "definition": 0.01}.get(fault, 0))
    call = next(_calls) if fault.startswith("varies") else 0
    return 2 * np.asarray(x) + np.float32(1e-6) * (call >= (3 if fault == "varies later" else 1))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _twice(fault, x):
    return jax.pure_callback(functools.partial(_on_host, fault), jax.ShapeDtypeStruct(x.shape, x.dtype), x)


@_twice.defjvp
def _(fault, primals, tangents):
    return _twice(fault, *primals), (3 if fault == "has a wrong gradient" else 2) * tangents[0]


def definition(x, fault):
    return _twice("crashes" if fault == "XLA crashes" else "definition", x)


def kernel(x, fault):
    if fault == "does not compile":
        raise NotImplementedError("no such layout\nand much more")
    if fault == "has no memory":
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 64.00MiB.")
    return _twice(fault, x) + {"is wrong": 1, "gives NaN": np.nan}.get(fault, 0)


def backends(on_trial=True):
    name = "pallas" if on_trial else "numba"
    tried = Backend(name, f"{__name__}:kernel", on_trial=on_trial, trial=f"{__name__}:trial_for")
    return tried, Backend("xla", f"{__name__}:definition")


CALL = Call("twice", "float32", {"batch": 8, "steps": 8})


def twice(x, fault, implementation="auto", on_trial=True):
    return run(backends(on_trial), implementation, CALL, x, fault)


@dataclasses.dataclass(frozen=True)
class TwiceCase(Case):
    fault: str
    on_trial: bool = True

    def arguments(self, seed=0):
        return self._normal(np.random.default_rng(seed), {"x": (8, 8)}), {}

    def apply(self, variables, constants, implementation):
        return twice(variables["x"], self.fault, implementation, self.on_trial)


def trial_for(call, arguments):
    return Trial(f"twice ({arguments[1]})", TwiceCase(arguments[1]))
