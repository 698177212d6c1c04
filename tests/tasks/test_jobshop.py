"""The job shop as a task. test_every_task.py has what it shares with the others."""

import itertools

import jax
import numpy as np
import pytest

import ptrjax
from ptrjax import decoding
from ptrjax.decoding.policy import walker_for
from ptrjax.pointing import datasets
from ptrjax.tasks import JobShop
from ptrjax.tasks.jobshop import start_times

EXAMPLE = {"items": np.array([[3, 2], [4, 1], [2, 3]]), "machines": np.array([[0, 1], [1, 0], [0, 1]])}


def test_the_test_set_is_drawn_as_l2d_s():
    random, tests = np.random.RandomState(200), JobShop(6, 6).test_set()
    assert len(tests.machines) == 100
    for machines, durations in zip(*map(np.asarray, tests[:2]), strict=True):
        assert (durations == random.randint(1, 99, (6, 6))).all()
        assert (machines == random.random_sample((6, 6)).argsort(1)).all()


def test_cost_validity_and_the_heuristic_ignore_padding():
    task = JobShop(machines=3)
    shop = task.read(EXAMPLE, 4)
    path = task.heuristic(shop)
    assert path.tolist() == [0, 1, 2, 0, 1, 2, *[-1] * 6]
    assert (task.cost(shop, path), task.is_valid(shop, path), task.is_valid(shop, path[1:])) == (9, True, False)
    assert start_times(shop.machines, shop.durations, path)[:3, :2].tolist() == [[0, 4], [0, 5], [3, 6]]


def test_the_rule_keeps_an_optimal_schedule_even_with_durations_of_zero():
    task, random = JobShop(3, 2), np.random.default_rng(0)
    examples = [
        {"items": random.integers(5, size=(3, 2)), "machines": random.random((3, 2)).argsort()} for _ in range(50)
    ]
    shops = datasets.stack(task, examples)
    orders = np.array(sorted({*itertools.permutations([0, 0, 1, 1, 2, 2])}), np.int32)

    @jax.jit
    def judged(shops, paths):
        walker = walker_for(task, shops)
        return decoding.follow(walker, paths).feasible, walker.each(task.cost, paths)

    allowed, costs = jax.device_get(judged(shops, np.tile(orders, (50, 1, 1))))
    assert (costs.min(1, where=allowed, initial=np.inf) == costs.min(1)).all()
    assert allowed.mean() < 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"machines": np.zeros((3, 2))}, "each machine once"),
        ({"machines": EXAMPLE["machines"] + 1}, "from 0 to 1"),
        ({"items": -EXAMPLE["items"]}, "negative"),
    ],
)
def test_a_faulty_example_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        JobShop().read(EXAMPLE | change, 3)


def test_a_run_makes_room_for_an_example_s_machines():
    assert JobShop(machines=1).sized_for([EXAMPLE]).rule.max_steps(3) == 6


@pytest.mark.slow
def test_a_short_run_beats_the_dispatching_rule():
    task = JobShop(6, 6)
    run = ptrjax.train(task, steps=100, num_rollouts=16, progress_bar=False)
    shops = jax.device_get(task.test_set())
    by_rule = [
        (start_times(*shop, task.heuristic(type(shops)(*shop))) + shop[1]).max()
        for shop in zip(*shops[:2], strict=True)
    ]
    # The optimal makespans average 488.73.
    assert 488.73 < run.history[-1]["test_cost"] < 525 < np.mean(by_rule) < run.history[0]["test_cost"]
