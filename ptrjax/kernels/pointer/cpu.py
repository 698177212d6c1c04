"""The pointers on a CPU: a tile of steps by items at a time, which stays in the cache from product to softmax."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import custom_vjp_primal_tree_values

from ptrjax.kernels.derivatives import materialised
from ptrjax.kernels.gather.reference import take_items
from ptrjax.kernels.pointer.base import Operands, Options
from ptrjax.kernels.simd.launch import Floats, Ints, Mask, Result, added_up, launch, num_splits
from ptrjax.kernels.softmax import TargetOutput, settle

ROWS, BLOCK = 96, 128  # a tile's steps and items
STRIDE = BLOCK + 16  # between a tile's rows; a power of two would put a column in one set of the cache
SCORES, LOG_SOFTMAX, TARGET = range(3)
# Of each step: the greatest logit, the sum of exp(logit - peak), that sum weighted by logit - peak; and the first two
# again, over the targets alone.
PEAK, TOTAL, WEIGHTED, TARGET_PEAK, TARGET_TOTAL, NUM_STATISTICS = range(6)


class Arguments(NamedTuple):
    """Rows are the steps of all examples. A task takes a share of the items, and of the rows with the same keys."""

    mode: int
    steps: int
    group: int  # rows that have the same keys
    items: int
    width: int
    row_splits: int
    item_splits: int
    bias_by_example: int  # rows of the bias from one example to the next
    bias_by_step: int
    packed: int
    targets_packed: int
    scale: float
    clipped: int
    gain: float  # the logit is gain * score, or gain * tanh(score)
    queries: Floats
    keys: Floats
    score_vector: Floats
    bias: Floats
    bias_rows: Ints
    mask: Mask
    target: Ints
    targets: Mask
    statistics: Floats  # [B, T, NUM_STATISTICS]
    out: Floats = None
    d_out: Floats = None  # or for a target, [B, T, 2]: the cotangents of its log-probability and of the entropy
    d_queries: Floats = None  # [groups, item_splits, group, D]
    d_keys: Floats = None  # [groups, row_splits, N, D]
    d_vector: Floats = None  # [tasks, D]
    d_bias: Floats = None  # [B, T, N]
    d_item_bias: Floats = None  # [groups, row_splits, N]


def pointer(operands: Operands, options: Options) -> Array | TargetOutput:
    floats = {name: getattr(operands, name) for name in ("score_vector", "bias")}
    return _fused(options, operands._replace(**jax.tree.map(jnp.float32, floats)))


def clipped_and_gain(clip: float | None, temperature: float) -> tuple[bool, float]:
    """The two fields by which a CPU kernel makes logits of scores."""
    return clip is not None, (1 if clip is None else clip) / temperature


def _plan(options: Options, operands: Operands, backward: bool) -> tuple[Arguments, dict[str, int]]:
    queries, keys, score_vector, bias, bias_rows, mask, target = operands
    (batch, steps, width), (groups, items, _) = queries.shape, keys.shape
    group, work = batch * steps // groups, batch * steps * items * (width * (1 if score_vector is None else 8) + 64)
    work *= 3 if backward else 1
    # Splitting the rows costs a copy of the keys' gradient for each task, and splitting the items one of the queries'.
    by_item = backward and target is not None and items > group
    row_splits = 1 if by_item else num_splits(groups, work, group // (ROWS if backward else ROWS // 2))
    item_splits = num_splits(groups, work, items // BLOCK) if by_item else 1
    index, targets = (target, None) if target is None or target.ndim == 2 else (None, target)
    fields: tuple[Any, ...] = (
        ("scores", "log_softmax", "target").index(options.mode),
        *(steps, group, items, width, row_splits, item_splits),
        *((0, 0) if bias is None else (bias.shape[1] * (len(bias) > 1), bias.shape[1] > 1)),
        *(x is not None and x.dtype == jnp.uint32 for x in (mask, targets)),
        options.scale,
        *clipped_and_gain(options.clip, options.temperature),
        *(queries, keys, score_vector, bias, bias_rows, mask, index, targets),
        Result((batch, steps, NUM_STATISTICS)),
    )
    record = Arguments(*fields)
    scratch = ROWS * STRIDE + (width + 16) * (BLOCK + 1) + (group if backward and target is None else 0)
    return record, {"tasks": groups * row_splits * item_splits, "work": work, "scratch": scratch}


def _kernel(operands: Operands, direction: str) -> str:
    return f"ptrjax.kernels.pointer.numba:{'dot' if operands.score_vector is None else 'additive'}_{direction}"


def _outputs(options: Options, operands: Operands) -> tuple[Any, Any]:
    record, sizes = _plan(options, operands, backward=False)
    out = Result((*operands.queries.shape[:2], record.items)) if operands.target is None else None
    found = launch(_kernel(operands, "forward"), record._replace(out=out), **sizes)
    if operands.target is None:
        return found.out, (found.statistics, found.out)
    return from_statistics(found.statistics, operands.target), (found.statistics, None)


def from_statistics(statistics: Array, target: Array) -> TargetOutput:
    peak, total, weighted, target_peak, target_total = (statistics[..., i] for i in range(NUM_STATISTICS))
    divisor = jnp.where(total == 0, 1, total)
    log_prob = settle(target_peak - peak + jnp.log(target_total / divisor), target, target_total != 0, total != 0)
    return TargetOutput(log_prob, jnp.log(divisor) - weighted / divisor)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fused(options: Options, operands: Operands) -> Any:
    return _outputs(options, operands)[0]


def _forward(options: Options, primals: Any) -> tuple[Any, Any]:
    operands = custom_vjp_primal_tree_values(primals)
    result, kept = _outputs(options, operands)
    # A constant bias, such as a distance, must not cost a gradient per step and item.
    return result, (operands, *kept, () if primals.bias is not None and primals.bias.perturbed else None)


def _backward(options: Options, residuals: Any, cotangent: Any) -> tuple[Operands]:
    operands, statistics, out, wants_bias_gradient = residuals
    queries, keys, score_vector, bias, bias_rows, _, target = operands
    cotangent = materialised(cotangent)
    record, sizes = _plan(options, operands, backward=True)
    groups, items, width = keys.shape
    by_item = bias is not None and bias_rows is None and bias.shape[1] == 1 and len(bias) <= groups
    record = record._replace(
        statistics=statistics,
        out=out,
        d_out=cotangent if target is None else jnp.stack(cotangent, -1),
        d_queries=Result((groups, record.item_splits, record.group, width)),
        d_keys=Result((groups, record.row_splits, items, width)),
        d_vector=None if score_vector is None else Result((sizes["tasks"], width)),
    )
    if wants_bias_gradient is not None:
        shape = (groups, record.row_splits, items) if by_item else (*queries.shape[:2], items)
        record = record._replace(d_item_bias=Result(shape)) if by_item else record._replace(d_bias=Result(shape))
    found = launch(_kernel(operands, "backward"), record, **sizes)
    d_bias = found.d_item_bias if by_item else found.d_bias
    if d_bias is not None and bias_rows is not None:
        d_bias = jax.vjp(lambda table: take_items(table, bias_rows), bias)[1](d_bias)[0]
    elif d_bias is not None:
        d_bias = d_bias.sum([axis for axis in (0, 1) if bias.shape[axis] == 1], keepdims=True)
    d_vector = None if score_vector is None else found.d_vector.sum(0)
    d_queries = added_up(found.d_queries, 1).reshape(queries.shape)
    return (Operands(d_queries, added_up(found.d_keys, 1), d_vector, d_bias, None, None, None),)


_fused.defvjp(_forward, _backward, symbolic_zeros=True)
