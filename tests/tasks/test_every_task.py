"""One contract for every task, the examples' included."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrjax
from examples.precedence import Jobs
from examples.time_windows import TimeWindows
from ptrjax.pointing import datasets
from ptrjax.tasks import (
    ATSP,
    BUILT_IN,
    CVRP,
    TSP,
    VRP,
    Hull,
    JobShop,
    Knapsack,
    Labelled,
    Orienteering,
    Pickup,
    Sequencer,
    Sort,
)
from ptrjax.testing import check_task
from ptrjax.training import Recipe
from tests.support import TINY, tiny_model

PAIRS = {"mean": (0.0, 0.0), "scale": (1.0, 1.0)}
TASKS = {name: kind(size=7) for name, kind in BUILT_IN.items()} | {
    "unmasked sequencer": Sequencer(7, masked=False, encoding="published"),
    "tsp from a fixed start": TSP(7, fixed_start=True),
    "labelled": Labelled(stops=True, **PAIRS),
    "labelled with repeats": Labelled(repeats=True, **PAIRS),
}
each_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def example_of(pairs, task=None):
    """One that the task can read."""
    if isinstance(task, ATSP):
        return {"items": np.array([[(3 * a + b * b) % 11 + 0.1 * a * b for _, b in pairs] for a, _ in pairs])}
    if isinstance(task, JobShop):
        return {"items": np.array(pairs) + 1, "machines": np.array([[a % 2, 1 - a % 2] for a, _ in pairs])}
    if isinstance(task, Pickup):
        return {"items": np.array(pairs if len(pairs) % 2 else pairs[:-1])}
    demands = np.array([0, *(a for a, _ in pairs[1:])])
    if isinstance(task, Orienteering):
        return {"items": np.array(pairs), "prizes": demands, "limit": np.array(20.5)}
    if isinstance(task, VRP):
        is_pickup, windows = demands % 3 == 0, np.array([[0, 60], *([2 * b, 2 * b + 13] for _, b in pairs[1:])])
        loads = {"demands": demands * ~is_pickup, "pickups": demands * is_pickup, "capacity": np.array(9)}
        return loads | {"items": np.array(pairs), "windows": windows, "service": demands / 4, "limit": np.array(26)}
    return {"items": np.array(pairs), "demands": demands, "capacity": np.array(9), "open_value": np.array(pairs[0][0])}


def examples_for(task):
    return [example_of(np.random.default_rng(n).integers(10, size=(n, 2)).tolist(), task) for n in (1, 2, 3, 7)]


def model_for(task):
    net, params = tiny_model(task, instances=datasets.stack(task, examples_for(task)[-1:]))
    random = np.random.default_rng(0)  # fresh biases are 0, which makes every first move tie
    return net, jax.tree.map(lambda x: x + np.float32(random.normal(0, 0.1, x.shape)), jax.device_get(params))


@each_task
@pytest.mark.slow
def test_it_passes_the_check_and_can_be_fused(task):
    taught = [x | {"output": np.array([0])} for x in examples_for(task)]
    assert check_task(task, datasets.stack(task, taught) if isinstance(task, Labelled) else None, count=8) == []


@pytest.mark.slow
def test_the_examples_pass_the_check():
    (remark,) = check_task(TimeWindows())
    assert "strand" in remark
    assert check_task(Jobs()) == []


@each_task
@pytest.mark.slow
def test_answers_are_valid_whatever_the_padding_and_a_beam_of_one_is_greedy(task):
    run = ptrjax.Run(task, Recipe(), *model_for(task), history=[])
    tight = datasets.stack(task, examples := examples_for(task))
    with jax.default_matmul_precision("highest"):
        narrow = jax.jit(lambda x: run.decode(x, beam=1).choices[:, 0])(tight)
        padded = jax.jit(lambda x: run.decode(x).choices[:, 0])(roomy := datasets.stack(task, examples, slots=12))
    for row in range(len(examples)):
        each = jax.tree.map(lambda x, row=row: np.asarray(x[row]), [(tight, narrow), (roomy, padded)])
        assert task.output(*each[0]) == task.output(*each[1])

    @settings(max_examples=25, deadline=None, derandomize=True)
    @given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=9), st.integers(0, 99))
    def check(pairs, seed):
        (found,) = run.predict([example_of(pairs, task)], seed=seed, top_k=3, top_p=0.9)
        assert set(found.output) <= set(range(len(pairs)))
        assert found.cost is None or np.isfinite(found.cost)
        if task.defines("is_valid"):
            assert task.is_valid(found.instance, found.choices)
            assert len(found.output) < 2 or not task.is_valid(found.instance, np.repeat(found.choices, 2))

    check()


@pytest.mark.parametrize(
    ("task", "method", "metric", "untrained", "trained"),
    [
        (Sort(6, train_fraction=1), {"baseline": "average", "discount": 0.9}, "sorted_fraction", 0.15, 0.9),
        (Sequencer(6, highest_pip=3), {}, "reward", 4.5, 5.0),
        (Hull(6), {"decoder": "glimpse"}, "exact_fraction", 0.1, 0.6),
        (TSP(6, fixed_start=True), {"objective": "supervised"}, "cost", 2.5, 2.36),
        (ATSP(8), {}, "cost", 1.65, 1.55),
        (Knapsack(12), {"baseline": "none", "discount": 0.0}, "reward", 4.5, 4.55),
        (VRP(8), {}, "cost", 4.2, 3.7),
        (Orienteering(10, limit=2.0), {}, "reward", 3.43, 3.5),
        (Pickup(8), {}, "cost", 3.45, 3.2),
        (Jobs(6), {"baseline": "rollout"}, "cost", 4.1, 3.9),
    ],
    ids=["sort", "sequencer", "hull", "tsp", "atsp", "knapsack", "vrp", "orienteering", "pickup", "jobs"],
)
@pytest.mark.slow
def test_a_short_run_learns(task, method, metric, untrained, trained):
    """Each by another method. test_training.py has the routing tasks, and test_own_data.py has `Labelled`."""
    method = TINY | {"width": 32, "clip": 10.0, "batch_size": 16, "warmup_steps": 10, "learning_rate": 5e-3} | method
    method |= {"optimizer": "adam"}
    run = ptrjax.train(task, steps=400, progress_bar=False, **method)
    before, after = run.history[0][f"test_{metric}"], run.evaluate(count=500)[metric]
    assert [before, untrained, trained, after] == sorted([before, untrained, trained, after], reverse=metric == "cost")


@pytest.mark.slow
def test_the_default_recipe_learns_hulls_and_carries_to_more_points_and_fewer():
    run = ptrjax.train(Hull(20), steps=1000, progress_bar=False)
    scores = run.evaluate(count=500)
    assert run.history[0]["test_exact_fraction"] < 0.1 < 0.85 < scores["exact_fraction"]
    assert scores["loss"] < 0.1
    corners = [[0, 0], [900, -50], [1000, 800], [-100, 700]]
    [found] = run.predict([{"items": [*corners, *np.random.default_rng(0).uniform(200, 600, (60, 2))]}])
    assert found.output == [3, 0, 1, 2]
    triangles = [{"items": x} for x in np.random.default_rng(0).random((50, 3, 2))]
    assert np.mean([len(x.output) == 3 for x in run.predict(triangles)]) > 0.8


def test_costs_are_in_the_example_s_units():
    square = {"items": np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * 50 + 1e9, "demands": np.array([0, 1, 1, 1])}
    for task, path in ((TSP(), [0, 1, 2, 3]), (CVRP(), [1, 2, 3])):
        assert task.cost(task.read(square | {"capacity": np.array(3)}, 6), np.array(path)) == 200
