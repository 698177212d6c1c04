"""The fused rollout against the scan."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from benchmarks.checks import ROLLOUT_CHECKS, ShortHops
from examples import time_windows
from ptrjax import decoding
from ptrjax.decoding.selftest import RolloutCase
from ptrjax.kernels.mosaic import tiles
from ptrjax.kernels.selftest import TOLERANCES
from ptrjax.tasks import CVRP, TSP, VRP, ElementwiseRule, Hull, Knapsack, Pickup, Sequencer
from tests.support import kernels_in, with_rule
from tests.windows import TimeWindows

SMALL = (
    RolloutCase(TSP(6, min_size=4), 2, 6, sampled=False),
    RolloutCase(TSP(5), 1, 3, sampled=True, multi_start=False, temperature=3.0, width=64),
    RolloutCase(CVRP(5, capacity=12), 1, 70, sampled=True),
    RolloutCase(TimeWindows(6), 1, 20, sampled=True),
    RolloutCase(time_windows.TimeWindows(5, slack=0.5), 1, 8, sampled=True),
    RolloutCase(VRP(5), 2, 8, sampled=True),
    RolloutCase(Pickup(4), 1, 8, sampled=True),
    RolloutCase(Knapsack(5), 1, 8, sampled=True),
    RolloutCase(Sequencer(5, highest_pip=3), 1, 8, sampled=True, multi_start=False),
    RolloutCase(Hull(4), 1, 8, sampled=True, multi_start=False),
    RolloutCase(ShortHops(100), 1, 10, sampled=True),
    RolloutCase(ShortHops(270), 1, 10, sampled=True),
)


@pytest.mark.parametrize("case", SMALL, ids=str)
def test_choices_masks_and_states_are_the_scans(run_kernels, case):
    assert case.error() <= TOLERANCES["bfloat16"] / 10


def test_two_warpgroups_share_a_blocks_tables(run_kernels, monkeypatch):
    monkeypatch.setattr(tiles, "NUM_CORES", 1)
    assert RolloutCase(CVRP(4, capacity=12), 1, 70, sampled=True).error() <= TOLERANCES["bfloat16"] / 10


def test_too_few_threads_for_the_interpreter_are_refused_rather_than_hanging(lowering, monkeypatch):
    monkeypatch.setattr(tiles, "NUM_CORES", 1)
    monkeypatch.setattr(tiles, "interpreting", lambda: True)
    monkeypatch.setenv("PJRT_NPROC", "2")
    with pytest.raises(ValueError, match="Set PJRT_NPROC=3"):
        RolloutCase(CVRP(4, capacity=12), 1, 70, sampled=True).error()


def fused(case, **changes):
    params, instances, keys = case.arguments()
    arguments = {"params": params, "instances": instances, "keys": keys} | changes
    return jax.jit(lambda x: case.roll_out("pallas", **x)._replace(log_probs=None))(arguments)


def test_stranded_rollouts_are_flagged(run_kernels):
    case = RolloutCase(TimeWindows(6, slack=2.0), 1, 64, sampled=True)
    paths = fused(case)
    np.testing.assert_array_equal(paths.feasible, (paths.choices >= 0).sum(-1) == 5)
    assert 0 < paths.feasible.sum() < 64


def test_a_forbidden_forced_choice_ends_the_rollout(run_kernels):
    paths = fused(RolloutCase(TSP(4), 1, 2, sampled=False), forced=jnp.array([[[2, 2], [2, 1]]]))
    assert paths.feasible[0].tolist() == [False, True]
    assert paths.choices[0, 0].tolist() == [2, 2, -1, -1]


def test_samples_follow_the_model_and_the_callers_key(run_kernels):
    case, orders = (
        RolloutCase(TSP(4), 1, 512, True, multi_start=False),
        np.array(list(itertools.permutations(range(4)))),
    )
    params, instances, _ = case.arguments()
    log_probs = decoding.decode(case.net("xla"), params, case.task, instances, forced=orders[None]).log_probs
    exact = np.exp(np.float64(log_probs[0].sum(-1)))
    samples = [np.asarray(fused(case, keys=jax.random.split(jax.random.key(seed), 1)).choices[0]) for seed in (1, 2)]
    counts = (np.concatenate(samples)[:, None] == orders).all(-1).sum(0)
    assert (samples[0] != samples[1]).any()
    assert stats.chisquare(counts, 1024 * exact / exact.sum()).pvalue > 0.001
    assert stats.chisquare(counts).pvalue < 0.001, "this many samples must tell the model from a uniform choice"


@pytest.mark.parametrize(
    "case",
    [
        *ROLLOUT_CHECKS,
        RolloutCase(TSP(200), 64, 200, sampled=True),
        RolloutCase(TimeWindows(1024), 1, 8, sampled=True, width=256, num_heads=8),
    ],
    ids=str,
)
def test_lowers_for_cuda_as_one_launch(lowering, case):
    assert kernels_in(lambda *x: case.roll_out("pallas", *x).choices, *jax.eval_shape(case.arguments)) == {"rollout"}


@pytest.mark.parametrize(
    ("allowed", "reason"),
    [
        (lambda number: jnp.array([True, False, True, True])[number], "not elementwise"),
        (lambda number: jax.lax.fori_loop(0, 3, lambda _, x: x + 1, number) > 3, "uses scan"),
        (lambda number: jnp.ceil(number / 2) > 0, "uses ceil"),
    ],
)
def test_a_rule_that_the_kernel_cannot_run_is_refused_by_name(lowering, allowed, reason):
    class Odd(ElementwiseRule):
        def allows(self, state, item):
            return allowed(item.number)

    case = RolloutCase(with_rule(Odd()), 1, 2, sampled=False)
    with pytest.raises(ValueError, match=rf"Odd\.allows .*{reason}"):
        kernels_in(lambda *x: case.roll_out("pallas", *x), *case.arguments())


def test_a_rule_with_general_methods_runs_in_the_scan(lowering):
    class General(ElementwiseRule):
        def allowed(self, instance, walk):
            return ~walk.chosen

    case = RolloutCase(with_rule(General()), 1, 2, sampled=False)
    found = kernels_in(lambda *x: case.roll_out("pallas", *x), *case.arguments())
    assert found == {"attention_forward", "pointer_forward"}
