"""Pads a pointer call to whole tiles and joins its forward and backward kernels."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from ptrjax.base import NONE
from ptrjax.kernels.gather.reference import take_items
from ptrjax.kernels.masks import unpack_mask
from ptrjax.kernels.mosaic import tiles
from ptrjax.kernels.mosaic.shared_memory import item_block
from ptrjax.kernels.mosaic.tiles import F32, FLOOR, ROWS, pad_to
from ptrjax.kernels.pointer.backward import Cotangents, backward
from ptrjax.kernels.pointer.base import Operands, Options
from ptrjax.kernels.pointer.forward import Statistics, forward
from ptrjax.kernels.pointer.plan import Plan
from ptrjax.kernels.pointer.scorers import AdditiveScorer, DotScorer, Scorer
from ptrjax.kernels.softmax import TargetOutput, settle


def pointer(operands: Operands, options: Options) -> Array | TargetOutput:
    (batch, steps, width), num_items = operands.queries.shape, operands.keys.shape[1]
    joined = _join_examples(operands)
    padded = _pad(joined)
    padded_batch, padded_steps, padded_width = padded.queries.shape
    scorer: Scorer = AdditiveScorer(padded_width, width)
    if operands.score_vector is None:
        scorer = DotScorer(padded_width, num_parts=2 if operands.queries.dtype == F32 else 1)
    table = None if padded.bias_rows is None else padded.bias
    bias_parts, bias_block = (0, 0) if table is None else (table.dtype.itemsize // 2, item_block(table.shape[1]))
    plan = Plan(options, scorer, padded_batch, padded_steps, padded.keys.shape[1], num_items, bias_parts, bias_block)
    result = _fused(plan, padded)
    real_steps = joined.queries.shape[1]
    if operands.target is None:
        return result[:, :real_steps, :num_items].reshape(batch, steps, num_items)
    log_total, log_target, entropy = (x[:, :real_steps].reshape(batch, steps) for x in result)
    log_prob = settle(log_target - log_total, operands.target, log_target > FLOOR / 2, log_total > FLOOR / 2)
    return TargetOutput(log_prob, entropy)


def _join_examples(operands: Operands) -> Operands:
    """Examples that share their keys are one long example, whose tiles are full however few steps each has."""
    queries, keys, score_vector, bias, bias_rows, mask, target = operands
    if (
        len(keys) > 1
        or bias_rows is not None
        or (bias is not None and bias.shape[:2] not in ((1, 1), queries.shape[:2]))
    ):
        return operands

    def join(x: Any) -> Any:
        return None if x is None else x.reshape(1, -1, *x.shape[2:])

    return Operands(join(queries), keys, score_vector, join(bias), None, join(mask), join(target))


def _pad(operands: Operands) -> Operands:
    queries, keys, score_vector, bias, bias_rows, mask, target = operands
    block = tiles.square_block(keys.shape[1])
    if score_vector is not None:
        score_vector = pad_to(score_vector.astype(F32), {0: ROWS})
    if bias is not None:
        bias = pad_to(bias if bias.dtype == tiles.BF16 else bias.astype(F32), {2: block})
        bias = pad_to(bias, {1: ROWS}) if bias.shape[1] > 1 and bias_rows is None else bias
    if bias_rows is not None:
        bias_rows = pad_to(bias_rows, {1: ROWS}, NONE)
    if mask is not None:
        mask = tiles.mask_words(mask, keys.shape[1], block)
    if target is not None and target.ndim == 3:
        target = tiles.mask_words(target, keys.shape[1], block)
    elif target is not None:
        target = pad_to(target, {1: ROWS}, NONE)
    queries, keys = pad_to(queries, {1: ROWS, 2: ROWS}), pad_to(keys, {1: block, 2: ROWS})
    return Operands(queries, keys, score_vector, bias, bias_rows, mask, target)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(plan: Plan, operands: Operands) -> Any:
    output, statistics = forward(plan, operands)
    return statistics if output is None else output


def _fused_forward(plan: Plan, primals: Any) -> tuple[Any, Any]:
    operands = custom_vjp_primal_tree_values(primals)
    output, statistics = forward(plan, operands)
    # A constant bias, such as a distance, must not cost a gradient per step and item.
    wants_bias_gradient = () if primals.bias is not None and primals.bias.perturbed else None
    return statistics if output is None else output, (operands, statistics, wants_bias_gradient)


def _fused_backward(plan: Plan, residuals: Any, cotangent: Any) -> tuple[Operands]:
    operands, statistics, wants_bias_gradient = residuals
    queries, keys, score_vector, bias, bias_rows, _, _ = operands
    dtype = queries.dtype if score_vector is None else F32
    cotangents = _cotangents(plan, operands, statistics, cotangent)
    found = backward(plan, operands, cotangents, dtype, wants_bias_gradient is not None)
    d_queries, d_keys, d_vector, d_bias = found["d_queries"], found["d_keys"], None, None
    if score_vector is not None:
        d_queries, d_keys = d_queries * score_vector, d_keys.swapaxes(1, 2) * score_vector
        d_vector = found["d_vector"].sum(0)
    if "d_bias" in found and bias_rows is not None:
        d_bias = jax.vjp(lambda table: take_items(table, bias_rows).astype(F32), bias)[1](found["d_bias"])[0]
    elif "d_bias" in found:
        d_bias = _like(bias, found["d_bias"])
    return (Operands(_like(queries, d_queries), _like(keys, d_keys), d_vector, d_bias, None, None, None),)


_fused.defvjp(_fused_forward, _fused_backward, symbolic_zeros=True)


def _like(operand: Array, gradient: Array) -> Array:
    """An operand that the batch shares takes the sum of the examples' gradients."""
    return (gradient.sum(0, keepdims=True) if len(operand) == 1 else gradient).astype(operand.dtype)


def _cotangents(plan: Plan, operands: Operands, statistics: Statistics, cotangent: Any) -> Cotangents:
    log_total, log_target, entropy = statistics
    if plan.options.mode == "scores":
        return Cotangents(cotangent)
    if plan.options.mode == "log_softmax":
        allowed = jnp.arange(plan.num_items) < plan.num_real_items
        if operands.mask is not None:
            allowed = unpack_mask(lax.bitcast_convert_type(operands.mask, jnp.uint32).swapaxes(1, 2), plan.num_items)
        return Cotangents(cotangent, log_total, constant=-jnp.where(allowed, cotangent, 0).sum(-1))
    of_total, of_target = (jnp.zeros_like(entropy) if isinstance(x, SymbolicZero) else x for x in cotangent[:2])
    terms = Cotangents(log_total=log_total, constant=of_total, log_target=log_target, of_target=of_target)
    if isinstance(cotangent.entropy, SymbolicZero):
        return terms
    return terms._replace(constant=of_total - cotangent.entropy * entropy, of_log_prob=-cotangent.entropy)
