"""The code around cuDNN's attention. JAX's plain attention stands in for it, and the real call is lowered for CUDA."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo

from ptrjax import kernels
from ptrjax.api import selftest
from ptrjax.kernels import dispatch, gpus
from ptrjax.kernels.selftest import TOLERANCES, BiasedGlimpseCase, GlimpseCase, relative_error
from ptrjax.kernels.trials.base import Verdict
from tests.support import lower_for_cuda

LIMIT = TOLERANCES["bfloat16"]
PLAIN = GlimpseCase(2, 21, 35, 16, 2, gathered=False)
BIASED = BiasedGlimpseCase(2, 21, 35, 16, 2, distances=True, gathered=False)
WON, LOST = Verdict("right", "", 0.0, 2.0), Verdict("wrong", "it is wrong", 1.0)


@pytest.fixture
def stand_in():
    with kernels.offline("interpret"):
        yield


def test_rows_with_nothing_allowed_give_zeros_and_the_rest_match_the_definition(stand_in):
    variables, constants = BIASED.arguments()
    allowed = np.array(kernels.unpack_mask(constants["mask"], BIASED.items))
    allowed[1, :3] = False
    # Distances so long that bf16 could not tell them apart, and any finite number where forbidden.
    constants |= {"mask": allowed, "distances": np.where(allowed, constants["distances"] + 300, -1e30)}
    mixed, gradients = jax.jit(BIASED.with_gradients("cudnn"))(variables, constants)
    assert not np.any(mixed[1, :3]) and not np.any(gradients["table"][1, :3])
    assert not np.any(np.asarray(gradients["bias"]).swapaxes(0, 1)[:, ~allowed])
    near = constants | {"distances": np.where(allowed, constants["distances"] - 300, 0)}
    assert BIASED.error_of((mixed, gradients), (variables, near)) < LIMIT


def test_padding_changes_no_answer(stand_in):
    queries, keys, values = (jnp.bfloat16(x) for x in np.random.default_rng(0).standard_normal((3, 1, 12, 16)))

    @jax.jit
    def attend(queries, keys, values):
        real = jnp.arange(keys.shape[1]) < 5
        return kernels.masked_attention(queries, keys, values, real, num_heads=2, implementation="cudnn")[:, :3]

    np.testing.assert_array_equal(attend(queries, keys, values), attend(queries[:, :3], keys[:, :5], values[:, :5]))


def gradient_under_vmap(implementation):
    """The keys are mapped on their last axis, the mask on its first, and the rest not at all."""
    variables, constants = PLAIN.arguments()

    def loss(keys, mask):
        return jnp.sin(jnp.float32(PLAIN.apply(variables | {"keys": keys}, {"mask": mask}, implementation))).sum()

    keys, masks = variables["keys"], np.stack([constants["mask"], ~constants["mask"]])
    return jax.grad(lambda x: jax.vmap(loss, (3, 0))(x, masks).sum()), np.stack([keys, -keys], 3)


def test_gradients_under_vmap(stand_in):
    found, exact = (jax.jit(function)(x) for function, x in map(gradient_under_vmap, ("cudnn", "xla")))
    assert relative_error(found, exact) < LIMIT


@pytest.mark.kernels
def test_lowers_for_cuda_at_odd_lengths_and_under_vmap(monkeypatch):
    monkeypatch.setattr(fused_attention_stablehlo, "check_cudnn_version", lambda: 91000)  # it is not installed
    with gpus.offline_for("lower", gpus.AMPERE):
        assert "__cudnn$fmhaScaleBiasSoftmaxBackward" in lower_for_cuda(*gradient_under_vmap("cudnn"))
        assert "SoftmaxBackward" in lower_for_cuda(BIASED.with_gradients("cudnn"), *BIASED.arguments())


@pytest.mark.parametrize(
    ("shape", "dtype", "reason"),
    [
        ((1, 4, 16), "float32", "bfloat16, not float32"),
        ((1, 4, 12), "bfloat16", "multiples of 8 up to 128, not 12"),
        ((1, 4, 136), "bfloat16", "up to 128, not 136"),
        ((2**16, 4, 16), "bfloat16", "not 65,536 and"),
        ((2, 2**15, 16), "bfloat16", "and 2,147,483,648"),
    ],
)
def test_what_it_cannot_take_is_refused(stand_in, shape, dtype, reason):
    def attend(x):
        return kernels.masked_attention(x, x, x, jnp.array(True), num_heads=1, implementation="cudnn")

    with pytest.raises(ValueError, match=f"The cuDNN kernels cannot run masked_attention: .*{reason}"):
        jax.eval_shape(attend, jax.ShapeDtypeStruct(shape, dtype))


def choice_for(case):
    return dispatch.choices_in(case.program("auto"), *jax.eval_shape(case.inputs))[0]


def on_gpu(monkeypatch, capability):
    device = types.SimpleNamespace(compute_capability=capability, platform="gpu", device_kind="a GPU")
    monkeypatch.setattr(jax, "local_devices", lambda: [device])
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


@pytest.mark.parametrize(
    ("capability", "winners", "tried", "taken"),
    [
        ("7.5", ["cudnn"], [], "xla"),
        ("gfx90a", ["cudnn"], [], "xla"),
        ("8.0", [], ["cudnn"], "xla"),
        ("12.0", ["cudnn"], ["cudnn"], "cudnn"),
        ("9.0", ["cudnn"], ["pallas", "cudnn"], "cudnn"),
        ("9.0", ["pallas", "cudnn"], ["pallas"], "pallas"),
    ],
)
def test_auto_takes_it_only_after_a_trial_and_check_says_so(monkeypatch, capability, winners, tried, taken):
    case, trials = GlimpseCase(4, 20, 20, 32, 2, gathered=False), []
    backends, call, arguments = choice_for(case)

    def verdict_on(name, trial, again=False):
        trials.append(name)
        return WON if name in winners else LOST

    on_gpu(monkeypatch, capability)
    for module in dispatch, selftest:
        monkeypatch.setattr(module, "verdict_on", verdict_on)
    assert (dispatch.choose(backends, "auto", call, arguments).name, trials) == (taken, tried)
    monkeypatch.setattr(selftest, "cases", lambda: {"masked_attention": case})
    monkeypatch.setattr(selftest.child, "run_trial", lambda *_: WON)
    shown = [(x.implementation, x.taken) for x in selftest.check()]
    assert shown == [(name, name == taken) for name in dict.fromkeys([*tried, taken])]


def test_a_bias_and_distances_have_trials_of_their_own():
    def trial_for(case):
        backends, call, arguments = choice_for(case)
        return backends[1].trial_for(call, arguments)

    trials = [trial_for(x) for x in (PLAIN, GlimpseCase(2, 21, 35, 16, 2, True, False), BIASED)]
    assert len({x.shape_class for x in trials}) == 3
    assert trial_for(trials[2].case).shape_class == trials[2].shape_class
