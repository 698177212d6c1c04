"""A whole sequence in one launch, forward and backward. Only what depends on the step before is in the kernels."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.kernels.mosaic import tiles
from ptrjax.kernels.mosaic.tiles import F32, PER_ROW, Refs, span
from ptrjax.kernels.recurrent import reference
from ptrjax.kernels.recurrent.products import SHAPE, Recurrence


def gru(operands: tuple[Array, ...], _: None) -> Array:
    inputs, *rest = operands
    return _steps_first(inputs.swapaxes(0, 1), *rest).swapaxes(0, 1)


@jax.custom_vjp
def _steps_first(inputs: Array, initial: Array, kernel: Array, bias: Array) -> Array:
    (steps, batch, _), width = inputs.shape, len(kernel)
    plan = Recurrence(batch, width)

    def body(refs: Refs, block: Array, group: Array) -> None:
        units = span(group)

        def step(index: Array, hidden: Array) -> Array:
            given = [tiles.load(refs.inputs.at[block, index, gate, units]).astype(F32) for gate in range(3)]
            own = plan.products(refs, group, index, [hidden])
            own = [x + tiles.rows(tiles.load(refs.bias.at[gate, units], PER_ROW), SHAPE) for gate, x in enumerate(own)]
            hidden = reference.next_state(hidden, given, own)
            tiles.store(refs.output.at[block, index, units], hidden)
            return hidden

        lax.fori_loop(0, steps, step, tiles.load(refs.initial.at[block, 0, 0, units]))

    operands = {
        "inputs": plan.arrange(inputs.reshape(steps, batch, 3, width)),
        "initial": plan.arrange(initial[None, :, None]),
        "bias": tiles.pad_to(bias.reshape(3, width), {1: plan.width}),
    }
    return plan.launch("gru_forward", body, kernel.T.reshape(3, width, width), operands, steps, 1)


def _forward(*arguments: Array) -> tuple[Array, tuple[Array, ...]]:
    states = _steps_first(*arguments)
    return states, (*arguments, states)


def _backward(residuals: tuple[Array, ...], cotangent: Array) -> tuple[Array, ...]:
    """Given the states, the gates of all steps are one product, and the way back through time is linear."""
    inputs, initial, kernel, bias, states = residuals
    before = jnp.concatenate([initial[None], states[:-1]])
    share, pull_back = jax.vjp(reference.recurrent_share, before, kernel, bias)
    given, own = jnp.split(inputs.astype(F32), 3, -1), jnp.split(share, 3, -1)
    # A step is elementwise in these, so the gradient of its sum is its slope by each.
    kept, by_input, by_own = jax.grad(lambda *x: reference.next_state(*x).sum(), (0, 1, 2))(before, given, own)
    totals = _through_time(kernel, jnp.stack([*by_own, kept, cotangent], axis=2))
    d_inputs, d_own = (jnp.concatenate([slope * totals for slope in slopes], -1) for slopes in (by_input, by_own))
    _, d_kernel, d_bias = pull_back(d_own)
    d_initial = kept[0] * totals[0] + reference.recurrent_share(d_own[0], kernel.T, jnp.zeros(()))
    return d_inputs.astype(inputs.dtype), d_initial, d_kernel, d_bias


def _through_time(kernel: Array, terms: Array) -> Array:
    """Each state's whole cotangent. `terms` [T, B, 5, H]: the gates' slopes, the state's, and its own cotangent."""
    steps, batch, _, width = terms.shape
    plan = Recurrence(batch, width)

    def body(refs: Refs, block: Array, group: Array) -> None:
        units = span(group)

        def step(count: Array, later: Array) -> Array:
            index = steps - 1 - count
            *slopes, kept, direct = (tiles.load(refs.terms.at[block, index, term, units]) for term in range(5))
            total = later + direct
            tiles.store(refs.output.at[block, index, units], total)
            return sum(plan.products(refs, group, count, [slope * total for slope in slopes]), kept * total)

        lax.fori_loop(0, steps, step, tiles.full_tile(SHAPE))

    weights = kernel.reshape(width, 3, width).swapaxes(0, 1)
    return plan.launch("gru_backward", body, weights, {"terms": plan.arrange(terms)}, steps, 3)


_steps_first.defvjp(_forward, _backward)
