"""The window decoder: what it sees, how it learns, and its search."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptrjax
from ptrjax import decoding, nets
from ptrjax.tasks import ATSP, CVRP, TSP, Features, Graph, Knapsack, Task
from ptrjax.testing import TaskError, check_net, check_task
from tests.support import TINY, draw, tiny_model, with_rule

SMALL = TINY | {"decoder": "window", "window": 8}


@dataclasses.dataclass(frozen=True)
class Latency(Task):
    """Visit points on a line so that the weighted sum of waits is least. It has no first item."""

    multi_start = False

    def sample(self, key):
        return jax.random.uniform(key, (2, 12))

    def features(self, instance):
        gaps = instance[0] - instance[0, :, None]
        return Features(instance[1, :, None], jnp.ones(12, bool), jnp.abs(gaps), pairs=gaps[..., None])

    def cost(self, instance, choices):
        places, weights = instance[:, choices]
        return (weights[1:] * jnp.abs(jnp.diff(places)).cumsum()).sum()


def untrained(task):
    return ptrjax.Run.from_params(task, *tiny_model(task, **SMALL))


@pytest.mark.slow
@pytest.mark.parametrize("task", [CVRP(12, min_size=4, varied_fraction=0.5, directed_fraction=0.5), Latency()])
def test_it_keeps_the_promises_of_a_network(task):
    check_net(nets.WindowPolicy(16, 1, 1, window=8), task)


def test_the_unit_of_the_costs_changes_nothing_and_any_allowed_item_can_be_forced():
    run, arcs = untrained(task := TSP(20, directed_fraction=1)), draw(task, 2)
    forced = np.tile(np.arange(20), (2, 1, 1))
    small, large = (run.decode(arcs._replace(costs=arcs.costs * x), forced=forced) for x in (1e-6, 1e9))
    assert small.feasible.all()
    np.testing.assert_allclose(small.log_probs, large.log_probs, atol=1e-3)
    assert -30 < small.log_probs.min() < -6  # some were outside the window


@pytest.mark.slow
def test_drawn_instances_are_solvable_and_directed_as_often_as_asked():
    found = jax.device_get(draw(CVRP(12, min_size=4, varied_fraction=0.5, directed_fraction=0.25), 200))
    assert (found.demands.max(1) <= found.capacity).all()
    assert 0.25 < np.mean(found.demands.max(1) > 9) < 0.5
    assert 0.15 < np.mean((found.costs != found.costs.mT).any((1, 2))) < 0.35
    assert 0 <= found.costs.min() <= found.points.max() <= 1


@pytest.mark.slow
def test_it_learns_from_its_own_labels_resumes_exactly_and_carries_to_a_larger_size(tmp_path):
    settings = SMALL | {"width": 32, "steps": 300, "labels": 60, "batch_size": 8, "warmup_steps": 10}
    settings |= {"optimizer": "adam", "learning_rate": 0.01, "progress_bar": False, "out": tmp_path / "run"}
    whole = ptrjax.train(CVRP(12), **settings | {"out": None})
    begun = ptrjax.train(CVRP(12), callback=lambda *_: True, **settings)
    resumed = ptrjax.train(CVRP(12), resume=True, **settings)
    jax.tree.map(np.testing.assert_array_equal, whole.params, resumed.params)
    assert whole.evaluate(count=64, starts=1)["cost"] < 0.93 * begun.evaluate(count=64, starts=1)["cost"]

    larger = ptrjax.load(tmp_path / "run", size=60)
    greedy, rebuilt = (larger.evaluate(count=2, starts=1, pieces=x) for x in (None, 20))
    assert rebuilt["feasible_fraction"] == 1
    assert rebuilt["cost"] < 0.95 * greedy["cost"]


@pytest.mark.slow
def test_it_improves_itself_on_a_task_of_one_s_own():
    run = ptrjax.train(Latency(), steps=150, optimizer="adam", learning_rate=0.01, progress_bar=False, **SMALL)
    assert run.recipe.objective == "self_improve"
    assert run.evaluate(count=512)["cost"] < 0.95 * run.history[0]["test_cost"]


def test_a_task_that_changes_the_rule_is_not_taken_for_a_plain_tour():
    assert [task.has_graph for task in (TSP(), CVRP(), ATSP())] == [True] * 3
    assert [task.has_graph for task in (with_rule(ptrjax.tasks.Rule()), Knapsack())] == [False] * 2


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (Knapsack(4), {"decoder": "window"}, "need distances"),
        (TSP(4), {"decoder": "window", "pointer": "dot"}, "pointer does not apply"),
        (TSP(4), {"labels": 5}, "labels does not apply"),
        (TSP(4), {"decoder": "window", "objective": "ppo", "scored_steps": 3}, "scored_steps does not apply"),
        (ATSP(500), {"decoder": "window", "labels": 10**4}, "over 8 GB"),
        (Latency(), {"decoder": "window", "objective": "imitate"}, "needs data"),
    ],
)
def test_what_training_cannot_use_is_refused(task, settings, message):
    with pytest.raises(ValueError, match=message):
        ptrjax.train(task, steps=1, **settings)


@pytest.mark.parametrize(
    ("name", "search", "message"),
    [
        ("tsp", {"pieces": 1}, "needs the window decoder"),
        (None, {"pieces": 0}, "whole number from 1"),
        (None, {"symmetries": True}, "symmetries does not apply"),
    ],
)
def test_a_search_that_cannot_take_effect_is_refused(name, search, message):
    net = ptrjax.pretrained(name).net if name else nets.WindowPolicy()
    with pytest.raises(ValueError, match=message):
        decoding.run_search(net, None, TSP(4), draw(TSP(4), 1), decoding.Search(**search))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"graph": lambda _, x: Graph.of(x.mask, 5 - x.costs)}, "must be its length in the graph"),
        ({"graph": lambda _, x: Graph.of(x.costs, x.mask)}, "mask must have the shape"),
        ({"graph": ATSP.graph, "rule": ptrjax.tasks.Rule()}, "its rule must be"),
    ],
)
@pytest.mark.slow
def test_a_wrong_graph_is_found(members, message):
    with pytest.raises(TaskError, match=message):
        check_task(type("Wrong", (ATSP,), members)(5), count=2)
