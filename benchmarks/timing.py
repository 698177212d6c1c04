"""How every time is taken. It imports neither JAX nor PyTorch, since both sides use it."""

import json
import statistics
import subprocess
import time
from pathlib import Path

_LONG_SECONDS = 10


def timed(call, seconds=1.5, is_warm=False):
    """The median, and the range between quartiles, of calls that wait for their result.

    One call warms up. Then at least five are timed, or three where a call outlasts `seconds`. Only one is, if that
    is 0 or the call is very long.
    """
    if not is_warm:
        call()
    times = []
    while len(times) < (1 if not seconds else 3 if min(times, default=0) > seconds else 5) or (
        sum(times) < seconds and len(times) < 200
    ):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if times[0] > _LONG_SECONDS:
            break
    low, median, high = statistics.quantiles(times if len(times) > 1 else times * 2, method="inclusive")
    return {"ms": 1e3 * median, "spread %": 100 * (high - low) / median}


def first_and_later(call, seconds):
    """The first call's result, and the columns. That call's extra time is that of tracing and compiling."""
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    times = timed(call, seconds, is_warm=True)
    return result, times | {"compile s": max(0.0, first - times["ms"] / 1e3)}


class PeerError(Exception):
    """A peer is missing or broken, which says nothing against our own rows."""


def peer(python, module, *arguments):
    """The rows of a peer's case, from a process of its own; none without a Python that has the peers."""
    if not python:
        return []
    command = [python, "-m", f"benchmarks.peers.{module}", *map(json.dumps, arguments)]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    if result.returncode:
        raise PeerError([f"status {result.returncode}", *result.stderr.strip().splitlines()][-1])
    return json.loads(result.stdout.splitlines()[-1])
