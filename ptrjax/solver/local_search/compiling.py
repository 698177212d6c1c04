"""Compiling the local search with Numba.

A move reads a few scalars and depends on the one before. XLA cannot run that quickly, nor for any size at once.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """A full disk only costs the time to compile again."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any]) -> Any:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # neither the package nor the home folder can be written
        dispatcher._cache = _OptionalCache(function)  # as cache=True does
    return dispatcher
