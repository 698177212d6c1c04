"""A dense layer's product. XLA's own reaches half of a CPU's speed at these sizes, and less in the gradient."""

import jax.numpy as jnp
from jax import Array

from ptrjax.kernels.dispatch import Backend, Call, Implementation, run
from ptrjax.kernels.simd.launch import numba_backend


def matmul(x: Array, kernel: Array, *, implementation: Implementation = "auto") -> Array:
    """Returns `x` [M, K] times `kernel` [K, N]."""
    if x.ndim != 2 or kernel.ndim != 2 or x.shape[1] != len(kernel):
        raise ValueError(f"x must be [rows, width] and kernel [width, features], got {x.shape} and {kernel.shape}")
    sizes = {"rows": len(x), "width": len(kernel), "features": kernel.shape[1]}
    return run(BACKENDS, implementation, Call("matmul", jnp.result_type(x, kernel).name, sizes), (x, kernel), None)


def definition(operands: tuple[Array, Array], _: None) -> Array:
    return jnp.dot(*operands)


BACKENDS = (numba_backend("ptrjax.kernels.matmul.cpu:matmul"), Backend("xla", "ptrjax.kernels.matmul.api:definition"))
