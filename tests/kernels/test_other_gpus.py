"""The dot pointer's kernel on GPUs other than Hopper. `benchmarks/other_gpus.py` compiles many more of its variants."""

import jax
import pytest

from benchmarks.targets import TARGETS, lowering_for
from ptrjax.api import selftest
from ptrjax.kernels import gpus
from ptrjax.kernels.selftest import TOLERANCES, GatherCase, PointerCase
from tests.support import kernels_in

TWO_SWEEPS = PointerCase("dot", "set", 1, 5, 70, 192, bias="table", clip=10.0, dtype="bfloat16")
ONE_SWEEP = PointerCase("dot", "all", 1, 5, 40, 32, bias="item")


@pytest.mark.parametrize(("name", "case"), [("sm_80", TWO_SWEEPS), ("sm_120", ONE_SWEEP)], ids=str)
def test_values_and_gradients_match_the_definition(run_kernels, name, case):
    with gpus.offline_for("interpret", TARGETS[name].capability):
        assert case.error("pallas") <= TOLERANCES[case.dtype]


@pytest.mark.parametrize(("name", "case"), [("sm_89", TWO_SWEEPS), ("sm_120", ONE_SWEEP)], ids=str)
def test_lowers_within_the_shared_memory(lowering, name, case):
    with lowering_for(TARGETS[name]):
        assert "pointer_backward" in kernels_in(case.with_gradients("pallas"), *jax.eval_shape(case.arguments))


@pytest.mark.parametrize(
    ("capability", "case", "reason"),
    [
        ((8, 9), PointerCase("dot", "all", 1, 1, 1, 129), "float32 at widths up to 128, not 129"),
        ((8, 0), PointerCase("additive", "all", 1, 1, 1, 32), "a Hopper GPU"),
        ((12, 0), GatherCase(1, 1, 1, 32), "a Hopper GPU"),
        ((7, 5), ONE_SWEEP, "compute capability 8, 9 or 12"),
        ((10, 0), ONE_SWEEP, "compute capability 8, 9 or 12"),
    ],
    ids=str,
)
def test_what_is_not_ported_is_refused(capability, case, reason):
    with gpus.offline_for("lower", capability), pytest.raises(ValueError, match=reason):
        jax.eval_shape(lambda: case.apply(*case.arguments(), "pallas"))


def test_check_says_which_kernels_an_a100_has():
    with gpus.offline_for("lower", gpus.AMPERE):
        found = selftest.environment()
    assert (found["pallas"], found["cudnn"]) == ("available for the dot pointer only", "available")
