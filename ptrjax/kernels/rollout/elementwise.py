"""Runs a function written for scalars on whole tiles.

Tracing it on scalars proves that it is elementwise, and lets the few operations that Mosaic GPU lowers wrongly or
not at all be written another way.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

_CALLS = {"jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call"}
# Those that Mosaic GPU lowers and that round as XLA's do. Its exp, log and tanh are approximate here.
_OPERATIONS = {
    *("add", "sub", "mul", "div", "rem", "neg", "abs", "sign", "square", "integer_pow", "min", "max", "clamp"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "not", "select_n", "convert_element_type"),
    *("shift_left", "shift_right_logical", "shift_right_arithmetic"),
}


def _traced(function: Callable[..., Any], arguments: Any) -> Any:
    return jax.make_jaxpr(function)(*jax.tree.map(lambda x: jax.ShapeDtypeStruct((), x.dtype), arguments))


def _called(step: Any) -> Any:
    return step.params.get("call_jaxpr") or step.params["jaxpr"] if step.primitive.name in _CALLS else None


def objection(function: Callable[..., Any], *arguments: Any) -> str | None:
    """Why `on_tiles` cannot run this function, or None."""

    def faults(jaxpr: Any) -> Iterator[str]:
        if any(var.aval.shape for var in (*jaxpr.constvars, *(var for step in jaxpr.eqns for var in step.outvars))):
            yield "makes or uses an array, so it is not elementwise"
        for step in jaxpr.eqns:
            if inner := _called(step):
                yield from faults(inner.jaxpr)
            elif step.primitive.name not in _OPERATIONS:
                yield f"uses {step.primitive.name}, which a rule in the kernel may not"

    return next((f"{function.__qualname__} {fault}" for fault in faults(_traced(function, arguments).jaxpr)), None)


def on_tiles(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """The leaves of `function(*arguments)`, where the arguments' leaves share one shape. A constant stays a scalar."""
    return _evaluate(_traced(function, arguments), jax.tree.leaves(arguments))


def _evaluate(closed: Any, arguments: Sequence[Any]) -> list[Any]:
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*(x.item() for x in closed.consts), *arguments], strict=True))

    def read(var: Any) -> Any:
        return jnp.asarray(var.val if isinstance(var, core.Literal) else values[var], var.aval.dtype)

    for step in jaxpr.eqns:
        operands = [read(var) for var in step.invars]
        if inner := _called(step):
            results = _evaluate(inner, operands)
        else:
            results = [_apply(step.primitive, jnp.broadcast_arrays(*operands), step.params)]
        values.update(zip(step.outvars, results, strict=True))
    return [read(var) for var in jaxpr.outvars]


def _apply(primitive: core.Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    if primitive is lax.not_p and operands[0].dtype == bool:
        return operands[0] ^ True
    if primitive is lax.convert_element_type_p and params["new_dtype"] == jnp.bool_:
        return operands[0] if operands[0].dtype == bool else operands[0] != 0
    return primitive.bind(*operands, **params)
