"""Validation, the best parameters, early stopping, callbacks, and runs of bare parameters."""

import chex
import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import ptrjax
from ptrjax import decoding, nets
from ptrjax.base import Mean
from ptrjax.pointing import datasets
from ptrjax.pointing.validation import validation_set
from ptrjax.tasks import TSP, Sort
from ptrjax.training import Algorithm, Recipe
from ptrjax.training.base import Selection, Setup
from ptrjax.training.trainer import Trainer
from tests.support import TINY, draw

SHORT = TINY | {"num_layers": 0, "batch_size": 2, "optimizer": "sgd", "progress_bar": False}


class Rising(Algorithm):
    def loss(self, params, instances, keys):
        return -params["params"], {"loss": Mean.of(params["params"])}


@pytest.mark.parametrize(("steps", "patience", "last", "best"), [(100, 2, 20, 12), (30, None, 30, 12), (11, 2, 11, 11)])
def test_the_best_step_is_kept_and_patience_ends_the_run(steps, patience, last, best):
    """The parameter counts the steps, and validation wants it at 11."""
    selection = Selection(4, patience, lambda x: (x["val_loss"],), 0)
    validate = lambda x: {"val_loss": Mean(abs(float(x["params"]) - 11), 1)}  # noqa: E731
    setup = Setup(lambda _: {"params": np.float32(0)}, lambda _, slot: slot.row, Rising(), 2, validate, (), selection)
    trainer = Trainer(setup, Recipe(steps=steps, minutes=None, batch_size=2), optax.sgd(1.0))
    state = trainer.fit(trainer.initial_state(), history := [], 0.0, progress_bar=False)
    assert (state.step, state.best["step"], state.best["params"]["params"]) == (last, best, best)
    assert [x["step"] for x in history if "val_loss" in x] == sorted({*range(4, last + 1, 4), last})
    assert trainer.fit(state, history, 0.0, progress_bar=False).step == last


@pytest.mark.slow
def test_a_run_stands_for_its_best_parameters_and_resumes_after_a_callback_stops_it(tmp_path):
    cities, seen = draw(TSP(6), 16, seed=5), {}
    settings = SHORT | {"steps": 12, "validation": cities, "validation_interval": 2, "learning_rate": 30.0}

    def watch(step, metrics, model):
        if "val_cost" in metrics:
            seen[step] = metrics["val_cost"], model.params

    whole = ptrjax.train(TSP(6), callback=watch, **settings)
    assert list(seen) == [2, 4, 6, 8, 10, 12]
    chex.assert_trees_all_equal(whole.params, min(seen.values(), key=lambda x: x[0])[1])
    assert ptrjax.train(TSP(6), out=tmp_path, callback=lambda step, *_: step >= 4, **settings).history[-1]["step"] == 4
    with pytest.raises(ValueError, match="validation set of your own"):
        ptrjax.train(TSP(6), out=tmp_path, resume=True)
    with pytest.raises(ValueError, match="not the one that the run began with"):
        ptrjax.train(TSP(6), out=tmp_path, resume=True, validation=draw(TSP(6), 16))
    ptrjax.train(TSP(6), out=tmp_path, resume=True, **settings)
    for path in tmp_path, tmp_path / "weights.npz":
        chex.assert_trees_all_equal(ptrjax.load(path).params, whole.params)


def test_a_validation_set_shares_nothing_with_the_test_set_or_the_data(caplog):
    task, like = Sort(), draw(Sort(), 1)
    drawn, tests = (
        set(map(bytes, np.asarray(x.tiles))) for x in (validation_set(task, 50, like, None), task.test_set())
    )
    assert len(drawn) == 50 and not drawn & tests
    hands = [{"items": np.array([[pip, 0]])} for pip in range(4)]
    assert validation_set(task, hands[1:], like, hands[:2]).tiles[:, 0, 0].tolist() == [2, 3]
    assert "1 validation examples that are in data too" in caplog.text
    with pytest.raises(ValueError, match="need a validation set"):
        ptrjax.train(task, patience=3)


def test_a_validation_set_shares_nothing_with_what_an_earlier_run_was_trained_on(caplog):
    task, like = Sort(), draw(Sort(), 1)
    hands = [{"items": np.array([[pip, 0]])} for pip in range(5)]
    earlier = datasets.split(task, hands[:2]).train_hashes
    assert validation_set(task, hands, like, None, earlier).tiles[:, 0, 0].tolist() == [2, 3, 4]
    assert "2 validation examples that are in the data of the run that init names" in caplog.text
    both = datasets.split(task, hands[2:3], earlier).train_hashes
    assert validation_set(task, hands, like, hands[2:3], both).tiles[:, 0, 0].tolist() == [3, 4]
    with pytest.raises(ValueError, match="Every validation example is in the data of the run that init names"):
        validation_set(task, hands[:2], like, None, earlier)


@pytest.mark.parametrize("name", ["run", "run.npz"])
def test_bare_parameters_become_a_run_that_opens_without_its_network(tmp_path, name):
    net = nets.PointerNet(nets.RoutingEncoder(8, 2, 0), nets.GRUDecoder(8), nets.DotPointer(8, project=False))
    params = jax.tree.map(
        lambda x: np.ones(x.shape, x.dtype),
        jax.eval_shape(lambda: decoding.init_params(net, TSP(5), jax.random.key(0))),
    )
    ptrjax.Run.from_params(TSP(5), net, params).save(tmp_path / name)
    run = ptrjax.load(tmp_path / name, size=7)
    chex.assert_trees_all_equal(run.params, params)
    assert (run.recipe.decoder, run.recipe.pointer, run.recipe.width, run.task.size) == ("gru", "dot_lean", 8, 7)
    with pytest.raises(OSError):
        run.save(tmp_path / name)
    odd = nets.PointerNet(nets.RoutingEncoder(8, 2, 0), nets.GlimpseDecoder(8, 4), nets.ClippedDotPointer(8))
    assert ptrjax.Run.from_params(TSP(5), odd, {}).recipe.has_own_net


class Regularised(nn.Module):
    @nn.compact
    def __call__(self, features):
        x = nn.BatchNorm(not self.is_mutable_collection("batch_stats"), momentum=0.5)(0 * features.items + 3)
        return nn.Dropout(1.0, deterministic=not self.has_rng("dropout"))(nn.Dense(8)(x + features.items))


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["supervised", "reinforce"])
def test_dropout_is_on_for_imitation_only_and_batch_statistics_move_once_a_step(objective):
    """This dropout drops everything, so where it is on the layer before it learns nothing."""
    net, kernels = nets.PointerNet(Regularised(), nets.GlimpseDecoder(8, 2), nets.ClippedDotPointer(8)), []
    keep = lambda *x: kernels.append(x[2].params["params"]["encoder"]["Dense_0"]["kernel"])  # noqa: E731
    settings = {"steps": 2, "batch_size": 4, "chunk_size": 1, "optimizer": optax.sgd(0.01), "progress_bar": False}
    run = ptrjax.train(TSP(5), net=net, objective=objective, callback=keep, **settings)
    assert np.array_equal(*kernels) == (objective == "supervised")
    np.testing.assert_allclose(run.params["batch_stats"]["encoder"]["BatchNorm_0"]["mean"], 3 * (1 - 0.5**2))
