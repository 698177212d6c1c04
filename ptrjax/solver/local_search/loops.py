"""How the searches' loops are compiled, and their random numbers.

The loops allocate nothing, so they do without Numba's reference counts, which cost more than a move does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ptrjax.solver.local_search.compiling import compiled

_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}


def entry(function: Callable[..., Any]) -> Any:
    """A loop that Python calls."""
    dispatcher = compiled(function)
    dispatcher.targetoptions.update(_OPTIONS)
    return dispatcher


def inner[F: Callable[..., Any]](function: F) -> F:
    """A part of such loops. It gets no wrapper for Python, which would take longer to compile than it does."""
    return register_jitable(error_model="numpy", **_OPTIONS)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A part so small, or so often called, that passing it a search's arrays would be most of its time."""
    return register_jitable(error_model="numpy", forceinline=True, **_OPTIONS)(function)


def generator(seed: int) -> np.ndarray:
    """The state that `uniform` takes."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


@inlined
def uniform(state: np.ndarray) -> float:
    """From 0 up to 1: the high bits of Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@inlined
def below(state: np.ndarray, count: float) -> int:
    return int(uniform(state) * count)
