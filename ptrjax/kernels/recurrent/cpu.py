"""The GRU on a CPU. A task takes some sequences through all their steps, with the weights in its core's cache."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.kernels.simd.launch import Floats, Result, added_up, launch, num_splits

STRIP = 64  # columns of the weights that lie together
LOGGED = 192  # rows that wait for one product into the weights' gradient


class Arguments(NamedTuple):
    batch: int
    steps: int
    width: int
    tasks: int
    inputs: Floats
    initial: Floats
    strips: Floats  # the kernel, or for the backward pass its transpose
    bias: Floats
    states: Floats
    gates: Floats = None  # [B, T, 3H]: the update, the reset, and the state's share of the candidate
    d_states: Floats = None
    d_inputs: Floats = None
    d_initial: Floats = None
    d_kernel: Floats = None  # [tasks, H, 3H]
    d_bias: Floats = None  # [tasks, 3H]


def _in_strips(matrix: Array) -> Array:
    return jnp.pad(matrix, ((0, 0), (0, -matrix.shape[1] % STRIP))).reshape(len(matrix), -1, STRIP).swapaxes(0, 1)


def _plan(operands: tuple[Array, ...], weights: Array, states: Any) -> tuple[Arguments, dict[str, int]]:
    inputs, initial, kernel, bias = operands
    (batch, steps, _), width, work = inputs.shape, len(kernel), inputs.size * (len(kernel) + 64)
    # Each task reads all the weights at every step, which a few dozen rows pay for.
    tasks = max(num_splits(1, work, batch // 24), -(-batch // LOGGED))
    record = Arguments(batch, steps, width, tasks, inputs, initial, _in_strips(weights), bias, states)
    return record, {"tasks": tasks, "work": work, "scratch": LOGGED * (4 * width + 2 * STRIP)}


def _states(operands: tuple[Array, ...], gates: Result | None) -> Arguments:
    record, sizes = _plan(operands, operands[2], Result((*operands[0].shape[:2], len(operands[2]))))
    return launch("ptrjax.kernels.recurrent.numba:forward", record._replace(gates=gates), **sizes)


@jax.custom_vjp
def _fused(*operands: Array) -> Array:
    return _states(operands, None).states


def _forward(*operands: Array) -> tuple[Array, Any]:
    found = _states(operands, Result(operands[0].shape))
    return found.states, (operands, found.states, found.gates)


def _backward(residuals: Any, d_states: Array) -> tuple[Array, ...]:
    operands, states, gates = residuals
    inputs, initial, kernel, bias = operands
    record, sizes = _plan(operands, kernel.T, states)
    record = record._replace(
        gates=gates,
        d_states=d_states,
        d_inputs=Result(inputs.shape),
        d_initial=Result(initial.shape),
        d_kernel=Result((record.tasks, *kernel.shape)),
        d_bias=Result((record.tasks, *bias.shape)),
    )
    found = launch("ptrjax.kernels.recurrent.numba:backward", record, **sizes)
    return found.d_inputs, found.d_initial, added_up(found.d_kernel, 0), found.d_bias.sum(0)


_fused.defvjp(_forward, _backward)


def gru(operands: tuple[Array, ...], _: None) -> Array:
    return _fused(operands[0].astype(jnp.float32), *operands[1:])
