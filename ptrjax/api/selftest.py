"""What `auto` takes on this machine, whether it is right, and how much faster than XLA it is."""

import importlib.metadata
import math
import platform
from collections.abc import Iterator
from typing import NamedTuple

import jax

import ptrjax
from ptrjax.decoding.selftest import PathScoresCase, RolloutCase
from ptrjax.devices.machine import device_dtype
from ptrjax.kernels import gpus
from ptrjax.kernels.dispatch import Call, choices_in
from ptrjax.kernels.gather import api as gather
from ptrjax.kernels.selftest import TOLERANCES, GatherCase, GlimpseCase, GRUCase, MatmulCase, PointerCase
from ptrjax.kernels.trials import child
from ptrjax.kernels.trials.base import Outcome, Subject
from ptrjax.kernels.trials.verdicts import verdict_on
from ptrjax.tasks import TSP

_PATIENT_SECONDS = 300  # for a back end that `auto` takes in any case, so that a slow machine does not fail it


class KernelCheck(NamedTuple):
    """What `check` measured for one back end of one operation.

    Attributes:
        name: describes the test case.
        implementation: the back end.
        error: the worst over outputs and gradients, relative to each one's largest magnitude; NaN if unknown.
        tolerance: the largest error that is accepted.
        operation: the operation's name.
        taken: whether "auto" takes this back end.
        speed_up: XLA's time over its own; NaN if unknown.
        outcome: "right", "wrong", "crashed", "hung" or "untried".
        reason: what is wrong with it, if anything.
    """

    name: str
    implementation: str
    error: float
    tolerance: float
    operation: str
    taken: bool
    speed_up: float
    outcome: Outcome
    reason: str

    @property
    def passed(self) -> bool:
        """A kernel that could not be tried has not failed, unless `auto` takes it."""
        return self.outcome == "right" or (self.outcome == "untried" and not self.taken)


def environment() -> dict[str, str]:
    """Versions and devices."""
    versions = {name: importlib.metadata.version(name) for name in ("jax", "flax", "optax", "orbax-checkpoint")}
    smallest = Call("take_rows", "float32", {})
    numba = next(x.obstacle(smallest) for x in gather.BACKENDS if x.name == "numba")
    obstacles = {"numba": numba, "pallas": gpus.pallas_obstacle(), "cudnn": gpus.cudnn_obstacle()}
    kernels = {name: f"not used: {x}" if x else "available" for name, x in obstacles.items()}
    if obstacles["pallas"] and not gpus.portable_obstacle():
        kernels["pallas"] = "available for the dot pointer only"
    return {
        "ptrjax": ptrjax.__version__,
        **versions,
        "python": platform.python_version(),
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        **kernels,
    }


def cases() -> dict[str, Subject]:
    """A case for each operation that this kind of device has kernels for, shaped as in its default recipes."""
    on_cpu, dtype = jax.default_backend() == "cpu", device_dtype()
    items, width, heads = (50, 64, 4) if on_cpu else (100, 128, 8)
    steps = 10 * items
    rollout = RolloutCase(TSP(items), 4, items, True, width=width, num_heads=heads, dtype=dtype, num_layers=0)
    of_a_cpu: dict[str, Subject] = {
        "decoding_step": rollout,
        "path_scores": PathScoresCase(4, steps, items, width, heads),
        "matmul": MatmulCase(8 * items, width, 4 * width),
    }
    return {
        **(of_a_cpu if on_cpu else {"rollout": rollout}),
        "masked_attention": GlimpseCase(4, steps, items, width, heads, gathered=False, dtype=dtype),
        "take_rows": GatherCase(4, steps, items, width, dtype=dtype),
        "dot_pointer_target": PointerCase("dot", "index", 4, steps, items, width, bias="table", clip=10.0, dtype=dtype),
        "additive_pointer_log_softmax": PointerCase("additive", "all", 4, items, items, width, dtype=dtype),
        "gru": GRUCase(32, 50, 256, dtype=dtype),
    }


def check() -> Iterator[KernelCheck]:
    """Checks this machine's kernels against their definitions in full float32, and times them against XLA.

    It all runs in a child process, so a crash is reported as a result. On a GPU these are the trials that
    `implementation="auto"` relies on, and their verdicts replace the saved ones.

    Returns:
        An iterator of `KernelCheck` records. For each operation there is one for each kernel that "auto" rejects, and
        then one for the back end that it takes.
    """
    try:
        for operation, case in cases().items():
            yield from _check_operation(operation, case)
    finally:
        child.stop()


def _check_operation(operation: str, case: Subject) -> Iterator[KernelCheck]:
    choices = choices_in(case.program("auto"), *jax.eval_shape(case.inputs))
    backends, call, arguments = next(x for x in choices if x.call.operation == operation)
    for backend in (x for x in backends if not x.obstacle(call)):
        if backend.on_trial:
            trial = backend.trial_for(call, arguments)
            tried, verdict = trial.case, verdict_on(backend.name, trial, again=True)
        else:
            tried, verdict = case, child.run_trial(case, backend.name, _PATIENT_SECONDS)
        taken = verdict.won if backend.on_trial else backend.by_default()
        error, speed_up = (math.nan if x is None else x for x in (verdict.error, verdict.speed_up))
        reason = verdict.reason or ("" if taken else "it is not the default on this platform")
        measured = str(tried), backend.name, error, TOLERANCES[tried.dtype], call.operation
        yield KernelCheck(*measured, taken, speed_up, verdict.outcome, reason)
        if taken:
            return
