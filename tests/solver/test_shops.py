"""The tabu search, the checked schedule, and `solve` on a job shop."""

import itertools
import json
import time

import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import cli
from ptrjax.formats import Shop
from ptrjax.solver.local_search import tabu
from ptrjax.solver.local_search.annealing import Effort
from ptrjax.solver.local_search.loops import generator
from ptrjax.solver.schedule import Schedule
from ptrjax.solver.variants.shops import Shops

SMALL = Shop("mill $a$", [[0, 1], [1, 0], [0, 1]], [[3, 2], [4, 1], [2, 3]])
STARTS = [[0, 4], [0, 5], [3, 6]]


def random_shop(jobs, machines, seed, longest=99, shortest=1):
    random = np.random.default_rng(seed)
    return Shop(
        "drawn", random.random((jobs, machines)).argsort(1), random.integers(shortest, longest + 1, (jobs, machines))
    )


def one_by_one(shop):
    return np.arange(len(shop)) // shop.machines.shape[1]


def polished(shop, effort):
    variant, start = Shops(shop), one_by_one(shop)
    return variant.solution(variant.polish([start], effort), start)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_search_finds_the_optimum_of_a_small_shop(seed):
    shop = random_shop(3, 3, seed, *[(99, 1), (3, 0), (10**9, 0)][seed % 3])
    orders = {*itertools.permutations(one_by_one(shop).tolist())}
    assert polished(shop, Effort()).cost == min(Shops(shop).cost(np.array(x)) for x in orders)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(12, 7, 0, 3), (40, 3, 1), (2, 9, 2), (1, 4, 3), (5, 1, 4)])
def test_every_move_keeps_the_order_and_the_lengths_right(shape):
    shop = random_shop(*shape)
    search = tabu.begin(shop.machines, shop.durations, np.arange(len(shop)), generator(0))
    for _ in range(100):
        tabu.advance(search, 1, 10**6, 0)
        turns = search.order // shop.machines.shape[1]
        ends = Shops(shop).solution(turns, turns).ends
        assert search.lengths[0, :-1].tolist() == ends.ravel().tolist()
        assert search.lengths[1].max() == ends.max()


@pytest.mark.slow
def test_the_search_repeats_ends_at_its_deadline_and_stops_at_the_bound():
    shop = random_shop(8, 8, 0)
    assert polished(shop, Effort(seed=1)).to_dict() == polished(shop, Effort(seed=1)).to_dict()
    timed = polished(shop, Effort(deadline=time.monotonic() + 0.05))
    assert timed.cost < timed.network_cost / 2
    crowded = random_shop(30, 4, 0)
    assert polished(crowded, Effort(deadline=time.monotonic() + 3600)).cost == crowded.lower_bound


def test_fisher_and_thompson_s_shop_is_solved(shared):
    assert polished(ptrjax.formats.read_problem(shared / "data/jssp/ft10.txt"), Effort()).cost == 930


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ([[0, 2], [0, 5], [3, 6]], "job 0 starts its operation 1 before"),
        ([[0, 4], [0, 4], [3, 6]], "jobs 1 and 2 are on machine 0"),
        ([[-1, 4], [0, 5], [3, 6]], "a whole number from 0"),
        ([[0, 4]], "a whole number from 0"),
    ],
)
def test_a_schedule_is_checked(starts, message):
    with pytest.raises(ValueError, match=message):
        Schedule(SMALL, starts)


def test_a_schedule_is_saved_and_never_over_a_file(tmp_path):
    schedule = Schedule(SMALL, STARTS, 11)
    schedule.save(tmp_path / "a.json"), schedule.save(tmp_path / "a.csv")
    expected = {"name": SMALL.name, "cost": 9, "network_cost": 11, "starts": STARTS}
    assert json.loads((tmp_path / "a.json").read_text()) == expected
    rows = (tmp_path / "a.csv").read_text().splitlines()
    assert (rows[0], rows[4], len(rows)) == ("job,operation,machine,start,end", "1,1,0,5,6", 7)
    assert schedule.readable()["cost"] == "9 (makespan, which is optimal)"
    with pytest.raises(FileExistsError):
        schedule.save(tmp_path / "a.csv")
    with pytest.raises(ValueError, match=r"\.csv or \.json"):
        schedule.save(tmp_path / "a.sol")


def test_the_chart_has_a_numbered_bar_for_each_operation():
    (axes,) = Schedule(SMALL, STARTS).plot().axes
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_xlim()) == ("time", "machine", (0, 9))
    assert axes.collections[0].get_paths()[3].get_extents().extents.tolist() == [5, -0.4, 6, 0.4]
    assert [x.get_text() for x in axes.texts] == list("001122")


@pytest.mark.slow
def test_the_command_solves_a_file_with_no_option(tmp_path):
    shop, file = random_shop(8, 8, 0), tmp_path / "drawn.txt"
    np.savetxt(file, np.stack([shop.machines, shop.durations], -1).reshape(8, -1), "%d", header="8 8", comments="")
    result = CliRunner().invoke(cli.app, ["solve", str(file), "--json", "--out", f"{tmp_path}/out/"])
    found = json.loads(result.stdout)
    assert Schedule(shop, found["starts"]).cost == found["cost"] == polished(shop, Effort()).cost
    assert found["cost"] <= found["network_cost"] < 1.15 * found["cost"]
    assert len((tmp_path / "out/drawn.csv").read_text().splitlines()) == 65
    with pytest.raises(ValueError, match="--capacity does not apply to a job shop"):
        ptrjax.solve(file, capacity=3)
