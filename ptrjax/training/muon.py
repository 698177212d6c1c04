"""Muon, with all matrices of one shape orthogonalised in one batch that the devices share.

It makes the updates of `optax.contrib.muon(consistent_rms=0.2)`, which launches fifteen products per matrix and
repeats them on every device.
"""

import collections
import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

_MOMENTUM = 0.95
_RMS = 0.2  # about that of Adam's updates, so that one rate serves both
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def scale_by_muon(dtype: Any = jnp.float32, axis_name: str | None = None) -> optax.GradientTransformation:
    """Muon for the hidden matrices; Adam for vectors, thin input layers, and what has a row or column per word."""

    def label(path: Any, x: Array) -> str:
        is_per_word = jax.tree_util.keystr(path, simple=True).endswith(("embedding", "output_kernel"))
        return "muon" if x.ndim == 2 and min(x.shape) >= 16 and not is_per_word else "adam"

    labels = functools.partial(jax.tree.map_with_path, label)
    orthogonal = optax.stateless(lambda updates, _: _orthogonalize_all(updates, dtype, axis_name))
    muon = optax.chain(optax.trace(_MOMENTUM, nesterov=True), orthogonal)
    return optax.partition({"muon": muon, "adam": optax.scale_by_adam(nesterov=True)}, labels)


def _orthogonalize_all(updates: Any, dtype: Any, axis_name: str | None) -> Any:
    matrices, tree = jax.tree.flatten(updates)
    by_shape = collections.defaultdict(list)
    for index, matrix in enumerate(matrices):
        by_shape[tuple(sorted(matrix.shape))].append(index)
    for shape, indices in by_shape.items():
        wide = jnp.stack([matrices[i] if matrices[i].shape == shape else matrices[i].T for i in indices])
        results = _shared(wide, dtype, axis_name) * (_RMS * shape[1] ** 0.5)
        for i, result in zip(indices, results, strict=True):
            matrices[i] = result if matrices[i].shape == shape else result.T
    return jax.tree.unflatten(tree, matrices)


def _shared(stack: Array, dtype: Any, axis_name: str | None) -> Array:
    if axis_name is None:
        return _orthogonalize(stack, dtype)
    devices = lax.axis_size(axis_name)
    shares = jnp.pad(stack, ((0, -len(stack) % devices), (0, 0), (0, 0))).reshape(devices, -1, *stack.shape[1:])
    return lax.all_gather(_orthogonalize(shares[lax.axis_index(axis_name)], dtype), axis_name, tiled=True)[: len(stack)]


def _orthogonalize(stack: Array, dtype: Any) -> Array:
    a, b, c = _NEWTON_SCHULZ

    def iterate(_: Array, x: Array) -> Array:
        gram = x @ x.mT
        return a * x + (b * gram + c * gram @ gram) @ x

    unit = stack / (jnp.linalg.norm(stack, axis=(1, 2), keepdims=True) + 1e-8)
    return lax.fori_loop(0, 5, iterate, unit.astype(dtype)).astype(stack.dtype)
