import dataclasses
import json
import shutil
from pathlib import Path

import chex
import numpy as np
import pytest

import ptrjax
from ptrjax.runs import checkpoints
from ptrjax.tasks import TSP, Sort
from ptrjax.training import Recipe
from ptrjax.training.base import TrainState
from tests.support import TINY, tiny_model

SETTINGS = {"steps": 12, "batch_size": 4, "progress_bar": False, **TINY}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return ptrjax.train(TSP(6), out=tmp_path_factory.mktemp("runs") / "p [1]", **SETTINGS)


def test_a_saved_run_loads_whole(run):
    loaded = ptrjax.load(run.path)
    assert (loaded.task, loaded.recipe, loaded.net, loaded.history) == (run.task, run.recipe, run.net, run.history)
    chex.assert_trees_all_equal(loaded.params, run.params)
    assert (run.path / "training.png").read_bytes().startswith(b"\x89PNG")


def test_the_weights_file_opens_alone(run, tmp_path):
    content = (run.path / "weights.npz").read_bytes()
    (tmp_path / "a.npz").write_bytes(content)
    loaded = ptrjax.load(tmp_path / "a.npz")
    assert (loaded.task, loaded.recipe, loaded.history) == (run.task, run.recipe, run.history[-1:])
    chex.assert_trees_all_equal(loaded.params, run.params)
    (tmp_path / "a.npz").write_bytes(content[:-100])
    with pytest.raises(ValueError, match="neither a run folder"):
        ptrjax.load(tmp_path / "a.npz")


@pytest.mark.slow
def test_init_starts_from_another_runs_parameters(run):
    further = ptrjax.train(TSP(8), init=run.path, steps=1, batch_size=2, learning_rate=1e-9, progress_bar=False)
    chex.assert_trees_all_close(further.params, run.params, atol=1e-7)
    with pytest.raises(ValueError, match="other layers or sizes"):
        ptrjax.train(TSP(8), init=run, width=32)


@pytest.mark.slow
def test_init_keeps_the_hold_out_of_the_run_it_starts_from():
    task = Sort(split_seed=7)
    source = ptrjax.Run(task, Recipe(**TINY), *tiny_model(task), history=[])
    assert ptrjax.train(Sort(), init=source, steps=1, progress_bar=False).task.split_seed == 7


def test_a_run_is_never_overwritten_or_changed(run):
    with pytest.raises(FileExistsError, match="not empty"):
        ptrjax.train(TSP(6), out=run.path, **SETTINGS)
    with pytest.raises(ValueError, match="size is 6, not 9; steps is 12, not 99"):
        ptrjax.train(TSP(9), out=run.path, resume=True, steps=99)
    with pytest.raises(ValueError, match="trained on the task 'tsp'"):
        ptrjax.train(Sort(), out=run.path, resume=True)


def edited(changes):
    def edit(folder):
        settings = json.loads((folder / "settings.json").read_text())
        recipe = settings["recipe"] | changes.get("recipe", {})
        (folder / "settings.json").write_text(json.dumps(settings | changes | {"recipe": recipe}))

    return edit


def truncated(pattern):
    def cut(folder):
        for file in filter(Path.is_file, folder.glob(pattern)):
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2 - 3])

    return cut


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "settings.json").unlink(), "not a run folder"),
        (lambda folder: (folder / "settings.json").write_text('{"lr": 1}'), "ptrjax did not write them"),
        (lambda folder: shutil.rmtree(folder / "checkpoints"), "has no checkpoint"),
        (edited({"format_version": 99}), "format 99, from a newer ptrjax"),
        (edited({"recipe": {"width": 32}}), r"is \(16, 16\), but its settings need \(32, 32\)"),
        (edited({"recipe": {"momentum": 1}}), "momentum"),
        (truncated("settings.json"), "Cannot read the settings"),
        (truncated("metrics.jsonl"), "metrics.jsonl is damaged"),
        (truncated("checkpoints/**/d/*"), "damaged or incomplete"),
        (truncated("checkpoints/**/_METADATA"), "damaged or incomplete"),
    ],
)
def test_folders_that_cannot_be_opened_say_why(run, tmp_path, damage, message):
    damage(shutil.copytree(run.path, tmp_path / "copy"))
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        ptrjax.load(tmp_path / "copy")


@dataclasses.dataclass(frozen=True)
class Mine(TSP):
    corners: tuple[tuple[int, int], ...] = ()


@pytest.mark.slow
def test_ones_own_task_and_network_must_be_passed_again(tmp_path):
    net, _ = tiny_model(TSP(5), decoder="gru")
    ptrjax.train(Mine(5), out=tmp_path, net=net, corners=[[1, 2]], steps=1, batch_size=2, progress_bar=False)
    with pytest.raises(ValueError, match="net="):
        ptrjax.load(tmp_path, task=Mine)
    with pytest.raises(ValueError, match="--task"):
        ptrjax.load(tmp_path, net=net)
    assert ptrjax.load(tmp_path, task=Mine, net=net).task == Mine(5, corners=((1, 2),))


SIGNS = ["[1]", "a*b", "a?b", "{a,b}", "a:b", "a\\b", "a#b", "%41", "~", "é東", "a|b", " a ", "a\nb"]


@pytest.mark.parametrize("name", [*SIGNS, "x.__lock", "1.orbax-checkpoint-tmp-1", "gs:"])
def test_a_saved_checkpoint_opens_whatever_its_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (folder := Path(name, "run")).mkdir(parents=True)
    for step in (1, 2):
        state = TrainState({"w": np.arange(3.0) * step}, {"m": np.ones(2)}, np.zeros(2, np.uint32), np.int32(step), {})
        checkpoints.save(folder, state)
    assert [x.name for x in (folder / "checkpoints").iterdir()] == ["2"]
    assert list(tmp_path.iterdir()) == [tmp_path / name]
    chex.assert_trees_all_equal(checkpoints.restore(folder), state)
    chex.assert_trees_all_equal(checkpoints.restore(folder.rename("moved")), state)


def test_a_task_that_is_passed_again_has_the_settings_that_it_states(run):
    assert ptrjax.load(run.path, task=TSP()).task == ptrjax.load(run.path, task=TSP).task == TSP(6)
    assert ptrjax.load(run.path, task=TSP(size=50)).task.test_set().points.shape == (1000, 50, 2)
    with pytest.raises(ValueError, match="size is 6, not 50"):
        ptrjax.train(TSP(size=50), out=run.path, resume=True)  # 50 is also the default


def test_resuming_refuses_a_network_or_a_start_that_the_run_did_not_have(run):
    with pytest.raises(ValueError, match="init is None"):
        ptrjax.train(TSP(), out=run.path, resume=True, init=run)
    with pytest.raises(ValueError, match="without net"):
        ptrjax.train(TSP(), out=run.path, resume=True, net=run.net)


def test_implementation_reaches_the_loaded_network(run):
    assert ptrjax.load(run.path, implementation="xla").net.pointer.implementation == "xla"
    assert ptrjax.pretrained("tsp", implementation="xla").net.encoder.implementation == "xla"
    with pytest.raises(ValueError, match="implementation does not apply"):
        ptrjax.load(run.path, net=run.net, implementation="xla")
