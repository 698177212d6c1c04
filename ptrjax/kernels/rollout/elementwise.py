"""Runs a function written for scalars on whole tiles.

Tracing it on scalars proves that it is elementwise, and lets the few operations that Mosaic GPU lowers wrongly or
not at all be written another way.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core


def on_tiles(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """The leaves of `function(*arguments)`, where the arguments' leaves share one shape. A constant stays a scalar."""
    scalars = jax.tree.map(lambda x: jax.ShapeDtypeStruct((), x.dtype), arguments)
    return _evaluate(jax.make_jaxpr(function)(*scalars), jax.tree.leaves(arguments), function.__qualname__)


def _evaluate(closed: Any, arguments: Sequence[Any], name: str) -> list[Any]:
    jaxpr = closed.jaxpr
    if any(var.aval.shape for var in (*jaxpr.constvars, *(var for step in jaxpr.eqns for var in step.outvars))):
        raise ValueError(f"{name} makes or uses an array, so it is not elementwise. Pass arrays through item_values.")
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*(x.item() for x in closed.consts), *arguments], strict=True))

    def read(var: Any) -> Any:
        return jnp.asarray(var.val if isinstance(var, core.Literal) else values[var], var.aval.dtype)

    for step in jaxpr.eqns:
        operands = [read(var) for var in step.invars]
        if inner := step.params.get("call_jaxpr") or step.params.get("jaxpr"):
            results = _evaluate(inner, operands, name)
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
