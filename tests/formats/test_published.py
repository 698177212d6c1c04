"""The field's test sets, in files that are made here in each one's layout."""

import os
import pickle

import numpy as np
import pytest

from ptrjax.pointing.datasets import examples_for, stack
from ptrjax.tasks import CVRP, TSP, VRP, Orienteering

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


def test_the_variants_of_routefinder(tmp_path):
    is_pickup, windows = DEMANDS > 6, np.stack([POINTS[..., 0], POINTS[..., 0] + 2], -1)
    windows[:, 0] = 0, np.inf
    more = {"demand_linehaul": SHARES * ~is_pickup, "demand_backhaul": SHARES * is_pickup, "time_windows": windows}
    more |= {"service_time": POINTS[..., 1], "distance_limit": [[3], [4], [np.inf]], "open_route": [[1], [0], [0]]}
    found = stack(VRP(), examples_for(VRP(), written(tmp_path, "a.npz", ROUTEFINDER | more)))
    np.testing.assert_array_equal(30 * found.pickups[:, 1:], DEMANDS * is_pickup * found.capacity[:, None])
    np.testing.assert_array_equal(found.windows, windows)
    np.testing.assert_array_equal(found.service, POINTS[..., 1])
    assert (found.limit.tolist(), found.is_open.tolist()) == ([3, 4, np.inf], [True, False, False])
    with pytest.raises(ValueError, match="it has backhaul_class"):
        examples_for(VRP(), written(tmp_path, "b.npz", ROUTEFINDER | more | {"backhaul_class": [2] * 3}))


def test_prizes(tmp_path):
    content = {"depot": POINTS[:, 0], "locs": POINTS[:, 1:], "prize": SHARES, "max_length": [2.0] * 3}
    found = stack(Orienteering(), examples_for(Orienteering(), written(tmp_path, "a.npz", content)))
    np.testing.assert_array_equal(found.prizes[:, 1:], SHARES)
    assert found.limit.tolist() == [2] * 3


def test_a_pickle_runs_no_code(tmp_path):
    class Making:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match="mkdir"):
        examples_for(TSP(), written(tmp_path, "a.pkl", [Making()]))
    assert not (tmp_path / "made").exists()
