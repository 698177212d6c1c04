"""The pointer, attention and gather kernels against their definition, and their lowering for CUDA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ptrjax import kernels
from ptrjax.kernels.cases import CHECKS, TOLERANCES, GlimpseCase, PointerCase, relative_error
from tests.support import kernels_in, lower_for_cuda

AWKWARD = (
    PointerCase("dot", "set", 1, 1, 1, 32, mask="none"),
    PointerCase("dot", "set", 1, 70, 1002, 256, dtype="bfloat16", bias="item"),
    PointerCase("dot", "all", 1, 3, 1002, 32, mask="none"),
    PointerCase("dot", "index", 1, 1002, 20, 32, bias="item"),
    PointerCase("dot", "all", 3, 5, 12, 32, shared_keys=True, bias="example"),
    PointerCase("dot", "index", 1, 1, 30_000, 32, dtype="bfloat16", mask="none"),
    PointerCase("dot", "index", 1, 1, 130, 256, bias="table"),
    PointerCase("additive", "set", 1, 1, 101, 256),
)


@pytest.mark.parametrize("case", CHECKS + AWKWARD, ids=str)
def test_values_and_gradients_match_the_definition(run_kernels, case):
    assert case.error() <= TOLERANCES[case.dtype]


@pytest.mark.parametrize("case", CHECKS + AWKWARD, ids=str)
def test_lowers_for_cuda(lowering, case):
    assert kernels_in(case.with_gradients("pallas"), *case.arguments())


@pytest.mark.parametrize("kind", ["dot", "additive"])
@pytest.mark.parametrize(("steps", "items", "width"), [(30_000, 12, 32), (101, 30_000, 256)])
def test_target_mode_has_no_float_per_step_and_item(lowering, kind, steps, items, width):
    case = PointerCase(kind, "index", 1, steps, items, width, bias="item", mask="none")
    text = lower_for_cuda(case.with_gradients("pallas"), *case.arguments())
    assert "pointer_backward" in text
    if items > width:
        assert "x128x30080xf32" not in text
        full = PointerCase(kind, "all", 1, steps, items, width)
        assert "x128x30080xf32" in lower_for_cuda(full.with_gradients("pallas"), *full.arguments())


def test_a_target_far_below_the_best_item_keeps_its_value_and_gradient(run_kernels):
    def log_prob(bias):
        targets = jnp.array([[[False, True, True]]])
        zeros = jnp.zeros((1, 1, 32)), jnp.zeros((3, 32))
        return kernels.pointer_target_log_prob(*zeros, targets, bias=bias, implementation="pallas").log_prob.sum()

    value, gradient = jax.value_and_grad(log_prob)(jnp.array([300.0, 0, 0]))
    np.testing.assert_allclose(value, np.log(2) - 300, rtol=1e-5)
    np.testing.assert_allclose(gradient, [-1, 0.5, 0.5], atol=1e-4)


def under_vmap(function):
    return jax.vmap(function)


def under_scan(function):
    return lambda x: jax.lax.map(function, x)


def under_shard_map(function):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("x",))
    return jax.shard_map(under_scan(function), mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"), check_vma=False)


def transformed_gradient(transform, kind, implementation):
    case = GlimpseCase(1, 3, 12, 32, 2) if kind == "attention" else PointerCase(kind, "index", 1, 3, 12, 32)
    variables, constants = case.arguments()

    def loss(keys):
        output = case.apply(variables | {"keys": keys}, constants, implementation)
        return jax.tree.leaves(output)[-1].sum(dtype=jnp.float32)

    return jax.grad(lambda x: transform(loss)(x).sum()), jnp.stack([variables["keys"], -variables["keys"]])


@pytest.mark.parametrize("kind", ["dot", "additive", "attention"])
@pytest.mark.parametrize("transform", [under_vmap, under_scan, under_shard_map])
class TestTransformations:
    def test_matches(self, run_kernels, transform, kind):
        fused, keys = transformed_gradient(transform, kind, "pallas")
        plain, _ = transformed_gradient(transform, kind, "xla")
        with jax.default_matmul_precision("highest"):
            exact = jax.jit(plain)(keys)
        assert relative_error(jax.jit(fused)(keys), exact) < TOLERANCES[keys.dtype.name]

    def test_lowers(self, lowering, transform, kind):
        name = "attention" if kind == "attention" else "pointer"
        assert kernels_in(*transformed_gradient(transform, kind, "pallas")) == {f"{name}_forward", f"{name}_backward"}
