"""How the checks report a fault."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np


class TaskError(ValueError):
    """Raised by `check_task` when a task breaks its contract. The message says what to change."""


class NetError(ValueError):
    """Raised by `check_net` when a network breaks its contract. The message says what to change."""


def require(kind: type[ValueError], holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise kind(fault)


@contextlib.contextmanager
def calling(kind: type[ValueError], what: str) -> Iterator[None]:
    """Turns any exception from the author's own code into one of this `kind`, which names `what` was called."""
    try:
        yield
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise kind(
            f"{what} cannot be traced by JAX. Use jax.numpy, `where` in place of `if`, and shapes that do not depend "
            f"on values. ({str(error).splitlines()[0]})"
        ) from error
    except Exception as error:  # the author's code may raise anything
        raise kind(f"{what} raised {type(error).__name__}: {error}") from error
