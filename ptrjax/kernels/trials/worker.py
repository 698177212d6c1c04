"""The child process's program: it reads pickled requests, runs each trial, and reports as it goes."""

import faulthandler
import json
import pickle
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from ptrjax.kernels.selftest import TOLERANCES
from ptrjax.kernels.trials.base import MARK, Phase, Subject, Verdict, failure

_TIMING_SECONDS = 0.2
_BURST = 10  # calls that are queued at once, so that the device does not wait for Python


def measure(case: Subject, implementation: str, enter: Callable[[Phase], None]) -> Verdict:
    """Checks that a back end matches the definition and repeats exactly, then times it. `enter` reports each phase."""
    enter("inputs")
    inputs = jax.block_until_ready(case.inputs())
    enter("kernel")
    kernel = jax.jit(case.program(implementation))
    first = jax.device_get(kernel(*inputs))
    is_xla = implementation == "xla"  # which may add in any order on a GPU
    repeats = is_xla or _same_bits(first, kernel(*inputs))
    enter("xla")
    with ThreadPoolExecutor(1) as pool:  # compiling is most of a trial, and these two can do it side by side
        xla = pool.submit(lambda: kernel if is_xla else jax.jit(case.program("xla")).lower(*inputs).compile())
        error, tolerance = case.error_of(first, inputs), TOLERANCES[case.dtype]
    if not error <= tolerance:
        return Verdict("wrong", f"it is wrong by {error:.2g}, where the limit is {tolerance:g}", error)
    if is_xla:
        return Verdict("right", "", error, 1.0)
    if repeats:
        xla_seconds, _ = _timed(xla.result(), inputs)
        enter("kernel")
        seconds, last = _timed(kernel, inputs)
        if _same_bits(first, last):
            slower = f"it takes {seconds / xla_seconds:.2f} times as long as XLA" if seconds >= xla_seconds else ""
            return Verdict("right", slower, error, xla_seconds / seconds)
    return Verdict("wrong", "it gave two different results for the same inputs", error)


def _same_bits(a: Any, b: Any) -> bool:
    pairs = zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True)
    return all(np.asarray(x).tobytes() == np.asarray(y).tobytes() for x, y in pairs)


def _timed(program: Callable[..., Any], inputs: tuple[Any, ...]) -> tuple[float, Any]:
    """Returns the best time of a call in seconds, since an idle GPU starts at a low clock rate, and the last result."""
    result = jax.block_until_ready(program(*inputs))
    times: list[float] = []
    burst = 1 if jax.default_backend() == "cpu" else _BURST
    while len(times) < 3 or sum(times) < _TIMING_SECONDS:
        start = time.perf_counter()
        for _ in range(burst):
            del result
            result = program(*inputs)
        jax.block_until_ready(result)
        times.append(time.perf_counter() - start)
    return min(times) / burst, result


def _say(**message: Any) -> None:
    print(f"\n{MARK}{json.dumps(message)}", flush=True)  # native code may have left a line unfinished


def _answer(device_kind: str, case: Subject, implementation: str, seconds: float) -> Verdict:
    phase: Phase = "start"

    def enter(name: Phase) -> None:
        nonlocal phase
        phase = name
        # The parent stops a phase that hangs. If the parent has been killed, this does.
        faulthandler.dump_traceback_later(2 * seconds, exit=True)
        _say(phase=name)

    try:
        if (found := jax.devices()[0].device_kind) != device_kind:  # as when a GPU admits only one process
            return failure("crashed", phase, f"found {found} in place of {device_kind}")
        return measure(case, implementation, enter)
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0][:200]
        return failure("crashed", phase, f"raised {type(error).__name__}: {first_line}", str(error))
    finally:
        faulthandler.cancel_dump_traceback_later()


def main(device_kind: str, ordinal: str) -> None:
    jax.config.update("jax_cuda_visible_devices", ordinal)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        _say(verdict=_answer(device_kind, *pickle.load(sys.stdin.buffer)))
        jax.clear_caches()


if __name__ == "__main__":
    main(*sys.argv[1:])
