"""Masked attention through cuDNN's fused kernel, which `jax.nn.dot_product_attention` calls."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.kernels.attention.base import Operands
from ptrjax.kernels.gpus import interpreting
from ptrjax.kernels.masks import unpack_mask

_GRAIN = 8  # under a mask, cuDNN's gradient needs even lengths; at this multiple, rows also start at 16 bytes


def attention(operands: Operands, slopes: tuple[float, ...]) -> Array:
    return _fused(slopes, operands)


def _attend(slopes: tuple[float, ...], operands: Operands) -> Array:
    (batch, num_queries, width), num_items = operands.queries.shape, operands.keys.shape[1]
    allowed = unpack_mask(operands.mask, num_items)
    # cuDNN masks by adding a large number, which a row with nothing allowed would cancel. Such a row sees every item,
    # and its result is dropped. So does a row of padding.
    has_items = allowed.any(-1, keepdims=True)
    bias = _bias(slopes, operands, allowed[:, None])
    mask = _padded(_padded(allowed | ~has_items, 2), 1, True)
    queries, keys, values = (_padded(x, 1).reshape(batch, -1, len(slopes), width // len(slopes)) for x in operands[:3])
    mixed = jax.nn.dot_product_attention(
        queries,
        keys,
        values,
        bias=None if bias is None else _padded(_padded(bias, 3), 2),
        mask=mask[:, None],
        scale=1.0,
        implementation="xla" if interpreting() else "cudnn",
    )
    return jnp.where(has_items, mixed.reshape(batch, -1, width)[:, :num_queries], 0)


def _bias(slopes: tuple[float, ...], operands: Operands, allowed: Array) -> Array | None:
    """The distances and the bias as one term [B, H, Q, N], in the queries' dtype, as cuDNN takes it."""
    total = operands.bias
    if operands.distances is not None:
        by_distance = jnp.array(slopes, jnp.float32)[None, :, None, None] * operands.distances[:, None]
        total = -by_distance if total is None else total - by_distance
    if total is None:
        return None
    # Softmax ignores a shift. This one brings the items that matter near 0, where bf16 rounds finely.
    peak = lax.stop_gradient(total).max(-1, keepdims=True, where=allowed, initial=-jnp.inf)
    return jnp.where(allowed, total - peak, 0).astype(operands.queries.dtype)


def _padded(x: Array, axis: int, value: bool = False) -> Array:
    widths = [(0, -size % _GRAIN if i == axis else 0) for i, size in enumerate(x.shape)]
    return jnp.pad(x, widths, constant_values=value)


def _as_one_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `vmap` join its axis to the batch. JAX's own rule for cuDNN fails on a mask that the heads share."""
    joined = jax.custom_batching.custom_vmap(function)

    @joined.def_vmap
    def _(size: int, mapped: list[Any], *arguments: Any) -> tuple[Any, Any]:
        def join(x: Array, is_mapped: bool) -> Array:
            return lax.collapse(x if is_mapped else lax.broadcast(x, (size,)), 0, 2)

        found = joined(*jax.tree.map(join, list(arguments), mapped))
        return jax.tree.map(lambda x: x.reshape(size, -1, *x.shape[1:]), found), jax.tree.map(lambda _: True, found)

    return joined


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(slopes: tuple[float, ...], operands: Operands) -> Array:
    return _as_one_batch(functools.partial(_attend, slopes))(operands)


def _backward(slopes: tuple[float, ...], operands: Operands, cotangent: Array) -> tuple[Operands]:
    """It attends again, since a function with its own rule for `vmap` cannot be differentiated in reverse."""

    def gradients(operands: Operands, cotangent: Array) -> Operands:
        found = jax.vjp(functools.partial(_attend, slopes), operands)[1](cotangent)[0]
        return found._replace(mask=None, distances=None)

    return (_as_one_batch(gradients)(operands, cotangent),)


_fused.defvjp(lambda slopes, operands: (_fused(slopes, operands), operands), _backward)
