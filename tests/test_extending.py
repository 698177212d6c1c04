"""Objectives, algorithms and networks of a user's own."""

import dataclasses
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ptrjax
from ptrjax import decoding, nets
from ptrjax.devices import sharding
from ptrjax.tasks import TSP, ElementwiseRule, Features, Mean
from ptrjax.training import Algorithm, Collected, Recipe
from ptrjax.training.base import Setup
from ptrjax.training.trainer import Trainer
from tests.support import TINY, draw, tiny_model, with_rule
from tests.test_docs import run_examples

SHORT = TINY | {"num_layers": 0, "batch_size": 2, "optimizer": "sgd", "progress_bar": False}


def test_the_manual_s_examples_learn():
    found = run_examples("docs/extending.md")
    for name in ("imitated", "clipped", "nearby"):
        run = found[name]
        assert run.history[-1]["cost"] < 0.85 * run.history[0]["cost"], name
    assert found["with_lstm"].evaluate(count=500)["sorted_fraction_seen"] > 0.7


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


class Reversed(nets.PointerNet):
    def step(self, memory, carry, position):
        scores, carry = super().step(memory, carry, position)
        return jnp.where(position.allowed, -scores, scores), carry


def test_a_subclass_that_changes_the_step_is_not_replaced_by_the_fused_kernels():
    task, (net, params) = TSP(6), tiny_model(TSP(6))
    reverse = Reversed(net.encoder, net.decoder, net.pointer)
    assert decoding.bind(net, params, task, draw(task, 4)).fusable
    assert decoding.bind(reverse, params, task, draw(task, 4)).fusable is None


def test_a_policy_without_a_carry_scores_any_steps():
    task, (net, params), steps = TSP(6), tiny_model(TSP(6)), jnp.array([4, 1])
    paths = decoding.decode(net, params, task, draw(task, 2), key=jax.random.key(0), num_rollouts=3)
    some = jax.tree.map(lambda x: x[:, :, steps], (paths.positions, paths.choices))
    found = jax.jit(lambda: decoding.bind(net, params, task, draw(task, 2)).score(*some))()
    np.testing.assert_allclose(found.log_prob, paths.log_probs[:, :, steps], atol=1e-4)


class Near(ElementwiseRule):
    def pair_costs(self, instance):
        return lambda a, b: jnp.abs(instance.points[a, 0] - instance.points[b, 0])

    def allows(self, state, item):
        return ~item.chosen & (item.cost < 0.4)


class NearByMatrix(Near):
    def pair_costs(self, instance):
        return jnp.abs(instance.points[:, :1] - instance.points[:, 0])


def test_a_cost_function_decodes_as_its_matrix_does():
    (net, params), cities = tiny_model(TSP(8)), draw(TSP(8), 16)
    paths = [decoding.decode(net, params, with_rule(rule, 8), cities) for rule in (Near(), NearByMatrix())]
    chex.assert_trees_all_equal(*paths)
    assert 0 < paths[0].feasible.sum() < 16


class Leftmost(nets.Policy):
    def encode(self, features, num_states):
        return -features.items[..., 0]

    def step(self, memory, carry, position):
        return jnp.broadcast_to(memory[:, None], position.allowed.shape), carry


@dataclasses.dataclass(frozen=True)
class Line(TSP):
    rule = Near()

    def features(self, instance):
        return Features(instance.points, instance.mask)


def test_without_a_record_100_000_items_decode_in_megabytes():
    def megabytes(record):
        cities = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1, 100_000, *x.shape[2:]), x.dtype), draw(TSP(4), 1))
        memory = decoding.decode.lower(Leftmost(), {}, Line(), cities, record=record).compile().memory_analysis()
        return (memory.temp_size_in_bytes + memory.output_size_in_bytes) / 1e6

    assert megabytes(record=False) < 20 < 1000 < megabytes(record=True)


def test_eval_and_predict_search_alike():
    task = TSP(9)
    run = ptrjax.Run(task, Recipe(), *tiny_model(task), [])
    examples = list(np.random.default_rng(0).random((6, 9, 2)))
    costs = []
    for search in {"starts": 1}, {}, {"beam": 4, "symmetries": True}:
        costs.append(run.evaluate(examples, **search)["cost"])
        assert costs[-1] == pytest.approx(np.mean([x.cost for x in run.predict(examples, **search)]), rel=1e-5)
    assert costs[0] > costs[1] > costs[2]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import ptrjax.nets, ptrjax.kernels", "matplotlib tree_sitter xopen orbax typer sacrebleu numba"),
        ("import ptrjax; ptrjax.solve([[0, 0], [0, 1], [1, 1]], polish=False)", "optax orbax ptrjax.training.trainer"),
    ],
    ids=["nets", "solve"],
)
def test_nothing_is_imported_that_is_not_needed(code, unwanted):
    script = f"{code}; import sys; print([x for x in {unwanted.split()} if x in sys.modules])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
