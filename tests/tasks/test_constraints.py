"""Routes under constraints: the rules allow exactly the valid paths, and the test sets are the published ones."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure

import ptrjax
from ptrjax import decoding
from ptrjax.tasks import VRP, Orienteering, Pickup, constraints, routing
from ptrjax.tasks.vrp_data import VARIANTS
from tests.support import draw


def row(batch, index):
    return jax.tree.map(lambda x: np.asarray(x[index]), batch)


def obeyed(task, instances, paths):
    """Whether the rule lets each instance take each path, [B, R]."""
    choices = np.broadcast_to(paths, (len(instances.mask), *np.shape(paths)))
    walker = decoding.Walker(task.rule, instances, instances.mask)
    return np.asarray(jax.jit(decoding.follow)(walker, choices).feasible)


def all_plans(size):
    plans = []
    for order, breaks in itertools.product(itertools.permutations(range(1, size + 1)), np.ndindex(*[2] * (size - 1))):
        plan = [order[0], *(x for stop, ends in zip(order[1:], breaks, strict=True) for x in [0] * ends + [stop])]
        plans.append(plan + [-1] * (2 * size - 1 - len(plan)))
    return np.array(plans)


@pytest.mark.slow
def test_the_rule_of_vrp_allows_exactly_the_valid_plans():
    task, plans = VRP(4), all_plans(4)
    instances = task.test_set(32)._replace(capacity=jnp.full(32, 14))
    valid = [[task.is_valid(one, plan) for plan in plans] for one in (row(instances, i) for i in range(32))]
    np.testing.assert_array_equal(obeyed(task, instances, plans), valid)
    counts = np.sum(valid, 1).reshape(2, 16).sum(0)
    assert counts.min() >= 48  # a route for each stop, in any order
    assert len(set(counts)) > 6


@pytest.mark.slow
def test_pickups_come_first_across_the_words_of_the_set():
    task, random = Pickup(70), np.random.default_rng(0)
    times = np.sort(random.random((20, 2, 35)), 1)
    times[10:, :, 33] = times[10:, ::-1, 33]
    tours, instances = times.reshape(20, 70).argsort() + 1, draw(task, 1)
    assert obeyed(task, instances, tours)[0].tolist() == [True] * 10 + [False] * 10
    assert [task.is_valid(row(instances, 0), x) for x in tours] == [True] * 10 + [False] * 10


def test_a_trip_keeps_to_its_limit_and_ends_when_nothing_fits():
    task = Orienteering(4)
    example = {"items": np.array([[0, 0], [30, 0], [30, 40], [0, 61]]), "prizes": np.array([9, 1, 2, 7])}
    trip = task.read(example | {"limit": np.array(120.001)}, 4)
    paths = np.array([[1, 2, -1], [1, -1, -1], [3, -1, -1]])
    assert obeyed(task, jax.tree.map(lambda x: x[None], trip), paths).tolist() == [[True, False, False]]
    assert [task.is_valid(trip, x) for x in paths] == [True, True, False]
    assert task.cost(trip, paths[0]) == -3


def test_a_constraint_of_ones_own_starts_afresh_on_each_route():
    class TwoStops(constraints.Constraint):
        def initial(self, instance):
            return jnp.int32(2)

        def allows(self, left, item):
            return left > 0

        def update(self, left, item):
            return left - 1

    @dataclasses.dataclass(frozen=True)
    class Short(VRP):
        rule = routing.Routes((constraints.Capacity(), TwoStops()))

    plans, instances = all_plans(4), VRP(4, variant="CVRP").test_set(1)
    short = [max(map(len, routing.routes(plan))) <= 2 for plan in plans]
    assert obeyed(Short(4), instances, plans)[0].tolist() == short


def test_the_test_sets_are_routefinder_s():
    first = row(VRP(variant="OVRPBLTW").test_set(1), 0)
    found = [*first.points[1], first.service[1], *first.windows[1], first.limit]
    np.testing.assert_allclose(found, [0.437728, 0.785359, 0.161197, 1.564355, 1.750430, 2.506017], atol=1e-6)
    assert (first.demands[1:9].tolist(), first.capacity, first.is_open) == ([5, 3, 6, 3, 5, 9, 6, 3], 40, True)
    mixed = VRP().test_set(16)
    jax.tree.map(np.testing.assert_array_equal, row(mixed, list(VARIANTS).index("OVRPBLTW")), first)


@pytest.mark.slow
def test_the_heuristic_of_orienteering_earns_what_is_published():
    task = Orienteering()
    instances = task.test_set(2000)
    assert jax.vmap(task.cost)(instances, jax.vmap(task.heuristic)(instances)).mean() == pytest.approx(-12.46, abs=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("task", [VRP(20, 8, varied_fraction=0.5), Orienteering(20, 8), Pickup(20, 8)], ids=repr)
def test_the_heuristic_s_answers_are_valid_and_can_be_drawn(task):
    instances = jax.device_get(draw(task, 200))
    paths = np.asarray(jax.vmap(task.heuristic)(instances))
    assert all(task.is_valid(row(instances, i), paths[i]) for i in range(200))
    task.draw(axes := Figure().subplots(), row(instances, 0), paths[0])
    assert sum(len(line.get_xdata()) for line in axes.lines) > (paths[0] >= 0).sum()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vrp", "orienteering", "pickup"])
def test_the_package_s_weights_beat_the_heuristic_by_a_tenth(name):
    run = ptrjax.load(name, size=50)
    instances = run.task.test_set(16)
    best = decoding.best_path(run.net, run.params, run.task, instances, num_starts=16)
    assert all(run.task.is_valid(row(instances, i), np.asarray(best.choices[i])) for i in range(16))
    simple = jax.jit(jax.vmap(lambda x: run.task.cost(x, run.task.heuristic(x))))(instances).mean()
    assert best.cost.mean() < simple - 0.1 * abs(simple)


@pytest.mark.parametrize(
    ("more", "message"),
    [({"windows": [[0, 9], [5, 4]]}, "open before"), ({"service": [0, -1]}, "negative"), ({"limit": np.nan}, "finite")],
)
def test_a_faulty_example_is_refused(more, message):
    example = {"items": [[0, 0], [3, 4]], "demands": [0, 1], "capacity": 5} | more
    with pytest.raises(ValueError, match=message):
        VRP().read({name: np.array(x) for name, x in example.items()}, 2)
