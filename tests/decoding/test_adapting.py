"""Adapting: the forms of a path, the table, and the promises of every search."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from examples.asymmetric_tsp import AsymmetricTSP
from ptrjax import decoding, nets
from ptrjax.decoding import adapting
from ptrjax.decoding.best import Best
from ptrjax.decoding.policy import walker_for
from ptrjax.tasks import CVRP, TSP, Rule
from tests.support import draw, with_rule


class FromZero(Rule):
    """Other forms of a tour cost the same, but are not allowed."""

    def allowed(self, instance, walk):
        return ~walk.chosen & ((jnp.arange(len(walk.chosen)) == 0) == (walk.length == 0))


class Recurrent(nets.Policy):
    """It has a carry, no clip and nothing in its memory to tune."""

    def encode(self, features, num_states):
        return features.mask

    def initial_carry(self, mask):
        return jnp.zeros((len(mask), 1))

    def step(self, mask, carry, position):
        return jnp.sin(carry[..., None] + jnp.arange(mask.shape[1])), carry + position.last


@pytest.mark.parametrize(
    ("path", "origin", "forwards", "backwards"),
    [
        ([3, 1, 2, 0, -1], -1, [2, 0, 3, 1, -1], [2, 1, 3, 0, -1]),
        ([1, 2, 0, 3, 4, -1], 0, [3, 4, 0, 1, 2, -1], [2, 1, 0, 4, 3, -1]),
        ([-1, -1], 0, [-1, -1], [-1, -1]),
    ],
)
def test_a_round_trip_begins_anywhere_or_else_at_its_origin(path, origin, forwards, backwards):
    forms = jax.jit(adapting._forms)(np.array(path), origin, np.array([0, 0.5, 0.5]), np.array([False, False, True]))
    assert forms.tolist() == [path, forwards, backwards]


@pytest.mark.parametrize(
    ("task", "rotates", "reverses"),
    [(TSP(6), True, True), (AsymmetricTSP(6), True, False), (with_rule(FromZero(), 6), False, True)],
    ids=["tsp", "by cost", "by rule"],
)
def test_a_path_is_rotated_or_reversed_only_where_the_task_agrees(task, rotates, reverses):
    @jax.jit
    def freedom(instances):
        walker, path = walker_for(task, instances), jnp.arange(6)[None]
        method, best = (
            adapting.Adapting(None, task, False, 1.0, None, None),
            Best(path, jax.vmap(task.cost)(instances, path)),
        )
        return method.freedom(walker, jnp.array([-1]), best, jax.random.key(0)[None])

    assert [x.item() for x in freedom(draw(task, 1))] == [rotates, reverses]


@pytest.mark.slow
def test_a_policy_of_ones_own_reaches_the_optimum_under_its_rule():
    task = with_rule(FromZero(), 9)
    cities = jax.device_get(draw(task, 2))
    best = decoding.run_search(Recurrent(), {}, task, cities, decoding.Search(starts=1, samples=12_800, adapt=True))
    stops = cities.points[:, [(0, *x) for x in itertools.permutations(range(1, 9))]]
    shortest = np.linalg.norm(stops - np.roll(stops, 1, axis=2), axis=-1).sum(-1).min(-1)
    np.testing.assert_allclose(best.cost, shortest, rtol=1e-5)
    assert (best.choices[:, 0] == 0).all()


@pytest.mark.slow
def test_more_samples_include_the_fewer_whatever_the_batch_mates():
    task = CVRP(12, capacity=15)
    net, params, instances = Recurrent(), {}, jax.device_get(draw(task, 4))

    def search(rows, samples):
        some = jax.tree.map(lambda x: x[rows], instances)
        return decoding.run_search(
            net, params, task, some, decoding.Search(samples=samples, adapt=True), seeds=np.int32(rows)
        )

    greedy = decoding.run_search(net, params, task, instances, decoding.Search())
    found = [greedy, *(search([0, 1, 2, 3], k) for k in (1, 33, 512, 600))]
    assert (np.diff([x.cost for x in found], axis=0) <= 0).all()
    assert found[-1].cost.mean() < found[1].cost.mean()
    np.testing.assert_allclose(jax.vmap(task.cost)(instances, found[-1].choices), found[-1].cost, rtol=1e-5)
    assert all(task.is_valid(jax.tree.map(lambda x, i=i: x[i], instances), found[-1].choices[i]) for i in range(4))
    np.testing.assert_array_equal(search([2, 0, 0, 2], 600).choices, found[-1].choices[[2, 0, 0, 2]])
