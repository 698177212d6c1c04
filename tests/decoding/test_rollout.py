import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from ptrjax import decoding, kernels
from ptrjax.tasks import TSP, ElementwiseRule, Rule, Sort
from ptrjax.tasks.tsp import Cities
from tests.support import draw, tiny_model, with_rule

POINTERS = ["clipped_dot", "standard", "dot", "dot_lean", "dot_noln", "attention", "transformer"]
NETWORKS = [
    {"encoder": encoder, "decoder": decoder, "pointer": pointer}
    for pointer, decoder, encoder in zip(
        POINTERS, itertools.cycle(["glimpse", "transformer", "gru"]), itertools.cycle(["routing", "transformer"])
    )
] + [{"decoder": "glimpse", "pointer": "attention"}]
each_network = pytest.mark.parametrize("network", NETWORKS, ids=lambda settings: "-".join(settings.values()))


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


@each_network
@pytest.mark.slow
def test_padding_and_batch_mates_change_nothing(network):
    task = TSP(7)
    net, params = tiny_model(task, **network)
    cities, keys = draw(task, 3), jax.random.split(jax.random.key(1), 3)
    alone = decoding.decode(
        net, params, task, Cities(cities.points[1:2, :5], cities.mask[1:2, :5]), key=keys[1:2], num_rollouts=4
    )
    mask = jnp.arange(7) < jnp.array([[7], [5], [0]])
    mixed = decoding.decode(
        net, params, task, Cities(jnp.where(mask[..., None], cities.points, jnp.nan), mask), key=keys, num_rollouts=4
    )
    np.testing.assert_array_equal(mixed.choices[1, :, :5], alone.choices[0])
    np.testing.assert_allclose(mixed.log_probs[1, :, :5], alone.log_probs[0], atol=1e-4)
    for row, size in enumerate([7, 5, 0]):
        assert all(sorted(path[:size]) == list(range(size)) for path in mixed.choices[row].tolist())
        assert (mixed.choices[row, :, size:] == -1).all()
        assert (mixed.log_probs[row, :, size:] == 0).all()
    assert mixed.feasible.all()


@pytest.mark.parametrize("decoder", ["glimpse", "gru"])
def test_a_beam_of_one_is_greedy_and_a_wide_one_finds_every_path_in_order(decoder):
    task = TSP(4)
    net, params = tiny_model(task, decoder=decoder, clip=3.0)
    cities = draw(task, 2)._replace(mask=jnp.arange(4) < jnp.array([[4], [3]]))
    greedy, narrow, wide = (decoding.decode(net, params, task, cities, beam=beam) for beam in (None, 1, 24))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), narrow, greedy)
    assert wide.feasible.sum(1).tolist() == [24, 6]
    assert sorted(map(tuple, wide.choices[0].tolist())) == list(itertools.permutations(range(4)))
    probabilities = np.exp(wide.log_probs.sum(-1)) * wide.feasible
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    assert (np.diff(probabilities) <= 1e-6).all()


@each_network
@pytest.mark.slow
def test_scoring_all_steps_at_once_equals_the_loop(network):
    task = Sort(size=6, min_size=1)
    net, params = tiny_model(task, num_layers=0, **network)
    hands = draw(task, 4)
    paths = decoding.decode(net, params, task, hands, key=jax.random.key(0), num_rollouts=2)

    def stepwise(params):
        return decoding.decode(net, params, task, hands, forced=paths.choices, temperature=2.0).log_probs.sum()

    def at_once(params):
        memory, _ = decoding.encode(net, params, task, hands)
        return net.apply(params, memory, paths.positions, paths.choices, 2.0, method="score").log_prob.sum()

    found, expected = (jax.tree.leaves(jax.jit(jax.value_and_grad(f))(params)) for f in (at_once, stepwise))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-4, rtol=1e-3, equal_nan=False)


def test_samples_follow_the_model():
    task = TSP(4)
    net, params = tiny_model(task)
    cities, orders = draw(task, 1), np.array(list(itertools.permutations(range(4))))
    exact = np.exp(
        decoding.decode(net, params, task, cities, forced=orders[None], temperature=3.0).log_probs[0].sum(-1)
    )
    samples = decoding.decode(net, params, task, cities, key=jax.random.key(0), num_rollouts=20_000, temperature=3.0)
    counts = (np.asarray(samples.choices[0, :, None]) == orders).all(-1).sum(0)
    np.testing.assert_allclose(exact.sum(), 1, atol=1e-5)
    assert stats.chisquare(counts, 20_000 * np.float64(exact) / np.float64(exact).sum()).pvalue > 0.001


def constant_stepper(scores, steps_until_done, on_step=lambda: None, clip=10.0):
    def score(count):
        jax.debug.callback(on_step)
        return decoding.Step(
            jnp.tile(jnp.array(scores), (*count.shape, 1)), jnp.ones((*count.shape, len(scores)), bool)
        )

    return decoding.Stepper(score, lambda count, _: count + 1, lambda count: count >= steps_until_done, clip)


