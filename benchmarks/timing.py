"""How every figure is taken. It imports neither JAX nor PyTorch, since both sides use it."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def median_ms(call: Callable[[], Any], seconds: float = 2.0) -> float:
    """The median over at least five calls after two to warm up, or over three after one where a call takes seconds.

    `call` must wait for its result.
    """
    call()
    times: list[float] = []
    while len(times) < (3 if min(times, default=0) > seconds else 6) or (sum(times) < seconds and len(times) < 200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times if len(times) == 3 else times[1:])


def peer(python: str, *arguments: Any, module: str = "peers") -> dict[str, Any]:
    """Runs a case of a peer in a process of its own."""
    command = [python, "-m", f"benchmarks.{module}", *map(str, arguments)]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(result.stdout.splitlines()[-1])


def row(*cells: Any) -> None:
    print("|", " | ".join(f"{x:.4g}" if isinstance(x, float) else str(x) for x in cells), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))
