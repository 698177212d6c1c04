"""One contract for every algorithm: it learns, and a stopped run resumes to the same bits."""

import itertools

import chex
import jax
import numpy as np
import pytest

import ptrjax
from ptrjax.pointing import datasets
from ptrjax.pointing.solutions import given_paths
from ptrjax.tasks import CVRP, TSP
from ptrjax.training.algorithms import ALGORITHMS
from tests.support import TINY

TASK = TSP(6, fixed_start=True)
TOURS = np.array([(0, *rest) for rest in itertools.permutations(range(1, 6))])


def solved(points):
    """The shortest tours, from the city nearest the origin, and their lengths."""
    stops = points[:, TOURS]
    lengths = np.linalg.norm(stops - np.roll(stops, 1, axis=2), axis=-1).sum(-1)
    tours, starts = TOURS[lengths.argmin(-1)], (points**2).sum(-1).argmin(-1)
    return [np.roll(x, -list(x).index(start)) for x, start in zip(tours, starts, strict=True)], lengths.min(-1)


@pytest.mark.slow
@pytest.mark.parametrize("objective", ALGORITHMS)
def test_it_learns_and_resumes_bit_identically(objective, tmp_path):
    settings = TINY | {"width": 32, "clip": 10.0, "batch_size": 16, "optimizer": "adam", "learning_rate": 3e-3}
    settings |= {"objective": objective, "steps": 600, "warmup_steps": 10, "progress_bar": False}
    if objective == "imitate":
        points = np.random.default_rng(0).random((2000, 6, 2))
        settings["data"] = {"items": points, "output": solved(points)[0]}
    whole = ptrjax.train(TASK, **settings)
    stopped = ptrjax.train(TASK, out=tmp_path, callback=lambda *_: True, **settings)
    if jax.default_backend() == "cpu":
        chex.assert_trees_all_equal(ptrjax.train(TASK, out=tmp_path, resume=True, **settings).params, whole.params)
    points = np.random.default_rng(1).random((200, 6, 2))
    before, after = (x.evaluate(points, reference=solved(points)[1])["gap_percent"] for x in (stopped, whole))
    assert -1e-3 < after < 2.5 < 5 < before


ROUTES = {"items": np.eye(4, 2), "demands": np.array([0, 2, 2, 2]), "capacity": np.array(4)}


@pytest.mark.parametrize("output", [[1, 2, 0, 3], [0, 1, 2, 0, 3, 0]])
def test_routes_to_imitate_may_name_the_depot_at_their_ends(output):
    dataset = datasets.split(CVRP(), [ROUTES | {"output": np.array(output)}], imitates=True)
    assert given_paths(CVRP(), dataset).tolist() == [[1, 2, 0, 3, -1]]


@pytest.mark.parametrize(
    ("output", "fault"), [([1, 2, 3], "breaks the task's rule at step 3"), ([1, 2], "ends before")]
)
def test_an_output_that_breaks_the_rule_is_named(output, fault):
    examples = [ROUTES | {"output": np.array(x)} for x in ([1, 2, 0, 3], output)]
    with pytest.raises(ValueError, match=f"example 2: its output {fault}"):
        given_paths(CVRP(), datasets.split(CVRP(), examples, imitates=True))
