"""A run's baselines, and the comparison of two models."""

import dataclasses
import json

import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax.cli import app
from ptrjax.runs.system import Request
from ptrjax.summarization.system import Summarization
from ptrjax.tasks import Summarize
from tests.support import RUNS

THINGS = ["door", "file", "socket", "stream", "window", "gate"]
OLD_RUN = RUNS / "1-summarize"


def write_corpus(folder, **splits):
    folder.mkdir()
    for split, methods in splits.items():
        rows = (
            {"id": f"{verb} {x}", "code": f"void {verb}{x.title()}() {{ {x}.go(); }}", "summary": f"{verb}s the {x}"}
            for verb, x in methods
        )
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.fixture
def data(tmp_path):
    train, test = [("open", x) for x in THINGS], [("close", x) for x in THINGS[:3]]
    return write_corpus(tmp_path / "data", train=train, val=[("lock", "door")], test=test)


def test_a_run_keeps_its_test_methods_names_and_nearest_summaries(data):
    system = Summarization()
    run, _ = system.begin(Summarize(data), Request({"min_count": 1}, {}), None)
    restored = system.restore(run.task, run.recipe, None, run.attachments(), "auto")
    for tests in restored.test_set(), restored.test_set(data), restored.test_set(data / "test.jsonl"):
        assert [x.name for x in tests.pairs] == ["closeDoor", "closeFile", "closeSocket"]
        assert [x.summary for x in tests.nearest] == ["opens the door", "opens the file", "opens the socket"]
    assert not dataclasses.replace(restored, neighbours={}).test_set(data / "test.jsonl").nearest
    assert [x.summary for x in restored.test_set(data, "val").nearest] == ["opens the door"]


def test_eval_leads_with_what_people_wrote_and_says_what_it_lacks(data, tmp_path):
    (out := tmp_path / "out").write_text("closes the door\ncloses the file\ncloses the gate\n")
    rows = [line.split() for line in command("eval", out, "--data", data).splitlines()[1:4]]
    assert [(*row[:5], row[-2]) for row in rows] == [
        ("written", "by", "people", source, "3", rouge)
        for source, rouge in [("model", "88.89"), ("name", "40.00"), ("nearest", "66.67")]
    ]
    assert "note" not in json.loads(command("eval", out, "--data", data, "--json"))
    assert "No nearest-method baseline" in command("eval", out, "--data", data / "test.jsonl")


def test_two_files_are_compared_on_the_methods_that_both_have(data, tmp_path):
    (first := tmp_path / "first").write_text("closes the door\ncloses the file\nno\n")
    (second := tmp_path / "second").write_text("close file\tcloses the gate\nclose door\tcloses the gate\n")
    found = json.loads(command("compare", first, second, "--data", data, "--json"))
    assert (found["instances"], found["left_out"], found["written"]["instances"]) == (2, 1, 2)
    assert [found["written"]["rouge_l"][x] for x in ("difference", "low", "high")] == pytest.approx([100 / 3] * 3)


@pytest.mark.slow
def test_a_run_is_compared_only_on_what_it_was_not_trained_on(tmp_path):
    methods, run = list(ptrjax.corpus.read_pairs(RUNS / "java")), ptrjax.load(OLD_RUN)
    (gold := tmp_path / "gold").write_text("".join(f"{x.id}\t{x.summary}\n" for x in methods))
    found, scores = ptrjax.compare(gold, OLD_RUN, RUNS / "java"), run.evaluate()
    assert (found["instances"], found["left_out"]) == (scores["instances"], len(methods) - scores["instances"])
    assert [found["all"]["chrf"][x] for x in ("first", "second")] == pytest.approx([100, scores["chrf"]])
    assert "name_bleu" in scores and "nearest_bleu" not in scores
    assert command("compare", OLD_RUN, OLD_RUN).splitlines()[1].endswith("+0.00 to +0.00  1.000")


def test_a_comparison_that_cannot_be_made_is_refused(data, tmp_path):
    for name in "door", "file":
        (tmp_path / name).write_text(f"close {name}\tcloses it\n")
    door, file = tmp_path / "door", tmp_path / "file"
    for arguments, options, message in [
        ((door, file, data), {}, "no method in common"),
        ((door, file), {}, "give their references"),
        ((door, OLD_RUN), {}, "give their corpus"),
        ((door, door, data), {"beam": 2}, "beam applies to a run"),
    ]:
        with pytest.raises(ValueError, match=message):
            ptrjax.compare(*arguments, **options)
