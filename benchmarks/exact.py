"""The kernels' cases in float64, written apart from the library's definitions."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from ptrjax.kernels import TargetOutput, unpack_mask
from ptrjax.kernels.selftest import GlimpseCase, GRUCase, PointerCase, relative_error


def error(case, variables, constants, cotangent, found):
    """The worst over the first example's outputs and, if `found` has them, the gradients that are its alone."""
    shared = {"score_vector", "kernel", "bias"} | ({"keys"} if getattr(case, "shared_keys", False) else set())
    shared -= {"bias"} if getattr(case, "bias", "") == "table" else set()
    outputs, gradients = found
    with jax.enable_x64():
        own = {name: np.float64(x[:1]) for name, x in variables.items() if name not in shared}
        rest = {name: np.float64(variables[name]) for name in shared & set(variables)}
        rest |= {name: np.asarray(x[:1]) for name, x in constants.items()}

        def exact(own, rest, cotangent):
            outputs, pull_back = jax.vjp(lambda x: _DEFINITIONS[type(case)](dataclasses.asdict(case), **x, **rest), own)
            return outputs, pull_back(cotangent)[0] if gradients else {}

        expected = jax.jit(exact)(own, rest, jax.tree.map(lambda x: np.float64(x[:1]), cotangent))
    ours = jax.tree.map(lambda x: x[:1], (outputs, {name: gradients[name] for name in expected[1]}))
    return max(jax.tree.leaves(jax.tree.map(relative_error, ours, expected)))


def _log_softmax(scores, allowed):
    return jnp.where(allowed, jax.nn.log_softmax(jnp.where(allowed, scores, -1e300)), -jnp.inf)


def _rows(table, index):
    return jax.nn.one_hot(index, table.shape[1], dtype=table.dtype) @ table


def _pointer(case, queries, keys, score_vector=None, bias=0, bias_rows=None, mask=None, target=None):
    if score_vector is None:
        scores = queries @ keys.mT
    else:
        scores = jnp.tanh(queries[:, :, None] + keys[..., None, :, :]) @ score_vector
    scores = scores * case["width"] ** -0.5 + (bias if bias_rows is None else _rows(bias, bias_rows))
    allowed = jnp.ones(scores.shape, bool) if mask is None else unpack_mask(mask, case["items"])
    log_probs = _log_softmax(case["clip"] * jnp.tanh(scores) if case["clip"] else scores, allowed)
    if target is None:
        return log_probs
    hit = (target[..., None] == jnp.arange(case["items"])) & allowed.any(-1, keepdims=True)
    entropy = -(jnp.exp(log_probs) * jnp.where(allowed, log_probs, 0)).sum(-1)
    return TargetOutput(jnp.where(hit, log_probs, 0).sum(-1), entropy)


def _glimpse(case, table, keys, values, index, mask, distances=0):
    heads = (x.reshape(x.shape[1], case["num_heads"], -1).swapaxes(0, 1) for x in (_rows(table, index), keys, values))
    queries, keys, values = heads
    scores = queries @ keys.mT / 4 - np.linspace(0.1, 4, case["num_heads"])[:, None, None] * distances
    mixed = jnp.exp(_log_softmax(scores, unpack_mask(mask, case["items"]))) @ values
    return mixed.swapaxes(0, 1).reshape(1, -1, case["width"])


def _gru(case, inputs, initial, kernel, bias):
    def step(hidden, given):
        (z, r, n), (own_z, own_r, own_n) = jnp.split(given, 3), jnp.split(hidden @ kernel + bias, 3)
        candidate = jnp.tanh(n + jax.nn.sigmoid(r + own_r) * own_n)
        return (candidate + jax.nn.sigmoid(z + own_z) * (hidden - candidate),) * 2

    return jax.lax.scan(step, initial[0], inputs[0])[1][None]


_DEFINITIONS = {PointerCase: _pointer, GlimpseCase: _glimpse, GRUCase: _gru}
