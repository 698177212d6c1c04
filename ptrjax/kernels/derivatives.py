"""Makes a kernel support every kind of differentiation that its `jax.numpy` definition does.

A kernel has only a forward and a backward pass, and JAX cannot apply `jvp` to such a `custom_vjp`. So its tangent is
expressed as a linear primitive: evaluating that primitive runs the definition's `jvp`, and transposing it runs the
backward kernel. `grad` thus runs at the kernel's speed, while `jvp` and second derivatives run at XLA's.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive, unmapped_aval
from jax.interpreters import ad, batching, mlir

Function = Callable[..., Any]


@functools.partial(jax.jit, static_argnums=(0, 1, 3))  # so that layers of one shape are traced once
def differentiable(kernel: Function, definition: Function, operands: Any, options: Any) -> Any:
    """Calls `kernel(operands, options)`, using the equivalent `definition` for the derivatives that it lacks."""
    leaves, tree = jax.tree.flatten(operands)

    @jax.custom_jvp
    def call(*leaves: Any) -> Any:
        return kernel(jax.tree.unflatten(tree, leaves), options)

    def rule(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        moving = [i for i, x in enumerate(tangents) if not isinstance(x, SymbolicZero)]

        def pulled_back(function: Function, primals: tuple[Any, ...]) -> tuple[Any, Function]:
            return jax.vjp(functools.partial(with_moving, function, primals), [primals[i] for i in moving])

        def with_moving(function: Function, primals: tuple[Any, ...], moved: list[Any]) -> Any:
            replaced = dict(enumerate(primals)) | dict(zip(moving, moved, strict=True))
            return function(jax.tree.unflatten(tree, replaced.values()), options)

        def push_forward(known: Any, tangents: list[Any]) -> Any:
            plain = functools.partial(with_moving, definition, known[0])
            return jax.jvp(plain, ([known[0][i] for i in moving],), (tangents,))[1]

        # The next two are differentiated only for a second derivative, in which the kernel's residuals play no part.
        tied = jax.custom_jvp(lambda result, primals: result)
        pull_back = jax.custom_jvp(lambda known, cotangent: known[1](cotangent)[0])

        @tied.defjvp
        def _(arguments: Any, tangents: Any) -> Any:
            return tied(*arguments), push_forward(arguments[1:], [tangents[1][i] for i in moving])

        @pull_back.defjvp
        def _(arguments: Any, tangents: Any) -> Any:
            _, tangent = jax.jvp(lambda known, x: pulled_back(definition, known[0])[1](x)[0], arguments, tangents)
            return pull_back(*arguments), tangent  # `vmap` assumes that a rule's value is batched as the function's is

        result, residuals = pulled_back(kernel, jax.lax.stop_gradient(primals))
        tangent = _linear(push_forward, pull_back, (primals, residuals), [tangents[i] for i in moving], result)
        return tied(result, primals), tangent

    call.defjvp(rule, symbolic_zeros=True)
    return call(*varying_alike(leaves))


def materialised(cotangents: Any) -> Any:
    """Replaces the symbolic zeros among the cotangents with arrays of zeros."""
    return jax.tree.map(lambda x: jax.numpy.zeros(x.shape, x.dtype) if isinstance(x, SymbolicZero) else x, cotangents)


def varying_alike(arrays: list[Any]) -> list[Any]:
    """Under `shard_map`, makes each array vary over every mesh axis that any of them varies over."""
    own = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    missing = [tuple(frozenset().union(*own) - axes) for axes in own]
    return [jax.lax.pcast(x, axes, to="varying") if axes else x for x, axes in zip(arrays, missing, strict=True)]


def _linear(function: Function, transposed: Function, known: Any, tangents: list[Any], like: Any) -> Any:
    """Binds the linear map `function(known, tangents)`, shaped `like`, with `transposed` as its transpose."""
    (constants, tree), (results, result_tree) = jax.tree.flatten(known), jax.tree.flatten(like)
    found = _tangent.bind(
        *constants,
        *tangents,
        count=len(constants),
        function=lambda known, x: jax.tree.leaves(function(jax.tree.unflatten(tree, known), x)),
        transposed=lambda known, x: transposed(jax.tree.unflatten(tree, known), jax.tree.unflatten(result_tree, x)),
        types=tuple(jax.typeof(x).to_tangent_aval() for x in results),
    )
    return jax.tree.unflatten(result_tree, found)


def _apply(*arguments: Any, count: int, function: Function, **_: Any) -> list[Any]:
    return function(list(arguments[:count]), list(arguments[count:]))


def _transpose(cotangents: Any, *arguments: Any, count: int, transposed: Function, **_: Any) -> list[Any]:
    found = transposed(list(arguments[:count]), [ad.instantiate_zeros(x) for x in cotangents])
    return [None] * count + [
        y if ad.is_undefined_primal(x) else None for x, y in zip(arguments[count:], found, strict=True)
    ]


def _batched(arguments: Any, axes: Any, *, count: int, function: Function, transposed: Function, types: Any) -> Any:
    """The primitive's `vmap` rule. It binds the primitive again, so that `grad` of `vmap` still uses the kernel."""
    size = next(x.shape[axis] for x, axis in zip(arguments, axes, strict=True) if axis is not None)
    tangents = [batching.bdim_at_front(x, axis, size) for x, axis in zip(arguments[count:], axes[count:], strict=True)]
    function, transposed = (jax.vmap(x, (list(axes[:count]), 0)) for x in (function, transposed))
    types = tuple(unmapped_aval(size, 0, x) for x in types)
    found = _tangent.bind(
        *arguments[:count], *tangents, count=count, function=function, transposed=transposed, types=types
    )
    return found, [0] * len(found)


def _differentiated(arguments: Any, tangents: Any, **parameters: Any) -> tuple[Any, Any]:
    return jax.jvp(
        functools.partial(_apply, **parameters), tuple(arguments), tuple(map(ad.instantiate_zeros, tangents))
    )


_tangent = Primitive("kernel_tangent")
_tangent.multiple_results = True
_tangent.def_impl(_apply)
_tangent.def_abstract_eval(lambda *arguments, types, **_: list(types))
mlir.register_lowering(_tangent, mlir.lower_fun(_apply, multiple_results=True))
batching.primitive_batchers[_tangent] = _batched
ad.primitive_jvps[_tangent] = _differentiated
ad.primitive_transposes[_tangent] = _transpose
