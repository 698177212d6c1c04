"""Objectives and algorithms of a user's own."""

import chex
import jax.numpy as jnp
import optax
import pytest

import ptrjax
from ptrjax.devices import sharding
from ptrjax.tasks import TSP, Mean
from ptrjax.training import Algorithm, Collected, Recipe
from ptrjax.training.base import Setup
from ptrjax.training.trainer import Trainer
from tests.support import TINY

SHORT = TINY | {"num_layers": 0, "batch_size": 2, "optimizer": "sgd", "progress_bar": False}


@pytest.mark.slow
def test_a_function_trains_as_the_same_built_in_objective_does_and_must_be_passed_again(tmp_path):
    def reinforce(rollouts):
        advantages = rollouts.costs.mean(1, keepdims=True) - rollouts.costs
        return -(advantages * rollouts.log_probs.sum(-1)).mean(1)

    own = ptrjax.train(TSP(5), objective=reinforce, steps=3, out=tmp_path, **SHORT)
    built_in = ptrjax.train(TSP(5), objective="reinforce", steps=3, **SHORT)
    assert own.history[-1]["loss"] == pytest.approx(built_in.history[-1]["loss"], rel=1e-4)
    chex.assert_trees_all_close(own.params, built_in.params, atol=1e-6)
    assert ptrjax.load(tmp_path).recipe.objective == "own"
    with pytest.raises(ValueError, match="objective of your own"):
        ptrjax.train(TSP(5), out=tmp_path, resume=True)
    assert ptrjax.train(TSP(5), objective=reinforce, out=tmp_path, resume=True).history == own.history


def test_a_loss_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"one loss for each instance, \[B\], not the shape \(\)"):
        ptrjax.train(TSP(5), objective=lambda x: x.log_probs.sum(), steps=1, **SHORT)


class Chasing(Algorithm):
    """Moves a number half-way to a target that lies 1 above where it stood when the batch was collected."""

    num_passes = 3

    def init(self, params):
        return jnp.float32(0)

    def collect(self, params, rows, keys, state):
        return Collected(params["params"] + 1, {}, rows.sum(dtype=jnp.float32))

    def loss(self, params, rows, target):
        loss = (params["params"] - target) ** 2 / 2
        return loss, {"loss": Mean.of(loss)}

    def update(self, state, params, step, statistics, draw):
        return state + statistics


def test_later_passes_use_the_first_one_s_experience_and_statistics_cover_the_batch():
    setup = Setup(lambda _: {"params": jnp.float32(0)}, lambda _, slot: slot.row, Chasing(), 2, lambda _: {})
    trainer = Trainer(setup, Recipe(batch_size=8), optax.sgd(0.5))
    state, _ = trainer.train_steps(sharding.replicate(trainer.initial_state(), trainer.mesh), 2, 0.0, 0.0, ())
    assert (state.step, state.params["params"], state.algorithm_state) == (2, 2 * 7 / 8, 2 * sum(range(8)))
