"""Long runs lose nothing: signals, full disks and divergence, in real processes."""

import multiprocessing
import os
import random
import resource
import signal
import time

import chex
import jax
import pytest

import ptrjax
from ptrjax.runs import checkpoints
from ptrjax.runs.folder import RunFolder
from ptrjax.tasks import Sort
from ptrjax.training import trainer
from tests.support import TINY

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU's sums are not reproducible")
SETTINGS = TINY | {"num_layers": 0, "steps": 400, "batch_size": 2, "progress_bar": False}


def train(out, pipe, fault):
    """Tells the parent as each save begins. With a fault, every step is saved."""
    save = RunFolder.save

    def announced(folder, state, history):
        pipe.send(int(state.step))
        if fault == "disk" and state.step >= 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        save(folder, state, history)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    RunFolder.save = announced
    trainer._DISPATCH_SECONDS = 0 if fault else 0.5
    try:
        ptrjax.train(Sort(4), out=out, resume=True, checkpoint_seconds=0, **SETTINGS)
    except (OSError, KeyboardInterrupt) as error:
        pipe.send(repr(error))


@pytest.fixture(scope="module")
def start():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ptrjax.api.training", "ptrjax.plots", "orbax.checkpoint", "chex", "pytest"])

    def start(out, fault=None):
        here, there = context.Pipe(duplex=False)
        process = context.Process(target=train, args=(out, there, fault), daemon=True)
        process.start()
        there.close()
        return process, here

    return start


def messages(process, pipe):
    found = []
    with pytest.raises(EOFError):
        while pipe.poll(120):
            found.append(pipe.recv())
    process.join()
    return found


def final_state(start, out):
    assert messages(*start(out))[-1] == SETTINGS["steps"]
    return checkpoints.restore(out)


@pytest.fixture(scope="module")
def unbroken(start, tmp_path_factory):
    return final_state(start, tmp_path_factory.mktemp("unbroken"))


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, 3])
def test_a_run_that_is_killed_again_and_again_ends_bit_identical(start, unbroken, tmp_path, rounds):
    chance, unfinished_saves = random.Random(0), 0
    for number in [signal.SIGKILL] * 5 * rounds + [signal.SIGINT, signal.SIGTERM] * rounds:
        process, pipe = start(tmp_path, "signal")
        while pipe.recv() == 0 and number != signal.SIGKILL:
            pass  # on a busy machine, every signal could otherwise come before the first save has ended
        deadline = time.monotonic() + chance.uniform(0, 0.15)
        # Every other kill waits for Orbax's half-written folder.
        in_a_save = number == signal.SIGKILL and chance.random() < 0.5
        while not any(tmp_path.glob("checkpoints/*tmp*")) if in_a_save else time.monotonic() < deadline:
            assert process.is_alive()
            time.sleep(0.001)
        os.kill(process.pid, number)
        said = messages(process, pipe)
        unfinished_saves += any(tmp_path.glob("checkpoints/*tmp*"))
        assert said[-1] == "KeyboardInterrupt()" if number == signal.SIGINT else process.exitcode == -number
    assert unfinished_saves >= rounds
    assert 0 < checkpoints.latest_step(tmp_path) < SETTINGS["steps"]
    chex.assert_trees_all_equal(final_state(start, tmp_path), unbroken)


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_keeps_the_last_checkpoint(start, unbroken, tmp_path):
    error = messages(*start(tmp_path, "disk"))[-1]
    assert "Cannot save step 3" in error
    assert "File too large" in error
    assert ptrjax.load(tmp_path).history[-1]["step"] == 2
    chex.assert_trees_all_equal(final_state(start, tmp_path), unbroken)


@pytest.mark.slow
def test_a_diverging_run_stops_with_the_cause_and_keeps_finite_parameters(tmp_path):
    with pytest.raises(FloatingPointError, match="learning_rate"):
        ptrjax.train(Sort(4), out=tmp_path, learning_rate=1e30, checkpoint_seconds=0, **SETTINGS)
    chex.assert_tree_all_finite(ptrjax.load(tmp_path).params)


def test_two_trainings_cannot_share_a_folder(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(OSError, match="Another process"):
        ptrjax.train(Sort(4), out=tmp_path, **SETTINGS)
