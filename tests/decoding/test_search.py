"""Sampling, guided beams and adapting, against exact answers."""

import dataclasses
import itertools
import types

import jax
import numpy as np
import pytest

import ptrjax
from examples.time_windows import TimeWindows
from ptrjax import decoding
from ptrjax.decoding import budget
from ptrjax.decoding.guided import guided_search
from ptrjax.tasks import CVRP, TSP, Hull, Knapsack, Sort
from ptrjax.training import Recipe
from tests.support import draw, tiny_model

TASK = TSP(8)


@pytest.fixture(scope="module")
def run():
    """Untrained, so that a search has much to find."""
    net, params = tiny_model(TASK, num_layers=0, clip=1.0)
    return ptrjax.Run(TASK, Recipe(), net, jax.tree.map(lambda x: 4 * x, params), [])


def shortest_tours(points):
    stops = np.asarray(points)[:, [(0, *x) for x in itertools.permutations(range(1, points.shape[1]))]]
    return np.linalg.norm(stops - np.roll(stops, 1, axis=2), axis=-1).sum(-1).min(-1)


def costs(run, count=8, **search):
    cities = jax.device_get(TASK.test_set(count))
    best = decoding.run_search(run.net, run.params, TASK, cities, decoding.Search(**search))
    assert all(TASK.is_valid(jax.tree.map(lambda x, i=i: x[i], cities), best.choices[i]) for i in range(count))
    np.testing.assert_allclose(jax.vmap(TASK.cost)(cities, best.choices), best.cost, rtol=1e-5)
    return best.cost


def test_more_samples_include_the_fewer_and_reach_the_optimum(run):
    found = np.array([costs(run, starts=1), *(costs(run, starts=1, samples=k) for k in (1, 40, 64, 65, 300, 12_000))])
    assert (np.diff(found, axis=0) <= 0).all()
    assert found[0].mean() > found[2].mean() > found[5].mean()
    np.testing.assert_allclose(found[-1], shortest_tours(TASK.test_set(8).points), rtol=1e-5)


@pytest.mark.slow
def test_adapting_beats_as_many_plain_samples():
    task = TSP(20)
    run = ptrjax.Run(task, Recipe(), *tiny_model(task, num_layers=0, clip=10.0), [])
    greedy, sampled = (run.evaluate(count=4, **x)["cost"] for x in ({}, {"samples": 6400}))
    assert run.evaluate(count=4, samples=6400, adapt=True)["cost"] < 0.99 * sampled <= greedy


@pytest.mark.slow
def test_a_time_budget_is_for_each_instance_and_goes_to_guided_beams(run, monkeypatch):
    clock, methods, programs = itertools.count(), [], budget._programs
    monkeypatch.setattr(budget, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))  # a second a round

    def counting(method, chunk_size):
        init, one_round = programs(method, chunk_size)
        return init, lambda *x: methods.append(type(method).__name__) or one_round(*x)

    monkeypatch.setattr(budget, "_programs", counting)
    np.testing.assert_allclose(costs(run, seconds=2), shortest_tours(TASK.test_set(8).points), rtol=0.01)
    assert methods == ["Sampling"] * 2 + ["Guided"] * (1 + 16)  # the first three compile and time them
    methods.clear()
    costs(run, seconds=0.5)
    assert methods == ["Sampling"] * (2 + 4), "a guided round would take too much of so short a budget"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "settings"),
    [(CVRP(6, capacity=12), {}), (Knapsack(7), {}), (TimeWindows(6), {}), (Sort(5), {"decoder": "gru"})],
    ids=["cvrp", "knapsack", "windows", "recurrent"],
)
def test_a_guided_beam_obeys_the_rule_and_beats_the_greedy_path(task, settings):
    (net, params), instances = tiny_model(task, num_layers=0, **settings), draw(task, 16)

    @jax.jit
    def searched():
        policy = decoding.bind(net, params, task, instances)
        first_moves = policy.walker.starts(1) if task.multi_start else None
        greedy = decoding.roll_out(policy, 1, forced=None if first_moves is None else first_moves[..., None])
        greedy_costs = jax.numpy.where(greedy.feasible, policy.walker.each(task.cost, greedy.choices), np.inf)[:, 0]
        best = guided_search(policy, task, None if first_moves is None else first_moves.repeat(2, 1), 2, None)
        return greedy_costs, best.cost, decoding.follow(policy.walker, best.choices[:, None]).feasible[:, 0]

    greedy, guided, is_feasible = map(np.asarray, searched())
    assert (is_feasible == (guided < np.inf)).all()
    assert (guided <= greedy + 1e-5).all()
    assert (guided < greedy - 1e-5).any()


def test_standard_errors_are_those_of_the_instances(run):
    found, best = costs(run), shortest_tours(TASK.test_set(12).points)
    result = run.evaluate(count=8, reference=best)
    assert result["cost_stderr"] == pytest.approx(found.std(ddof=1) / 8**0.5, rel=1e-4)
    assert result["gap_percent_stderr"] == pytest.approx((100 * found / best[:8]).std(ddof=1) / 8**0.5, rel=1e-4)


@pytest.mark.parametrize("task", [TSP(4), CVRP(4), Knapsack(4)], ids=str)
def test_a_larger_test_set_begins_with_the_usual_one(task):
    for usual, larger in zip(*map(jax.tree.leaves, (task.test_set(), task.test_set(10_000))), strict=True):
        np.testing.assert_array_equal(usual, larger[:1000])
        assert len(larger) == 10_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 0}, "samples must be"),
        ({"seconds": -1}, "seconds must be positive"),
        ({"seed": 1}, "give samples, seconds or adapt"),
        ({"seconds": 1, "temperature": 2.0}, "so give samples"),
        ({"count": 100_001}, "count must be from 1 to"),
    ],
)
def test_what_cannot_take_effect_is_refused(run, options, message):
    with pytest.raises(ValueError, match=message):
        run.evaluate(**{"count": 8} | options)


def test_time_is_refused_where_there_is_no_cost_to_lower(run):
    with pytest.raises(ValueError, match="Hull has none"):
        dataclasses.replace(run, task=Hull(4)).evaluate(count=2, seconds=1)