@pytest.mark.parametrize(
    ("options", "weights"),
    [({"top_k": 2}, [0, 5, 0, 3]), ({"top_p": 0.85}, [0, 5, 1.5, 3]), ({"top_k": 2, "top_p": 0.6}, [0, 1, 0, 0])],
)
def test_top_k_and_top_p_sample_from_the_best_alone(options, weights):
    stepper = constant_stepper(np.log([0.05, 0.5, 0.15, 0.3]), 1, clip=None)
    seeds, expected = decoding.rollout_seeds(jax.random.key(0)[None], 5000), np.array(weights) / sum(weights)
    decoded = decoding.run_loop(stepper, jnp.zeros((1, 5000)), 1, seeds=seeds, **options)
    np.testing.assert_allclose(np.bincount(decoded.choices.ravel(), minlength=4) / 5000, expected, atol=0.02)
    np.testing.assert_allclose(np.exp(decoded.log_probs), expected[decoded.choices], rtol=1e-5)


def test_greedy_looks_before_the_clip_and_breaks_ties_low():
    decoded = decoding.run_loop(constant_stepper([20.0, 30, 30], 1), jnp.zeros((1, 1)), 1)
    assert decoded.choices.item() == 1
    np.testing.assert_allclose(decoded.log_probs.item(), np.log(1 / 3), rtol=1e-6)


def test_work_stops_when_all_rows_are_done():
    calls = []
    decoded = decoding.run_loop(constant_stepper([1.0], 2, lambda: calls.append(1)), jnp.zeros((1, 1)), 9)
    assert decoded.choices[0, 0].tolist() == [0, 0] + [-1] * 7
    jax.effects_barrier()
    assert len(calls) == 2


def test_running_out_of_steps_is_infeasible():
    assert not decoding.run_loop(constant_stepper([1.0], 3), jnp.zeros((1, 1)), 2).feasible.item()


def test_a_forbidden_forced_choice_has_no_probability():
    task = TSP(4)
    net, params = tiny_model(task)
    paths = decoding.decode(net, params, task, draw(task, 1), forced=jnp.array([[[2, 2], [2, 1], [2, 9]]]))
    assert paths.feasible[0].tolist() == [False, True, False]
    assert np.isneginf(paths.log_probs[0, :, 1]).tolist() == [True, False, True]


def test_multi_start_spreads_over_real_items():
    task = TSP(8)
    mask = jnp.arange(8) < jnp.array([[8], [3]])
    assert decoding.Walker(task.rule, draw(task, 2), mask).starts(4).tolist() == [[0, 2, 4, 6], [0, 1, 2, 0]]


class Rising(ElementwiseRule):
    """Only a path that takes the items in order does not strand."""

    def initial(self, instance):
        return jnp.int32(-1)

    def allows(self, highest, item):
        return item.number > highest

    def update(self, highest, item):
        return item.number


class OddFirst(Rule):
    def allowed(self, instance, walk):
        odd = jnp.arange(len(walk.chosen)) % 2 == 1
        return ~walk.chosen & (odd | ~(odd & ~walk.chosen).any())


def test_stranded_rollouts_are_flagged_and_never_best():
    task = with_rule(Rising())
    net, params = tiny_model(task)
    cities = draw(task, 16)
    paths = decoding.decode(net, params, task, cities, num_rollouts=4, multi_start=True)
    in_order = (paths.choices == jnp.arange(4)).all(-1)
    np.testing.assert_array_equal(paths.feasible, in_order)
    assert np.isfinite(paths.log_probs).all()
    best = decoding.best_path(net, params, task, cities, num_starts=4)
    assert 0 < in_order.sum() < 16
    np.testing.assert_array_equal(np.isfinite(best.cost), in_order.any(-1))


def test_any_rule_runs_and_its_masks_are_recorded():
    task = with_rule(OddFirst())
    net, params = tiny_model(task)
    paths = decoding.decode(net, params, task, draw(task, 3), key=jax.random.key(0), num_rollouts=5)
    assert (paths.choices % 2 == jnp.array([1, 1, 0, 0])).all()
    assert (kernels.unpack_mask(paths.positions.allowed, 4).sum(-1) == jnp.array([2, 1, 2, 1])).all()


def test_decoding_compiles_once_per_shape():
    traces = []

    @dataclasses.dataclass(frozen=True)
    class Counted(TSP):
        def features(self, instance):
            traces.append(1)
            return super().features(instance)

    net, params = tiny_model(TSP(5))
    for seed in range(3):
        decoding.decode(net, params, Counted(5), draw(TSP(5), 2, seed), key=jax.random.key(seed))
    assert len(traces) == 1
