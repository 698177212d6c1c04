"""Cutting an answer into pieces, and merging what comes back."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptrjax import decoding
from ptrjax.decoding.cutting import Cutter, with_answer
from ptrjax.decoding.merging import merge
from ptrjax.decoding.trail import Trail
from ptrjax.kernels import unpack_mask
from ptrjax.tasks import Graph
from ptrjax.tasks.pieces import Pieces

CAPACITY = 12


def random_trail(random, size, directed, vehicles):
    costs = random.integers(0, 30, (size, size)) * (1 - np.eye(size))
    graph = Graph.of(np.ones(size, bool), costs if directed else costs + costs.T)
    if not vehicles:
        return Trail(graph, random.permutation(size))
    demands = random.integers(0, 7, size) * (np.arange(size) > 0)
    path = in_routes(random.permutation(size - 1) + 1, demands, random)
    return Trail(graph._replace(demands=demands, capacity=CAPACITY), path)


def in_routes(customers, demands, random):
    path, room = [], -1
    for customer in customers:
        if demands[customer] > room or random.random() < 0.1:
            path, room = [*path, 0], CAPACITY
        path, room = [*path, customer], room - demands[customer]
    return np.array(path)


def random_choices(piece, random):
    items = [random.choice([i, piece.twins[i]]) for i in np.flatnonzero(piece.mask)[1:] if i <= piece.twins[i]]
    items = random.permutation(np.array(items, int))
    return items if piece.demands is None else in_routes(items, piece.demands, random)[1:]


def assert_valid(trail):
    path, graph = trail.path, trail.graph
    if graph.demands is None:
        assert sorted(path) == list(graph.nodes)
    else:
        assert path[0] == 0
        assert sorted(path[path > 0]) == list(graph.nodes[1:])
        assert all(len(x) > 1 and graph.demands[x].sum() <= CAPACITY for x in np.split(path, trail.depots[1:-1]))


def cost_of(piece, choices):
    return piece.costs[[0, *choices], [*choices, 0]].sum()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.integers(3, 40), st.booleans(), st.booleans())
def test_a_merge_is_valid_and_at_least_as_good_as_the_old_and_the_new_path(seed, size, directed, vehicles):
    random = np.random.default_rng(seed)
    trail = random_trail(random, size, directed, vehicles)
    cutter = Cutter(trail)
    for _ in range(3):
        fresh, stale = (cutter.cut(random.choice(cutter.nodes), random.integers(2, 14), 18, random) for _ in range(2))
        before, choices = trail.cost(), random_choices(fresh.piece, random)
        gain = trail.graph.between(*np.array(fresh.edges).T).sum() - cost_of(fresh.piece, choices)
        merge(trail, fresh, choices)
        assert (between := trail.cost()) <= before - max(gain, 0)
        merge(trail, stale, random_choices(stale.piece, random))
        assert trail.cost() <= between
        assert_valid(trail)


def test_the_good_half_of_a_worse_path_is_kept():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    graph = Graph.of(np.ones(12, bool), points=np.column_stack([np.cos(angles), np.sin(angles)]))
    trail = Trail(graph, np.array([0, 2, 1, 3, 4, 5, 6, 7, 8, 9, 10, 11]))
    cut = Cutter(trail).cut(0, 12, 16, np.random.default_rng(0))
    items = cut.entries.argsort()[[0, 1, 2, 3, 4, 5, 9, 8, 7, 6, 10, 11]]
    merge(trail, cut, np.roll(items, -items.argmin())[1:])
    assert trail.cost() == pytest.approx(Trail(graph, np.arange(12)).cost())


@pytest.mark.parametrize("vehicles", [False, True])
def test_the_teacher_joins_a_piece_as_the_answer_had_it(vehicles):
    random, task, cuts = np.random.default_rng(0), Pieces(vehicles), []
    for number in range(40):
        trail = random_trail(random, 3 + number, number % 2, vehicles)
        cut = Cutter(trail).cut(1, 10, 14, random)
        cuts.append((with_answer(cut, trail.graph.directed), trail.graph.between(*np.array(cut.edges).T).sum()))
    pieces = jax.tree.map(lambda *x: np.stack(x), *(piece for piece, _ in cuts))
    _, targets = jax.jit(lambda x: decoding.teach(task, decoding.Walker(task.rule, x, x.mask)))(pieces)
    for (piece, cost), right in zip(cuts, np.asarray(unpack_mask(targets, 14))[:, 0], strict=True):
        assert cost_of(piece, right.argmax(1)[right.any(1)]) == cost
