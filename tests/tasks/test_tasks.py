"""What is particular to each built-in task."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from ptrjax import decoding, kernels
from ptrjax.tasks import CVRP, TSP, Hull, Sort
from ptrjax.tasks.cvrp import Deliveries, routes
from ptrjax.tasks.hull import Cloud
from ptrjax.tasks.sort import Hand
from tests.support import draw, tiny_model


@pytest.mark.parametrize("kind", [TSP, CVRP])
def test_symmetries_keep_costs(kind):
    task = kind(size=9)
    instance = task.sample(jax.random.key(0))
    views = task.symmetries(instance)
    costs = jax.vmap(task.cost, (0, None))(views, jnp.arange(1, 9))
    np.testing.assert_allclose(costs, task.cost(instance, jnp.arange(1, 9)), rtol=1e-5)
    assert len(np.unique(views.points, axis=0)) == 8
    np.testing.assert_array_equal(views.points[0], instance.points)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**31 - 1))
def test_two_thirds_of_tiles_train_and_mirrors_stay_together(seed):
    seen = Sort(split_seed=seed).training_tiles()
    assert seen.sum() in (65, 66)
    np.testing.assert_array_equal(seen, seen.T)


def test_training_hands_avoid_held_out_tiles_and_test_hands_do_not():
    task = Sort(split_seed=3)
    for hands, pool in ((draw(task, 2000), task.training_tiles()), (task.test_set(), np.ones((10, 10), bool))):
        tiles = np.asarray(hands.tiles)
        real = tiles[..., 0] >= 0
        assert set(real.sum(-1)) == set(range(4, 13))
        assert {*map(tuple, tiles[real])} == {*map(tuple, np.argwhere(pool))}
        assert all(len({*map(tuple, hand[own])}) == own.sum() for hand, own in zip(tiles[:200], real, strict=False))


def test_any_tied_tile_is_right():
    task, hand = Sort(), Hand(jnp.array([[1, 2], [0, 0], [3, 0], [-1, -1]]))
    hands = Hand(hand.tiles[None])
    _, targets = decoding.teach(task, decoding.Walker(task.rule, hands, hands.tiles[..., 0] >= 0))
    assert kernels.unpack_mask(targets[0, 0], 4).tolist() == [[1, 0, 1, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    for choices, in_order in (([0, 2, 1, -1], 1), ([2, 0, 1, -1], 1), ([0, 1, 2, -1], 0), ([0, 2, -1, -1], 0)):
        assert task.metrics(hand, jnp.array(choices))["sorted_fraction"].total == in_order


def test_tsp_test_set_is_the_published_one():
    np.testing.assert_allclose(TSP(20).test_set().points[0, 0], [0.19151945, 0.62210877])


@pytest.mark.parametrize(("size", "capacity", "demands"), [(20, 30, [5, 3, 5, 8, 5]), (100, 50, [1, 3, 1, 4, 4])])
def test_cvrp_test_set_is_the_published_one(size, capacity, demands):
    instances = CVRP(size).test_set()
    np.testing.assert_allclose(instances.points[0, 1], [0.55426939, 0.18097824])
    assert (instances.capacity[0], instances.demands[0, 1:6].tolist()) == (capacity, demands)


def test_a_vehicle_may_be_filled_exactly_but_not_beyond():
    task, points = CVRP(4), jnp.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    instance = Deliveries(points, jnp.ones(4, bool), jnp.array([0, 6, 4, 5]), jnp.int32(10))
    forced = jnp.array([[[1, 2, 0, 3], [1, 3, 0, 2], [1, 0, 0, 2]]])
    paths = decoding.decode(*tiny_model(task), task, jax.tree.map(lambda x: x[None], instance), forced=forced)
    assert paths.feasible[0].tolist() == [True, False, False]
    assert routes(np.asarray(paths.choices[0, 0])) == [[1, 2], [3]]
    assert task.cost(instance, paths.choices[0, 0]) == pytest.approx(4 + 2**0.5)
    assert not task.is_valid(instance, np.array([1, 3, 0, 2]))


def test_training_instances_vary_in_size_capacity_and_clustering():
    instances = jax.device_get(draw(CVRP(50, min_size=45, clustered_fraction=0.5), 400))
    assert set(instances.mask.sum(-1)) == set(range(46, 52))
    assert 20 <= instances.capacity.min() < 23 < 72 < instances.capacity.max() <= 80
    assert ((instances.points >= 0) & (instances.points <= 1)).all()
    gaps = np.linalg.norm(instances.points[:, :45, None] - instances.points[:, None, :45], axis=-1) + np.eye(45)
    assert 0.3 < np.mean(gaps.min(-1).mean(-1) < 0.062) < 0.6  # uniform points have about 0.08


@jax.jit
def taught_hull(cloud):
    clouds = jax.tree.map(lambda x: x[None], cloud)
    targets = kernels.unpack_mask(decoding.teach(Hull(), decoding.Walker(Hull.rule, clouds, clouds.mask))[1][0, 0], 12)
    choices = jnp.where(targets.any(-1), targets.argmax(-1), -1)
    swapped = choices.at[1:3].set(choices[1:3][::-1])
    return choices, *(Hull().metrics(cloud, x)["exact_fraction"].total for x in (choices, swapped))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12))
def test_the_hull_s_teacher_agrees_with_qhull_on_copies_and_lines(points):
    cloud = Hull().read({"items": np.array(points)}, 12)
    choices, exact, exact_when_swapped = jax.device_get(taught_hull(Cloud(*cloud)))
    corners = [points[index] for index in Hull().output(cloud, choices)]
    if np.linalg.matrix_rank(np.array(points) - points[0]) < 2:
        assert corners == sorted({min(points), max(points)})
    else:
        expected = [points[index] for index in ConvexHull(points).vertices]
        assert corners == list(map(tuple, np.roll(expected, -expected.index(min(points)), axis=0).tolist()))
        assert not exact_when_swapped
    assert exact


def test_the_hull_s_teacher_takes_its_own_targets_beside_an_outlook():
    @jax.jit
    def taught(clouds):
        positions, targets = decoding.teach(Hull(), decoding.Walker(Hull.rule, clouds, clouds.mask, looks_ahead=True))
        return positions, kernels.unpack_mask(targets, 50)[:, 0]

    for count in 2, 40:
        positions, targets = jax.device_get(taught(Hull().test_set(count)))
        goes_on = targets[:, 1:].any(-1)
        assert (targets[:, :-1].argmax(-1) == positions.last[:, 0, 1:])[goes_on].all()
