"""Scores known steps in one call on a CPU: the query, the glimpse, the pointer and its softmax.

No vector is stored for any step. The backward pass works each step out again, and so needs no forward pass.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import custom_vjp_primal_tree_values

from ptrjax.base import Position
from ptrjax.kernels.attention.cpu import PANEL, padded_head_size
from ptrjax.kernels.derivatives import materialised
from ptrjax.kernels.pointer.cpu import NUM_STATISTICS, from_statistics
from ptrjax.kernels.rollout.base import Network
from ptrjax.kernels.rollout.cpu import in_panels, network_fields
from ptrjax.kernels.simd.launch import Floats, Ints, Mask, Result, launch, num_splits
from ptrjax.kernels.softmax import TargetOutput


class Options(NamedTuple):
    num_heads: int
    clip: float | None
    temperature: float


class Arguments(NamedTuple):
    """A task takes one of `splits` shares of an instance's steps. The tables are [B, panels, N, 64]."""

    steps: int
    splits: int
    packed: int
    items: int
    panels: int
    head_size: int
    num_states: int
    clipped: int
    gain: float
    first_table: Floats
    last_table: Floats
    state_table: Floats  # [panels, S, 64]
    keys: Floats
    values: Floats
    pointer: Floats
    bias: Floats
    first: Ints
    last: Ints
    allowed: Mask
    state: Floats
    target: Ints
    statistics: Floats = None  # [B, T, NUM_STATISTICS], as the pointer's
    d_log_prob: Floats = None
    d_entropy: Floats = None
    d_first_table: Floats = None  # each of these six has a copy for each task
    d_last_table: Floats = None
    d_state_table: Floats = None
    d_keys: Floats = None
    d_values: Floats = None
    d_pointer: Floats = None
    d_bias: Floats = None  # [B, splits, N, N]
    d_state: Floats = None


_GRADIENTS = Arguments._fields[-8:-1]  # of a `Network`


def score(operands: tuple[Network, Position, Array], options: Options) -> TargetOutput:
    """For positions and targets [B, T]."""
    network, position, target = operands
    head_size = padded_head_size(network.keys.shape[-1] // options.num_heads)
    return _fused(options, head_size, in_panels(network, options.num_heads), position, target)


def _launch(options: Options, head_size: int, tables: Network, position: Position, target: Array, **more: Any) -> Any:
    (batch, panels, items, _), steps = tables.keys.shape, target.shape[1]
    work = 8 * target.size * items * panels * PANEL
    splits = num_splits(batch, work, steps // 1024 + (steps >= 64))
    fields: tuple[Any, ...] = (
        steps,
        splits,
        position.allowed.dtype == jnp.uint32,
        *network_fields(tables, head_size, options.clip, options.temperature, position),
        target,
    )
    for name, table in zip(_GRADIENTS, tables, strict=True):
        if table is not None and more.get(name):
            more[name] = Result((batch, splits, *(table.shape if name == "d_state_table" else table.shape[1:])))
    scratch = panels * (8 * PANEL + 16 + 32 * items) + 21 * items + 384
    kernel = "ptrjax.kernels.scoring.numba:score"
    return launch(kernel, Arguments(*fields, **more), tasks=batch * splits, work=work, scratch=scratch)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _fused(options: Options, head_size: int, tables: Network, position: Position, target: Array) -> TargetOutput:
    found = _launch(options, head_size, tables, position, target, statistics=Result((*target.shape, NUM_STATISTICS)))
    return from_statistics(found.statistics, target)


def _forward(options: Options, head_size: int, *primals: Any) -> tuple[TargetOutput, Any]:
    operands = custom_vjp_primal_tree_values(primals)
    wanted = {name: () for name, x in zip(_GRADIENTS, primals[0], strict=True) if x is not None}
    if primals[0].bias is not None and not primals[0].bias.perturbed:  # distances seldom need a gradient
        del wanted["d_bias"]
    return _fused(options, head_size, *operands), (operands, wanted)


def _backward(options: Options, head_size: int, residuals: Any, cotangent: TargetOutput) -> tuple[Any, ...]:
    (tables, position, target), wanted = residuals
    d_log_prob, d_entropy = materialised(cotangent)
    more: dict[str, Any] = dict.fromkeys(wanted, True) | {"d_log_prob": d_log_prob, "d_entropy": d_entropy}
    more["d_state"] = None if tables.state is None else Result(position.state.shape)
    found = _launch(options, head_size, tables, position, target, **more)
    sums = [getattr(found, x).sum((0, 1) if x == "d_state_table" else 1) if x in wanted else None for x in _GRADIENTS]
    return Network(*sums), Position(None, None, None, found.d_state), None  # type: ignore[arg-type]


_fused.defvjp(_forward, _backward, symbolic_zeros=True)
