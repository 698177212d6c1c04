"""Policies, rules and searches, at the contracts between them."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptrjax
from ptrjax import decoding, nets
from ptrjax.base import Features
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import TSP, ElementwiseRule
from tests.support import draw, tiny_model, with_rule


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


@pytest.mark.slow
def test_eval_and_predict_search_alike():
    task = TSP(9)
    run = ptrjax.Run(task, Recipe(), *tiny_model(task), [])
    examples = list(np.random.default_rng(0).random((6, 9, 2)))
    costs = []
    for search in {"starts": 1}, {}, {"beam": 4, "symmetries": True}:
        costs.append(run.evaluate(examples, **search)["cost"])
        assert costs[-1] == pytest.approx(np.mean([x.cost for x in run.predict(examples, **search)]), rel=1e-5)
    assert costs[0] > costs[1] > costs[2]
