"""The loops of the GRU on a CPU."""

from typing import Any

from ptrjax.kernels.recurrent.cpu import LOGGED, STRIP, Arguments
from ptrjax.kernels.simd.functions import sigmoid, tanh
from ptrjax.kernels.simd.products import multiply
from ptrjax.kernels.simd.staging import LANES, staged
from ptrjax.kernels.simd.vectors import add_first, clear, fma, load_first, minimum, present, store_first


@staged
def _load_gates(pointer: Any, width: Any, count: Any) -> Any:
    return [load_first(pointer + width * gate, count) for gate in range(3)]


@staged
def _store_gates(pointer: Any, width: Any, count: Any, gates: Any, keep: Any) -> None:
    for gate, x in enumerate(gates):
        add_first(pointer + width * gate, count, x, keep)


def forward(a: Arguments, task: int, scratch: Any) -> None:
    start, width = a.batch * task // a.tasks, a.width
    rows, stride = a.batch * (task + 1) // a.tasks - start, 3 * width + STRIP
    for step in range(a.steps):
        before = a.states + (start * a.steps + step - 1) * width if step else a.initial + start * width
        apart = a.steps * width if step else width
        for column in range(0, 3 * width, STRIP):
            sizes = rows, minimum(STRIP, (3 * width - column + LANES - 1) & -LANES), width
            multiply((scratch + column, stride), (before, apart, 1), (a.strips + column * width, STRIP), sizes, False)
        for row in range(rows):
            place = ((start + row) * a.steps + step) * width
            for at in range(0, width, LANES):
                left = width - at
                given, bias = (
                    _load_gates(a.inputs + (3 * place + at), width, left),
                    _load_gates(a.bias + at, width, left),
                )
                own = _load_gates(scratch + (row * stride + at), width, left)
                update, reset = sigmoid(given[0] + own[0] + bias[0]), sigmoid(given[1] + own[1] + bias[1])
                share = own[2] + bias[2]
                kept = update * load_first(before + (row * apart + at), left)
                store_first(a.states + (place + at), left, fma(1 - update, tanh(fma(reset, share, given[2])), kept))
                if present(a.gates):
                    _store_gates(a.gates + (3 * place + at), width, left, (update, reset, share), False)


def backward(a: Arguments, task: int, scratch: Any) -> None:
    """`d_initial` carries the state's cotangent. A log holds each step's states before it and its gates' cotangents."""
    start, width = a.batch * task // a.tasks, a.width
    rows, stride = a.batch * (task + 1) // a.tasks - start, 4 * width + LANES
    carried, d_bias, logged, begun = a.d_initial + start * width, a.d_bias + task * 3 * width, 0, False
    clear(carried, rows * width)
    clear(d_bias, 3 * width)
    for step in range(a.steps - 1, -1, -1):
        log = scratch + logged * stride
        for row in range(rows):
            place = ((start + row) * a.steps + step) * width
            before = a.states + (place - width) if step else a.initial + (start + row) * width
            for at in range(0, width, LANES):
                left = width - at
                update, reset, share = _load_gates(a.gates + (3 * place + at), width, left)
                candidate = tanh(fma(reset, share, load_first(a.inputs + (3 * place + 2 * width + at), left)))
                hidden = load_first(before + at, left)
                d_state = load_first(carried + (row * width + at), left) + load_first(a.d_states + (place + at), left)
                d_new = d_state * (1 - update)
                d_update, d_candidate = d_new * update * (hidden - candidate), d_new * (1 - candidate * candidate)
                d_share = d_candidate * reset
                d_reset = d_share * share * (1 - reset)
                _store_gates(a.d_inputs + (3 * place + at), width, left, (d_update, d_reset, d_candidate), False)
                _store_gates(log + (row * stride + width + at), width, left, (d_update, d_reset, d_share), False)
                _store_gates(d_bias + at, width, left, (d_update, d_reset, d_share), True)
                store_first(log + (row * stride + at), left, hidden)
                store_first(carried + (row * width + at), left, d_state * update)
        for column in range(0, width, STRIP):
            sizes, weights = (rows, minimum(STRIP, width - column), 3 * width), a.strips + column * 3 * width
            multiply((carried + column, width), (log + width, stride, 1), (weights, STRIP), sizes, True)
        logged += rows
        if logged + rows > LOGGED or step == 0:
            d_kernel = a.d_kernel + task * 3 * width * width, 3 * width
            multiply(d_kernel, (scratch, 1, stride), (scratch + width, stride), (width, 3 * width, logged), begun)
            logged, begun = 0, True
