"""How whole programs are compiled."""

from collections.abc import Callable
from typing import Any

import jax


def jit_program(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit` for a program that no other one calls, since only those may have compiler options.

    On a CPU, LLVM's third level of optimisation takes a third longer than its second, and gives no faster code.
    """
    level = {"xla_backend_optimization_level": 2} if jax.default_backend() == "cpu" else None
    return jax.jit(function, compiler_options=level, **options)
