"""The field's test sets, in files that are made here in each one's layout."""

import os
import pickle

import numpy as np
import pytest

from ptrjax.pointing.datasets import examples_for, stack
from ptrjax.tasks import CVRP, TSP

RANDOM = np.random.default_rng(0)
POINTS, DEMANDS = RANDOM.random((3, 6, 2), np.float32), RANDOM.integers(1, 10, (3, 5))
SHARES = np.float32(DEMANDS / 30)


def written(folder, name, content):
    if name.endswith(".pkl"):
        (folder / name).write_bytes(pickle.dumps(content))
    else:
        np.save(folder / name, content) if name.endswith(".npy") else np.savez(folder / name, **content)
    return folder / name


@pytest.mark.parametrize(
    ("name", "content"), [("a.npy", POINTS), ("a.npz", {"locs": POINTS}), ("a.pkl", POINTS.tolist())]
)
def test_tours(tmp_path, name, content):
    np.testing.assert_array_equal(stack(TSP(), examples_for(TSP(), written(tmp_path, name, content))).points, POINTS)


ROUTEFINDER = {"locs": POINTS, "demand_linehaul": SHARES, "vehicle_capacity": np.ones((3, 1)), "speed": np.ones((3, 1))}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kool.pkl", [(x[0].tolist(), x[1:].tolist(), q.tolist(), 30.0) for x, q in zip(POINTS, DEMANDS, strict=True)]),
        ("rl4co.npz", {"depot": POINTS[:, 0], "locs": POINTS[:, 1:], "demand": DEMANDS, "capacity": np.full(3, 30.0)}),
        ("routefinder.npz", ROUTEFINDER | {"num_depots": np.ones((3, 1)), "open_route": np.zeros((3, 1), bool)}),
    ],
)
def test_vehicles(tmp_path, name, content):
    found = stack(CVRP(), examples_for(CVRP(), written(tmp_path, name, content)))
    np.testing.assert_array_equal(found.points, POINTS)
    np.testing.assert_array_equal(30 * found.demands, np.pad(DEMANDS, ((0, 0), (1, 0))) * found.capacity[:, None])


@pytest.mark.parametrize(
    "more",
    [
        {"open_route": np.ones((3, 1))},
        {"time_windows": POINTS},
        {"demand_backhaul": SHARES},
        {"distance_limit": [3] * 3},
    ],
    ids=min,
)
def test_a_constraint_that_the_task_lacks_is_refused(tmp_path, more):
    with pytest.raises(ValueError, match=f"it has {min(more)}, a constraint"):
        examples_for(CVRP(), written(tmp_path, "a.npz", ROUTEFINDER | more))


def test_a_pickle_runs_no_code(tmp_path):
    class Making:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match="mkdir"):
        examples_for(TSP(), written(tmp_path, "a.pkl", [Making()]))
    assert not (tmp_path / "made").exists()
