import dataclasses
import json
import shutil

import chex
import jax
import pytest

import ptrjax
from ptrjax.tasks import TSP, Sort
from ptrjax.training import Recipe, trainer
from ptrjax.training.run_folder import RunFolder
from tests.support import TINY, tiny_model

SETTINGS = {"steps": 12, "batch_size": 4, "progress_bar": False, **TINY}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return ptrjax.train(TSP(6), out=tmp_path_factory.mktemp("runs") / "tsp", **SETTINGS)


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


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU's sums are not reproducible")
def test_an_interrupted_run_resumes_to_the_same_parameters(run, tmp_path, monkeypatch):
    save = RunFolder.save

    def interrupted(folder, state, history):
        save(folder, state, history)
        if state.step >= 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(RunFolder, "save", interrupted)
        with pytest.raises(KeyboardInterrupt):
            ptrjax.train(TSP(6), out=tmp_path, **SETTINGS)
    assert ptrjax.load(tmp_path).history[-1]["step"] < 12
    chex.assert_trees_all_equal(ptrjax.train(TSP(), out=tmp_path, resume=True, progress_bar=False).params, run.params)


def test_init_starts_from_another_runs_parameters(run):
    further = ptrjax.train(TSP(8), init=run.path, steps=1, batch_size=2, learning_rate=1e-9, progress_bar=False)
    chex.assert_trees_all_close(further.params, run.params, atol=1e-7)
    with pytest.raises(ValueError, match="other layers or sizes"):
        ptrjax.train(TSP(8), init=run, width=32)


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


def test_folders_that_cannot_be_opened_say_why(run, tmp_path):
    with pytest.raises(FileNotFoundError, match="not a run folder"):
        ptrjax.load(tmp_path)
    copy = shutil.copytree(run.path, tmp_path / "copy")
    settings = json.loads((copy / "settings.json").read_text())
    (copy / "settings.json").write_text(json.dumps(settings | {"format_version": 99}))
    with pytest.raises(ValueError, match="newer ptrjax"):
        ptrjax.load(copy)


@dataclasses.dataclass(frozen=True)
class Mine(TSP):
    corners: tuple[tuple[int, int], ...] = ()


def test_ones_own_task_and_network_must_be_passed_again(tmp_path):
    net, _ = tiny_model(TSP(5), decoder="gru")
    ptrjax.train(Mine(5), out=tmp_path, net=net, corners=[[1, 2]], steps=1, batch_size=2, progress_bar=False)
    with pytest.raises(ValueError, match="net="):
        ptrjax.load(tmp_path, task=Mine)
    with pytest.raises(ValueError, match="--task"):
        ptrjax.load(tmp_path, net=net)
    assert ptrjax.load(tmp_path, task=Mine, net=net).task == Mine(5, corners=((1, 2),))
