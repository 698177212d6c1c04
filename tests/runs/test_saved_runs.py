"""Runs that earlier versions saved must open whole. Add fixtures for a new format, and never remake these."""

import json
import shutil

import chex
import pytest
from flax.traverse_util import flatten_dict

import ptrjax
from ptrjax.formats import read_examples
from ptrjax.pointing import datasets
from ptrjax.tasks import TSP
from tests.support import RUNS

ANSWERS = json.loads((RUNS / "answers.json").read_text())


def without_errors(metrics):
    return {name: x for name, x in metrics.items() if not name.endswith("_stderr")}


@pytest.mark.parametrize("name", ANSWERS)
def test_it_opens_and_gives_its_answers(name, tmp_path):
    folder = shutil.copytree(RUNS / name, tmp_path / "run")
    run, alone = ptrjax.load(folder), ptrjax.load(folder / "weights.npz")
    chex.assert_trees_all_equal(run.params, alone.params)
    scores = run.evaluate()
    assert {key: scores[key] for key in ANSWERS[name]} == pytest.approx(ANSWERS[name], rel=1e-3)


@pytest.mark.parametrize("name", ANSWERS)
def test_its_optimiser_and_baseline_resume(name, tmp_path, monkeypatch):
    folder = shutil.copytree(RUNS / name, tmp_path / "run")
    saved = ptrjax.load(folder)
    monkeypatch.chdir(RUNS)
    resumed = ptrjax.train(type(saved.task)(), out=folder, resume=True, progress_bar=False)
    assert resumed.history == saved.history


# Commit 1a7d5ca trained on tours.jsonl twice: for all 6 steps, and killed after 3 in a folder named "p [1]", which
# left a checkpoint that it could not open itself. It held out the examples with these ids.
UNBROKEN, STOPPED, TOURS, HELD_OUT = RUNS / "1-unbroken.npz", RUNS / "1-stopped", RUNS / "tours.jsonl", [0, 1, 14]


@pytest.mark.slow
def test_a_stopped_run_of_format_1_ends_where_the_unbroken_one_did(tmp_path):
    folder = shutil.copytree(STOPPED, tmp_path / "p [1]")
    assert ptrjax.load(folder).history[-1]["step"] == 3
    ptrjax.train(TSP(20), data=TOURS, steps=6, out=folder, resume=True, progress_bar=False)
    resumed = ptrjax.load(folder)
    found, expected = (flatten_dict(x.params, sep="/") for x in (resumed, ptrjax.load(UNBROKEN)))
    # A norm cancels these biases, so their gradient is rounding alone.
    names = [name for name in expected if not name.endswith("out/bias")]
    chex.assert_trees_all_close([found[x] for x in names], [expected[x] for x in names], atol=5e-4)
    assert [x["id"] for x in resumed.held_out] == HELD_OUT
    assert resumed.evaluate(TOURS)["instances"] == 3


def test_format_1_s_training_data_is_never_measured_on():
    run = ptrjax.load(UNBROKEN)
    expected = {"instances": 3, "cost": 2.296309, "feasible_fraction": 1, "gap_percent": -2.097058, "loss": 1.640308}
    assert without_errors(run.evaluate(TOURS)) == pytest.approx(expected, rel=1e-4)
    assert [x["id"] for x in datasets.split(run.task, read_examples(TOURS), run.train_hashes).held_out] == HELD_OUT
