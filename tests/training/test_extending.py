"""Objectives and algorithms of a user's own."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ptrjax
from examples.precedence import Jobs
from ptrjax import nets
from ptrjax.devices import sharding
from ptrjax.pointing.holdout import TrainedOn
from ptrjax.tasks import TSP, Mean
from ptrjax.training import Algorithm, Collected, Recipe
from ptrjax.training.base import Setup
from ptrjax.training.trainer import Trainer
from tests.support import TINY, draw, tiny_model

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


def algorithm(**methods):
    return type(
        "Mine", (ptrjax.training.PolicyAlgorithm,), {"loss": lambda *_: (0.0, {"loss": Mean.of(0.0)})} | methods
    )


def network(**methods):
    parts = {"prepare": lambda _, x, __: x, "__call__": lambda self, x, hidden, position: hidden}
    decoder = type("Mine", (nets.Decoder,), parts | methods)()
    return nets.PointerNet(nets.RoutingEncoder(8, 2, 0), decoder, nets.DotPointer(8, implementation="xla"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": lambda x: (x.costs[:, 0], {})}, "must give one array"),
        ({"objective": algorithm(loss=lambda *_: jnp.zeros(()))}, r"Mine\.loss must give a scalar, and a dict"),
        ({"objective": algorithm(loss=lambda *_: (0.0, {"loss": 0.0}))}, "metric 'loss' must be a Mean"),
        ({"objective": algorithm(collect=lambda *_: ())}, r"Mine\.collect must give Collected"),
        ({"objective": algorithm(), "entropy_bonus": 0.5}, "entropy_bonus does not apply"),
        ({"net": network(initial=lambda self, x, mask: x[:, 0])}, r"Mine\.initial must give arrays of \[B, 1"),
        ({"net": network(initial=lambda self, x, mask: {"a": x[:, :1]})}, r"Mine\.query must turn"),
        ({"net": network().decoder}, "net must be a whole network"),
        ({"decoder": network().decoder}, "pass that as net="),
    ],
)
def test_a_newcomer_s_mistake_is_named(settings, message):
    tiny = {} if "net" in settings else {"num_layers": 0}
    with pytest.raises(ValueError, match=message):
        ptrjax.train(TSP(5), steps=1, batch_size=2, optimizer="sgd", **tiny, **settings)


def test_a_run_that_was_trained_on_examples_opens_at_another_size(tmp_path):
    task, path = Jobs(4), tmp_path / "run"
    examples = [jax.tree.map(lambda x, i=i: np.asarray(x[i]), draw(task, 2)) for i in range(2)]
    run = ptrjax.Run.from_params(task, *tiny_model(task, num_layers=0))
    dataclasses.replace(run, held_out=examples, fingerprint=1, train_hashes=[TrainedOn((), np.zeros(1))]).save(path)
    assert ptrjax.load(path, task=Jobs, size=6).task == ptrjax.load(path, task=Jobs(6)).task == Jobs(6)
    with pytest.raises(ValueError, match="Did you mean 'size'"):
        ptrjax.load(path, task=Jobs, sise=6)
