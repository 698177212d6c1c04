"""The options of `predict` and `evaluate`, in Python and as commands."""

import dataclasses
import itertools
import json

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import cli, decoding
from ptrjax.formats import read_examples
from ptrjax.pointing.evaluation import affordable_tests
from ptrjax.tasks import ATSP, Hull, Sort
from ptrjax.tasks.examples import by_field_name
from ptrjax.training import Recipe, build_net
from tests.support import RUNS, draw

MODEL = RUNS / "1-unbroken.npz"  # a tiny one, which has hardly learnt tours
CITIES = np.random.default_rng(0).random((65, 8, 2)).round(3)


@pytest.fixture(scope="module")
def run():
    return ptrjax.load(MODEL, implementation="xla")


@pytest.fixture(scope="module")
def greedy(run):
    return run.predict(CITIES)


@pytest.fixture
def command(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"items": x.tolist()}) + "\n" for x in CITIES))

    def invoke(name, *options):
        file = [str(tmp_path / "a.jsonl")] if name == "predict" else ["--data", str(tmp_path / "a.jsonl")]
        arguments = [name, str(MODEL), *file, "--implementation=xla", "--json", *options]
        result = CliRunner().invoke(cli.app, arguments, catch_exceptions=False)
        return [json.loads(line) for line in result.stdout.splitlines()]

    return invoke


def costs(predictions):
    return np.array([x.cost for x in predictions])


def test_an_answer_does_not_depend_on_the_other_examples(run, greedy):
    for rows in (slice(64), slice(1), slice(None, 3, -1)):
        assert [x.output for x in run.predict(CITIES[rows])] == [x.output for x in greedy[rows]]


@pytest.mark.parametrize("options", [{"beam": 5}, {"symmetries": True}], ids=["beam", "symmetries"])
@pytest.mark.slow
def test_a_search_is_never_worse_and_sometimes_better(run, greedy, options):
    gains = costs(greedy) - costs(run.predict(CITIES, **options))
    assert gains.min() >= 0
    assert gains.max() > 0.05


def test_enough_samples_find_the_shortest_tours(run, greedy):
    stops = CITIES[:4, [(0, *rest) for rest in itertools.permutations(range(1, 8))]]
    shortest = np.linalg.norm(stops - np.roll(stops, 1, 2), axis=-1).sum(-1).min(-1)
    assert (costs(greedy[:4]) - shortest).max() > 0.05
    np.testing.assert_allclose(
        costs(run.predict(CITIES[:4], seed=0, num_rollouts=16384, temperature=9.0)), shortest, 1e-5
    )


@pytest.mark.parametrize("option", ["--top-k=1", "--top-p=1e-6", "--temperature=1e-7"])
@pytest.mark.slow
def test_the_narrowest_sampling_is_greedy(command, greedy, option):
    np.testing.assert_allclose([x["cost"] for x in command("predict", "--seed=1", option)], costs(greedy), 1e-5)


@pytest.mark.slow
def test_the_command_s_seed_and_beam(command, run):
    assert command("predict", "--seed=1") == command("predict", "--seed=1") != command("predict", "--seed=2")
    assert command("predict", "--beam=5") == [{"output": x.output, "cost": x.cost} for x in run.predict(CITIES, beam=5)]


@pytest.mark.slow
def test_count_symmetries_and_a_reference_change_what_is_measured(command, run, greedy, tmp_path):
    few = run.evaluate(CITIES, count=7)
    assert (few["instances"], few["cost"]) == (7, pytest.approx(costs(greedy[:7]).mean()))
    best = costs(run.predict(CITIES, symmetries=True))
    (tmp_path / "best.csv").write_text("index,length\n" + "".join(f"{i},{x / 2}\n" for i, x in enumerate(best)))
    (found,) = command("eval", "--symmetries", f"--reference={tmp_path / 'best.csv'}")
    assert (found["cost"], found["gap_percent"]) == pytest.approx((best.mean(), 100), rel=1e-5)


def test_quick_measures_fewer_large_instances(run, monkeypatch):
    monkeypatch.setattr("ptrjax.pointing.run.measure", lambda *_: {})
    large = dataclasses.replace(run, task=run.task.stating(size=256), fingerprint=None)
    assert (large.evaluate(quick=True), large.evaluate()) == ({"instances": 64}, {"instances": 1000})


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        *(("predict", {name: 1}, "give a seed") for name in ("num_rollouts", "temperature", "top_k", "top_p")),
        ("predict", {"seed": 0, "beam": 2}, "beam goes with no option of sampling"),
        ("predict", {"seed": 0, "num_rollouts": 10**9}, "num_rollouts must be from 1"),
        ("predict", {"beam": 0}, "beam must be from 1"),
        ("evaluate", {"count": 10_000}, "count must be from 1 to 65"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(run, method, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(run, method)(CITIES, **options)


@pytest.mark.parametrize("option", ["--encoding=cp1250", "--split=val", "--out=a.txt"])
def test_eval_refuses_a_summariser_s_options(command, option):
    with pytest.raises(ValueError, match="does not apply to a pointer network"):
        command("eval", option)


def test_symmetries_need_a_task_that_has_some():
    with pytest.raises(ValueError, match="Sort, which has no symmetric views"):
        ptrjax.Run(Sort(), Recipe(), build_net(Recipe()), {}, []).predict([[[1, 2]]], symmetries=True)


def test_a_hull_s_views_all_keep_its_sense_of_rotation():
    points = jax.jit(jax.vmap(Hull(4).symmetries))(draw(Hull(4), 1)).points[0]
    areas = np.linalg.det(points[:, 1:3] - points[:, :1])
    assert len(np.unique(points, axis=0)) == 4
    np.testing.assert_allclose(areas, areas[0], atol=1e-6)


def test_a_beam_begins_with_the_forced_choices(run):
    instances = draw(task := run.task.stating(size=5), 1)
    paths = decoding.decode(run.net, run.params, task, instances, beam=6, forced=np.array([[[3, 1]]]))
    assert sorted(paths.choices[0].tolist()) == [[3, 1, *rest] for rest in itertools.permutations([0, 2, 4])]


@pytest.mark.slow
def test_a_stop_that_cannot_be_served_is_named(tmp_path):
    example = {"items": [[0, 0], [1, 0], [9, 9], [0, 1]], "demands": [0, 1, 1, 1], "capacity": 5, "limit": 6}
    (tmp_path / "a.jsonl").write_text(json.dumps(example))
    result = CliRunner().invoke(cli.app, ["predict", "vrp", str(tmp_path / "a.jsonl"), "--json"])
    assert (result.exit_code, json.loads(result.stdout)["output"]) == (1, None)
    assert result.stderr.rstrip().endswith("stranded before item 2")


def test_a_large_test_set_is_drawn_only_as_far_as_it_is_measured(run):
    class Counted(ATSP):
        def sample(self, key):
            jax.debug.callback(drawn.append, jax.random.bits(key))
            return super().sample(key)

    drawn, task = [], Counted(5)
    found = affordable_tests(run.net, task, work=3 * 5**3)
    assert len(drawn) == 3
    np.testing.assert_array_equal(found.costs, ATSP(5).test_set().costs[:3])


def test_one_example_without_its_list_is_told_so():
    [first, *_] = read_examples({"length": [3, 1, 2], "due": [4, 4, 5]})
    with pytest.raises(ValueError, match="one example alone, put it in a list"):
        by_field_name(first, lambda key: {"length": jax.numpy.zeros(3), "due": jax.numpy.zeros(3)})
