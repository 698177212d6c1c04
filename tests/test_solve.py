import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrjax
from ptrjax.tasks import TSP, Sort
from ptrjax.training import Recipe
from tests.support import tiny_model


@pytest.fixture(scope="module")
def model():
    return ptrjax.Run(TSP(), Recipe(), *tiny_model(TSP()), history=[])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=40),
    st.sampled_from([1e-9, 1, 1e9]),
)
def test_any_points_give_a_valid_tour_with_its_true_length(model, points, scale):
    points = np.array(points) * scale
    solution = ptrjax.solve(points, model=model)
    assert sorted(solution.tour) == list(range(1, len(points) + 1))
    stops = points[np.array([*solution.tour, solution.tour[0]]) - 1]
    assert solution.cost == pytest.approx(np.hypot(*np.diff(stops, axis=0).T).sum(), rel=1e-12, abs=0)


def test_units_and_position_do_not_change_the_tour(model):
    points = np.random.default_rng(0).integers(0, 1000, (30, 2))
    assert ptrjax.solve(points, model=model).tour == ptrjax.solve(points * 64 + 1e9, model=model).tour


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.zeros((0, 2)), "has 0"),
        (np.zeros((5, 3)), "nodes, 2"),
        ([[0, np.inf]], "finite"),
        (np.zeros((5000, 2)), "4,096"),
    ],
)
def test_bad_points_are_refused(model, points, message):
    with pytest.raises(ValueError, match=message):
        ptrjax.solve(points, model=model)


def test_a_model_of_another_task_is_refused(model):
    with pytest.raises(ValueError, match="trained on Sort"):
        ptrjax.solve(np.eye(2), model=ptrjax.Run(Sort(), model.recipe, model.net, model.params, []))
