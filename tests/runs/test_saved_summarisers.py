"""Summarisers that commit 1a7d5ca saved, whose hashes are of words that today's rules read differently.

In `runs/first-edition`, `NAME-run` was trained on `NAME` and stopped after one step of six. `NAME-finished.npz` is what
that commit made of it on resuming. Never remake them.
"""

import shutil
from pathlib import Path

import chex
import jax
import pytest

import ptrjax
from ptrjax.tasks import Summarize
from tests.support import RUNS

SAVED = RUNS / "first-edition"
TREES = ("ash", "elm", "fir", "oak", "yew")


def names(pairs):
    return sorted(pair.id.rpartition(":")[2] for pair in pairs)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED, tmp_path / "saved"))
    return Path()


@pytest.mark.parametrize("name", ["java", "lines"])
@pytest.mark.slow
def test_it_resumes_on_the_words_that_it_began_with(saved, name):
    finished, tests = ptrjax.load(f"{name}-finished.npz"), ptrjax.load(f"{name}-run").test_pairs
    resumed = ptrjax.train(Summarize(), out=f"{name}-run", resume=True, progress_bar=False)
    assert (resumed.history[-1]["step"], resumed.vocabulary, resumed.test_pairs) == (6, finished.vocabulary, tests)
    if jax.default_backend() == "cpu":  # another platform may draw other batches
        chex.assert_trees_all_close(resumed.params, finished.params, atol=1e-3)
    assert names(ptrjax.load(f"{name}-run/weights.npz").held_out(name)) == names(finished.held_out(name))


@pytest.mark.parametrize("path", ["java-run", "java-finished.npz"])
def test_its_java_is_left_out_though_text_blocks_are_now_read(saved, path):
    run = ptrjax.load(path)
    assert names(run.held_out("java")) == ["firName"]
    (validated,) = names(run.held_out("java", "val"))
    (saved / "java" / "B.java").write_text("class B { /** Is added much later. */ void added() {} }")
    never_read = ["newer", *(tree.title() for tree in TREES), *(f"{tree}Girth" for tree in TREES)]
    assert names(run.held_out("java")) == sorted(["added", "firName", validated, *never_read])


@pytest.mark.parametrize("path", ["lines-run", "lines-finished.npz"])
def test_its_lines_are_left_out_though_python_and_accents_are_now_read(saved, path):
    run = ptrjax.load(path)
    for data in "lines", "lines/test.jsonl":
        tests = run.test_set(data)
        assert (names(tests.pairs), tests.left_out) == (["4", "5"], 3)
    assert tests.pairs[0].code == ["def", "yew", "n", "return", "n", "2", "rest"]
    assert run.test_set("lines/train.jsonl")[:2] == ([], 12)


def test_its_own_test_set_is_scored_without_its_repeats(saved):
    scores = ptrjax.load("lines-run").evaluate()
    assert (scores["instances"], scores["left_out"]) == (2, 3)


@pytest.mark.slow
def test_a_run_that_starts_from_it_remembers_what_it_was_trained_on(saved):
    (saved / "new.jsonl").write_text('{"code": "int fresh() {}", "summary": "Is a fresh one."}')
    settings = {"steps": 1, "batch_size": 2, "optimizer": "adam", "source_length": 5, "progress_bar": False}
    ptrjax.train(Summarize("new.jsonl"), init="lines-finished.npz", out="later", **settings)
    later = ptrjax.load("later/weights.npz")
    (saved / "again.jsonl").write_text('{"code": "int fresh() {}", "summary": "Has other words."}')
    assert [later.test_set(data)[:2] for data in ("lines/train.jsonl", "again.jsonl")] == [([], 12), ([], 1)]
    assert names(later.held_out("lines")) == ["4", "5"]
    assert later.recipe.source_words == 12
