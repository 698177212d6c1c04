"""Every back end against the definitions, under JAX's transformations; and the Pallas kernels' lowering for CUDA."""

import dataclasses
import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.checks import CHECKS
from ptrjax import kernels
from ptrjax.decoding.selftest import PathScoresCase
from ptrjax.kernels.selftest import TOLERANCES, GlimpseCase, GRUCase, MatmulCase, PointerCase, relative_error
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


def for_backend(case, implementation):
    return dataclasses.replace(case, dtype="float32") if implementation == "numba" else case


@pytest.mark.parametrize("case", CHECKS + AWKWARD, ids=str)
def test_values_and_gradients_match_the_definition(implementation, case):
    case = for_backend(case, implementation)
    assert case.error(implementation) <= TOLERANCES[case.dtype]


@pytest.mark.parametrize("case", CHECKS + AWKWARD, ids=str)
def test_lowers_for_cuda(lowering, case):
    assert kernels_in(case.with_gradients("pallas"), *case.arguments())


@pytest.mark.parametrize("kind", ["dot", "additive"])
@pytest.mark.parametrize(("steps", "items", "width"), [(30_000, 130, 32), (1001, 30_000, 32)])
def test_target_mode_has_no_float_per_step_and_item(lowering, kind, steps, items, width):
    def most_floats(output):
        case = PointerCase(kind, output, 1, steps, items, width, bias="item", mask="none")
        text = lower_for_cuda(case.with_gradients("pallas"), *case.arguments())
        assert "pointer_backward" in text
        return max(math.prod(map(int, x.split("x"))) for x in re.findall(r"tensor<([\dx]+)x(?:f32|bf16)>", text))

    assert most_floats("index") < steps * items <= most_floats("all")


def test_a_target_far_below_the_best_item_keeps_its_value_and_gradient(implementation):
    def log_prob(bias):
        targets = jnp.array([[[False, True, True]]])
        zeros = jnp.zeros((1, 1, 32)), jnp.zeros((3, 32))
        return kernels.pointer_target_log_prob(*zeros, targets, bias=bias, implementation=implementation).log_prob.sum()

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


def under_checked_shard_map(function):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("x",))
    return jax.shard_map(under_scan(function), mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"))


# Each with the name of the argument that is transformed.
SMALL = {
    "dot": (PointerCase("dot", "index", 1, 3, 12, 32), "keys"),
    "additive": (PointerCase("additive", "index", 1, 3, 12, 32), "keys"),
    "attention": (GlimpseCase(1, 3, 12, 32, 2), "keys"),
    "gru": (GRUCase(2, 3, 8), "inputs"),
    "paths": (PathScoresCase(1, 5, 12, 32, 2), "keys"),
    "matmul": (MatmulCase(3, 5, 7), "kernel"),
}


def loss_of(kind, implementation, backend):
    case, name = for_backend(SMALL[kind][0], backend), SMALL[kind][1]
    variables, constants = case.arguments()

    def loss(x):
        output = case.apply(variables | {name: x}, constants, implementation)
        return jnp.sin(jax.tree.leaves(output)[-1].astype(jnp.float32)).sum()

    return loss, variables[name]


def transformed_gradient(transform, *arguments):
    loss, x = loss_of(*arguments)
    return jax.grad(lambda x: transform(loss)(x).sum()), jnp.stack([x, -x])


def check_against_xla(make, kind, implementation):
    if implementation == "pallas" and kind in ("paths", "matmul"):
        pytest.skip("it has no Pallas kernel")
    fused, x = make(kind, implementation, implementation)
    with jax.default_matmul_precision("highest"):
        exact = jax.jit(make(kind, "xla", implementation)[0])(x)
    assert np.any(exact)
    assert relative_error(jax.jit(fused)(x), exact) < TOLERANCES[x.dtype.name]


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("transform", [under_vmap, under_scan, under_shard_map])
def test_gradients_under_transformations(implementation, transform, kind):
    check_against_xla(lambda *x: transformed_gradient(transform, *x), kind, implementation)


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("implementation", ["numba"], indirect=True)
def test_gradients_under_a_shard_map_that_checks_what_varies(implementation, kind):
    check_against_xla(lambda *x: transformed_gradient(under_checked_shard_map, *x), kind, implementation)


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.slow
def test_forward_mode_and_second_derivatives(implementation, kind, order):
    def make(*arguments):
        loss, x = loss_of(*arguments)
        return lambda x: jax.jvp(jax.grad(loss) if order == 2 else loss, (x,), (jnp.cos(x),))[1], x

    check_against_xla(make, kind, implementation)


@pytest.mark.parametrize("implementation", ["numba"], indirect=True)
def test_a_hessian_keeps_its_axes_apart(implementation):
    """All axes are of one size, so that only the values can show a mix-up."""
    queries, keys = np.random.default_rng(0).standard_normal((2, 2, 2, 2), np.float32)

    def hessian(implementation):
        return jax.hessian(lambda x: kernels.pointer_log_softmax(x, keys, implementation=implementation)[:, 0, 0])

    np.testing.assert_allclose(*(jax.jit(hessian(x))(queries) for x in (implementation, "xla")), atol=1e-5)


@pytest.mark.parametrize("kind", ["dot", "additive", "attention"])
@pytest.mark.parametrize("transform", [under_vmap, under_scan, under_shard_map])
def test_transformations_lower(lowering, transform, kind):
    name = "attention" if kind == "attention" else "pointer"
    found = kernels_in(*transformed_gradient(transform, kind, "pallas", "pallas"))
    assert found == {f"{name}_forward", f"{name}_backward"}
