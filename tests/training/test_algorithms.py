"""Objectives, baselines and optimisers."""

import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

import ptrjax
from ptrjax import decoding
from ptrjax.devices import sharding
from ptrjax.pointing.setup import pointer_setup
from ptrjax.tasks import TSP, Sort
from ptrjax.training import Recipe, Rollouts, build_net
from ptrjax.training.algorithms.baselines import p_value
from ptrjax.training.algorithms.returns import costs_to_go
from ptrjax.training.algorithms.self_improve import SelfImprove
from ptrjax.training.optimizers import build_optimizer
from ptrjax.training.trainer import Trainer
from tests.decoding.test_rollout import POINTERS, Rising
from tests.support import TINY, draw, objective_of, tiny_model, with_rule


@pytest.mark.slow
@pytest.mark.parametrize(("decoder", "pointer"), list(itertools.product(["glimpse", "transformer", "gru"], POINTERS)))
def test_every_decoder_goes_with_every_pointer_layer(decoder, pointer):
    """Each pair learns to sort a few hands. test_rollout.py checks that each part scores samples as it drew them."""
    task, keys = Sort(4), jax.random.split(jax.random.key(0), 4)
    net, params = tiny_model(task, decoder=decoder, pointer=pointer, num_layers=0, implementation="xla")
    hands, objective = draw(task, 4), objective_of(net, task, Recipe(objective="supervised"))
    gradient, losses = jax.jit(jax.value_and_grad(lambda x: objective(x, hands, keys, ())[0])), []
    for _ in range(40):
        loss, slopes = jax.device_get(gradient(params))
        params = jax.tree.map(lambda x, slope: np.asarray(x) - 0.01 * np.sign(slope), params, slopes)
        losses.append(loss)
    assert losses[-1] < losses[0] / 2


def forced(task, choices):
    cities = draw(task, 1)
    paths = decoding.decode(*tiny_model(task), task, cities, forced=jnp.array([choices]))
    return decoding.Walker(task.rule, cities, cities.mask), paths


def test_a_step_is_charged_the_discounted_costs_from_it_on():
    task = TSP(4)
    walker, paths = forced(task, [[0, 2, 1, 3]])
    r = -np.asarray(walker.each(task.rewards, paths.choices))[0, 0]
    expected = [r[1] / 2 + r[2] / 4 + r[3] / 8, r[1] + r[2] / 2 + r[3] / 4, r[2] + r[3] / 2, r[3]]
    np.testing.assert_allclose(costs_to_go(task, walker, paths, 0.5)[0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("discount", [None, 0.1])
def test_stranding_is_never_rewarded(discount):
    task = with_rule(Rising())
    whole, late, early = costs_to_go(task, *forced(task, [[0, 1, 2], [0, 2, 3], [3, -1, -1]]), discount)[0, :, 0]
    assert whole < late < early


@pytest.mark.parametrize("shift", [-0.2, 0.0, 0.05, 0.5])
def test_the_paired_t_test_is_scipy_s(shift):
    gains = np.random.default_rng(0).standard_normal(1024, np.float32) + shift
    assert p_value(gains) == pytest.approx(stats.ttest_1samp(gains, 0, alternative="greater").pvalue, abs=1e-3)


@pytest.mark.slow
def test_the_rollout_baseline_is_replaced_only_by_a_better_network():
    settings = {"objective": "reinforce", "baseline": "rollout", "baseline_interval": 1, "num_rollouts": 1}
    recipe = Recipe(batch_size=2, learning_rate=1e-12, **settings, **TINY | {"num_layers": 0})
    trainer = Trainer(pointer_setup(build_net(recipe), TSP(5), recipe), recipe)
    start = jax.device_get(trainer.initial_state())
    greedy, wild = (jax.tree.map(lambda x, scale=scale: x * scale, start.params) for scale in (0, 30))
    for learner, frozen, replacements in ((greedy, wild, 1), (wild, greedy, 0)):
        state = start._replace(params=learner, algorithm_state=start.algorithm_state | {"params": frozen})
        state, _ = trainer.train_steps(sharding.replicate(state, trainer.mesh), 1, 0.0, 0.0, ())
        assert state.algorithm_state["replacements"] == replacements
        chex.assert_trees_all_close(state.algorithm_state["params"], greedy, atol=1e-9)


AT_FULL_RATE = {"step": 100, "progress": 0.0}


@pytest.mark.parametrize("name", ["sgd", "lion", "adafactor"])
def test_an_optimiser_by_name_is_that_of_optax(name):
    params, gradient = jnp.ones(3), jnp.array([0.1, -0.2, 0.3])
    ours = build_optimizer(Recipe(optimizer=name, learning_rate=0.5))
    theirs = getattr(optax, name)(0.5, **{"weight_decay": 0} if name == "lion" else {})
    found, expected = (x.update(gradient, x.init(params), params, **AT_FULL_RATE)[0] for x in (ours, theirs))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "name", ["adamw", "adamaxw", "nadamw", "lion", "adabelief", "adadelta", "adan", "lamb", "lars", "novograd", "muon"]
)
@pytest.mark.parametrize("decay", [0.0, 0.25])
def test_weights_decay_by_the_recipe_s_weight_decay_alone(name, decay):
    optimizer, params = build_optimizer(Recipe(optimizer=name, learning_rate=0.5, weight_decay=decay)), jnp.ones(3)
    updates, _ = optimizer.update(jnp.zeros(3), optimizer.init(params), params, **AT_FULL_RATE)
    np.testing.assert_array_equal(updates, -0.5 * decay)


@pytest.mark.slow
def test_an_optimiser_of_ones_own_is_used_as_it_is_and_must_be_passed_again(tmp_path):
    halving = optax.stateless(lambda _, params: jax.tree.map(lambda x: -x / 2, params))
    run = ptrjax.train(Sort(), optimizer=halving, steps=3, out=tmp_path, progress_bar=False, **TINY)
    np.testing.assert_array_equal(run.params["params"]["encoder"]["layer_0"]["norm_1"]["scale"], 1 / 8)
    with pytest.raises(ValueError, match="optimiser of your own"):
        ptrjax.train(Sort(), out=tmp_path, resume=True)


def test_self_improvement_imitates_every_path_that_is_cheapest_up_to_rounding():
    costs, log_probs = jnp.array([[5.0, 5.000001, 5.01]]), jnp.array([[[-1.0], [-3.0], [-9.0]]])
    rollouts = Rollouts(*[None] * len(Rollouts._fields))._replace(costs=costs, log_probs=log_probs)
    assert SelfImprove.rollout_loss(None, rollouts).tolist() == [2]
