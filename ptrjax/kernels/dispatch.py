"""Chooses among an operation's back ends: its kernels, and the jax.numpy definition that XLA compiles."""

import contextvars
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import jax

from ptrjax.kernels.derivatives import differentiable
from ptrjax.kernels.gpus import is_offline, pallas_obstacle, portable_obstacle
from ptrjax.kernels.trials.base import Trial
from ptrjax.kernels.trials.verdicts import verdict_on

Implementation = Literal["auto", "xla", "pallas", "cudnn", "numba"]
"""The back end that computes an operation.

"xla" is the `jax.numpy` definition, "numba" the CPU kernels, "pallas" the GPU kernels and "cudnn" NVIDIA's attention.
Naming a kernel that cannot run raises a ValueError. "auto" takes a kernel wherever one can run and is trusted, and
otherwise XLA.
"""

_TRIAL = "ptrjax.kernels.trials.shapes:trial_for"
_FEWEST_ROWS = 64  # a smaller call, such as those that initialise a network, has too little to gain from a trial


class Call(NamedTuple):
    """A summary of one call of an operation: all that decides whether a back end can take it, and how fast it is."""

    operation: str
    dtype: str
    sizes: Mapping[str, int]


class Backend(NamedTuple):
    """One way to compute an operation. Each operation lists its back ends, the preferred first and the definition last.

    Attributes:
        name: the value of `implementation` that selects it.
        function: "module:name" of a function `(operands, options) -> result`. It is imported on first use, since that
            can be slow.
        obstacle: returns the reason why it cannot take a call on this machine, or None if it can.
        on_trial: if true, "auto" takes it only where a trial on this machine found it right and faster than XLA.
        by_default: for a back end that is not on trial, returns whether "auto" may take it on this platform.
        trial: "module:name" of a function `(call, arguments) -> Trial`, which builds the test case for a call.
    """

    name: str
    function: str
    obstacle: Callable[[Call], str | None] = lambda call: None
    on_trial: bool = False
    by_default: Callable[[], bool] = lambda: True
    trial: str = _TRIAL

    def load(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(self.function)

    def trial_for(self, call: Call, arguments: Any) -> Trial:
        return pkgutil.resolve_name(self.trial)(call, arguments)


class Choice(NamedTuple):
    """The arguments of one call of `choose`, as `choices_in` records them."""

    backends: Sequence[Backend]
    call: Call
    arguments: Any


_choices = contextvars.ContextVar[list[Choice] | None]("choices", default=None)


def pallas_backend(
    function: str,
    objection: Callable[[Call], str | None],
    trial: str = _TRIAL,
    is_portable: Callable[[Call], bool] = lambda call: False,
) -> Backend:
    """Declares a kernel for Hopper GPUs, or for others too in the calls for which it `is_portable`.

    `objection` says why it cannot take a call's shapes or dtype.
    """

    def obstacle(call: Call) -> str | None:
        odd_dtype = call.dtype not in ("bfloat16", "float32") and f"they take bfloat16 or float32, not {call.dtype}"
        return (portable_obstacle() if is_portable(call) else pallas_obstacle()) or odd_dtype or objection(call)

    return Backend("pallas", function, obstacle, on_trial=True, trial=trial)


def choose(backends: Sequence[Backend], implementation: Implementation, call: Call, arguments: Any = None) -> Backend:
    """Returns the back end for a call. If `implementation` names one that cannot take it, that is a ValueError.

    An operation that has no kernel of the named kind uses its definition. `arguments` are passed on to `Backend.trial`.
    """
    if implementation not in get_args(Implementation):
        raise ValueError(f"implementation must be 'auto', 'xla', 'pallas', 'cudnn' or 'numba', not {implementation!r}")
    if (choices := _choices.get()) is not None:
        choices.append(Choice(backends, call, arguments))
        return backends[-1]
    for backend in backends:
        if backend.name == implementation:
            if obstacle := backend.obstacle(call):
                title = "cuDNN" if backend.name == "cudnn" else backend.name.title()
                raise ValueError(f"The {title} kernels cannot run {call.operation}: {obstacle}.")
            return backend
        if implementation == "auto" and not backend.obstacle(call) and _is_trusted(backend, call, arguments):
            return backend
    return backends[-1]


def _is_trusted(backend: Backend, call: Call, arguments: Any) -> bool:
    if not backend.on_trial:
        return backend.by_default()
    if is_offline() or call.sizes["batch"] * call.sizes["steps"] < _FEWEST_ROWS:
        return False
    return verdict_on(backend.name, backend.trial_for(call, arguments)).won


def choices_in(function: Callable[..., Any], *arguments: Any) -> list[Choice]:
    """Lists the operations that `function(*arguments)` calls, in order, by tracing it without running it."""
    choices: list[Choice] = []
    token = _choices.set(choices)
    try:
        jax.eval_shape(function, *arguments)
    finally:
        _choices.reset(token)
    return choices


def run(backends: Sequence[Backend], implementation: Implementation, call: Call, operands: Any, options: Any) -> Any:
    """Calls the chosen back end on a pytree of arrays and on hashable options."""
    chosen, definition = choose(backends, implementation, call, (operands, options)), backends[-1]
    if chosen is definition:
        return definition.load()(operands, options)
    return differentiable(chosen.load(), definition.load(), operands, options)
