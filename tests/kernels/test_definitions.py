"""The XLA definition against plain NumPy, and what every implementation promises of its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy import stats
from scipy.special import logsumexp

from ptrjax import kernels
from ptrjax.kernels import noise
from ptrjax.kernels.attention import reference as attention
from ptrjax.kernels.selftest import BiasedGlimpseCase, PointerCase, relative_error
from ptrjax.kernels.softmax import masked_argmax
from ptrjax.nets.keys import for_parameters


def numpy_log_probs(case, variables, mask):
    queries, keys = (np.asarray(variables[name], np.float64) for name in ("queries", "keys"))
    keys = np.broadcast_to(keys, (case.batch, case.items, case.width))
    if case.kind == "dot":
        scores = queries @ keys.swapaxes(1, 2)
    else:
        scores = np.tanh(queries[:, :, None] + keys[:, None]) @ np.asarray(variables["score_vector"], np.float64)
    logits = np.where(
        mask, case.clip * np.tanh(scores * case.width**-0.5 + variables["bias"]) / case.temperature, -np.inf
    )
    return logits - np.where(mask.any(-1, keepdims=True), logsumexp(logits, -1, keepdims=True), 0)


@pytest.mark.parametrize("kind", ["dot", "additive"])
@pytest.mark.parametrize("output", ["all", "index", "set"])
@pytest.mark.parametrize(("shape", "shared_keys"), [((3, 20, 37, 8), False), ((2, 9, 1002, 256), True)])
def test_definition_matches_numpy(kind, output, shape, shared_keys):
    case = PointerCase(kind, output, *shape, shared_keys, bias="item", mask="bool", clip=5.0, temperature=2.0)
    variables, constants = case.arguments()
    with jax.default_matmul_precision("highest"):
        found, gradients = jax.jit(case.with_gradients("xla"))(variables, constants)
    assert all(np.isfinite(x).all() and np.any(x) for x in gradients.values())
    mask = np.asarray(constants["mask"])
    log_probs = numpy_log_probs(case, variables, mask)
    if output == "all":
        assert relative_error(found, log_probs) < 1e-5
        return
    target = np.asarray(constants["target"])
    wanted = target if output == "set" else target[..., None] == np.arange(case.items)
    log_prob = np.where(wanted.any(-1) & mask.any(-1), logsumexp(np.where(wanted, log_probs, -np.inf), -1), 0)
    assert relative_error(found.log_prob, log_prob) < 1e-5
    assert relative_error(found.entropy, -(np.exp(log_probs) * np.where(mask, log_probs, 0)).sum(-1)) < 1e-5


def test_additive_definition_never_stores_steps_by_items_by_width():
    case = PointerCase("additive", "index", 8, 128, 128, 128)
    program = jax.jit(case.with_gradients("xla")).lower(*case.arguments()).compile()
    assert program.memory_analysis().temp_size_in_bytes < 8 * 128**3 * 4 / 3


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=70))
def test_packing_round_trips(bits):
    packed = kernels.pack_mask(jnp.array(bits))
    assert sum(int(word) << 32 * i for i, word in enumerate(packed)) == sum(bit << i for i, bit in enumerate(bits))
    assert kernels.unpack_mask(packed, len(bits)).tolist() == bits


def test_argmax_takes_the_lowest_allowed_index_of_a_tie():
    scores = jnp.array([[9.0, 2, 2, 1]] * 3)
    mask = jnp.array([[0, 1, 1, 1], [0, 0, 0, 1], [0, 0, 0, 0]], bool)
    assert masked_argmax(scores, mask).tolist() == [1, 3, -1]


@pytest.mark.parametrize("count", [1280, 1281])
def test_argmax_of_long_rows(count):
    random = np.random.default_rng(0)
    scores, mask = np.float32(random.integers(99, size=(20, count))), random.random((20, count)) < 0.02
    mask[0] = False
    expected = np.where(mask.any(-1), np.where(mask, scores, -1).argmax(-1), -1)
    np.testing.assert_array_equal(masked_argmax(scores, mask), expected)


def test_noise_is_gumbel_and_uncorrelated():
    seeds = noise.rollout_seeds(jax.random.split(jax.random.key(0), 40), 50).reshape(-1, 1, 1)
    draws = np.asarray(noise.gumbel(noise.step_seed(seeds, jnp.arange(6)[:, None]), jnp.arange(8)))
    assert stats.kstest(draws.ravel(), "gumbel_r").pvalue > 0.001
    assert np.abs(np.corrcoef(draws.reshape(2000, -1).T) - np.eye(48)).max() < 0.1


QUERIES, KEYS = np.ones((2, 3, 4), np.float32), np.ones((2, 5, 4), np.float32)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"queries": QUERIES[0]}, "queries"),
        ({"keys": KEYS[..., :3]}, "keys"),
        ({"keys": np.ones((3, 5, 4))}, "keys"),
        ({"mask": np.ones((2, 3, 5))}, "mask must be boolean"),
        ({"mask": np.ones((2, 3, 4), bool)}, "mask"),
        ({"bias": np.ones(3)}, "bias"),
        ({"score_vector": np.ones(5)}, "score_vector"),
        ({"target": np.ones((2, 3))}, "target"),
        ({"temperature": 0}, "temperature"),
        ({"clip": 0}, "clip"),
        ({"scale": np.ones(()), "implementation": "numba"}, "scale"),
        ({"implementation": "triton"}, "implementation"),
    ],
)
def test_bad_arguments_are_named(change, named):
    arguments = {"queries": QUERIES, "keys": KEYS, "target": np.zeros((2, 3), int)} | change
    with pytest.raises(ValueError, match=named):
        kernels.pointer_target_log_prob(**arguments)


def test_a_scale_may_be_learnt():
    assert jax.grad(lambda x: kernels.pointer_scores(QUERIES, KEYS, scale=x).mean())(2.0) == pytest.approx(4)


def test_a_gather_refuses_float_indices():
    with pytest.raises(ValueError, match="index must be integers"):
        kernels.take_rows(KEYS, np.ones((2, 1)))


@pytest.mark.skipif(not kernels.pallas_obstacle(), reason="the kernels can run here")
def test_forcing_pallas_where_it_cannot_run_says_why():
    with pytest.raises(ValueError, match=r"cannot run .* need (JAX|a Hopper GPU)"):
        kernels.take_rows(KEYS, np.ones((2, 1), int), implementation="pallas")


@pytest.mark.parametrize("biased", [False, True])
def test_attention_definition_matches_numpy(biased):
    random = np.random.default_rng(0)
    queries, keys, values = (random.standard_normal((2, count, 6), np.float32) for count in (4, 5, 5))
    mask, distances = random.random((2, 4, 5)) < 0.7, random.random((2, 4, 5), np.float32)
    mask[0, 0] = False
    bias = biased * random.standard_normal((2, 2, 4, 5), np.float32)
    with jax.default_matmul_precision("highest"):
        found = kernels.masked_attention(
            queries, keys, values, mask, num_heads=2, distances=distances, slopes=(1, 3), bias=bias if biased else None
        )
    for head, slope, own in ((slice(0, 3), 1, bias[:, 0]), (slice(3, 6), 3, bias[:, 1])):
        weights = mask * np.exp(queries[..., head] @ keys[..., head].swapaxes(1, 2) - slope * distances + own)
        expected = weights @ values[..., head] / np.maximum(weights.sum(-1, keepdims=True), 1e-30)
        np.testing.assert_allclose(found[..., head], expected, atol=1e-5)


def test_attention_refuses_a_bias_that_it_cannot_take():
    with pytest.raises(ValueError, match=r"bias must be \[batch, heads, queries, items\], here \(2, 2, 3, 5\)"):
        kernels.masked_attention(QUERIES, KEYS, KEYS, np.ones(5, bool), num_heads=2, bias=np.ones((2, 3, 5)))
    case = BiasedGlimpseCase(1, 3, 5, 32, 2, gathered=False)
    with kernels.offline("lower"), pytest.raises(ValueError, match=r"takes no bias|need JAX"):
        case.apply(*case.arguments(), "pallas")


def test_keys_for_parameters_give_independent_uniform_numbers():
    key = for_parameters(jax.random.key(0))
    keys = [key, *jax.random.split(key), *(jax.random.fold_in(key, number) for number in range(3))]
    draws = np.array([jax.random.uniform(key, (20_000,)) for key in keys])
    assert min(stats.kstest(row, "uniform").pvalue for row in draws) > 0.001
    np.testing.assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(7), atol=0.03)


@pytest.mark.parametrize("block_scores", [1, 128 * 36], ids=["by head", "all heads"])
def test_attention_in_blocks_of_queries_is_the_same(monkeypatch, block_scores):
    case = BiasedGlimpseCase(2, 521, 9, 32, 2, distances=True, dtype="float32")
    arguments = case.arguments()
    whole = jax.jit(case.with_gradients("xla"))(*arguments)
    monkeypatch.setattr(attention, "_BLOCK_SCORES", block_scores)
    in_blocks = jax.jit(case.with_gradients("xla"))
    assert "while" in in_blocks.lower(*arguments).as_text()
    assert max(jax.tree.leaves(jax.tree.map(relative_error, in_blocks(*arguments), whole))) < 1e-5


@pytest.mark.parametrize("num_items", [2, 7], ids=["fewer items than a head is wide", "more"])
def test_attentions_gradient_is_that_of_finite_differences(num_items):
    random = np.random.default_rng(0)
    operands = [random.standard_normal((2, count, 6), np.float32) for count in (4, num_items, num_items)]
    mask = random.random((2, 4, num_items)) < 0.8
    attend = jax.jit(lambda *x: kernels.masked_attention(*x, mask, num_heads=2, implementation="xla"))
    with jax.default_matmul_precision("highest"):
        check_grads(attend, operands, order=1, modes=["rev"], eps=1e-2)
