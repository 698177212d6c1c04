"""Several devices and several processes, as real commands."""

import json
import os
import socket
import subprocess
import sys

import chex
import numpy as np
import pytest

import ptrjax
from tests.support import TINY

STEPS = 8
SETTINGS = TINY | {"batch_size": 8, "warmup_steps": 0, "optimizer": "sgd", "baseline": "average", "learning_rate": 0.01}
TRAIN = ["train", "tsp", "--size=5", f"--steps={STEPS}", *(f"--set={key}={x}" for key, x in SETTINGS.items())]
# Stops the command after its first checkpoint.
INTERRUPTED = """
import signal
from ptrjax.cli import main
from ptrjax.training import trainer
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
trainer._check_finite = lambda *_: signal.raise_signal(signal.SIGINT)
main()
"""
SOLVE = """
import numpy as np, ptrjax
print([x.cost for x in ptrjax.solve(np.random.default_rng(0).random((3, 20, 2)), polish=False)])
"""


def start(devices, *arguments, **variables):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices), **variables}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def finish(process, status=0):
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, errors
    return output


def mean_loss(run):
    steps = [0, *(record["step"] for record in run.history)]
    return np.diff(steps) @ [record["loss"] for record in run.history] / STEPS


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    finish(start(1, "-m", "ptrjax", *TRAIN, "--out", out))
    return ptrjax.load(out)


def assert_same(path, alone):
    run = ptrjax.load(path)
    chex.assert_trees_all_close(run.params, alone.params, atol=2e-5)
    assert mean_loss(run) == pytest.approx(mean_loss(alone), abs=1e-4)


@pytest.mark.slow
def test_a_run_on_four_devices_resumes_on_one(alone, tmp_path):
    command = [*TRAIN, "--out", tmp_path]
    finish(start(4, "-c", INTERRUPTED, *command), status=130)
    assert 0 < ptrjax.load(tmp_path).history[-1]["step"] < STEPS
    finish(start(1, "-m", "ptrjax", *command, "--resume"))
    assert_same(tmp_path, alone)


@pytest.mark.slow
def test_two_processes_train_as_one_and_write_one_log(alone, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["-m", "ptrjax", *TRAIN, "--out", tmp_path / "run"]
    processes = [start(2, *command, f"--hosts={address},2,{x}", JAX_COORDINATOR_BIND_ADDRESS=address) for x in (0, 1)]
    try:
        assert ["cost" in finish(process) for process in processes] == [True, False]
    finally:
        processes[1].kill()
    assert_same(tmp_path / "run", alone)
    steps = [json.loads(line)["step"] for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps))


@pytest.mark.slow
def test_solving_on_four_devices_gives_the_same_tours():
    here = ptrjax.solve(np.random.default_rng(0).random((3, 20, 2)), polish=False)
    assert json.loads(finish(start(4, "-c", SOLVE))) == pytest.approx([x.cost for x in here])


@pytest.mark.parametrize(("flags", "count"), [("", 3), ("--xla_force_host_platform_device_count=5", 5)])
def test_a_plain_script_gets_a_device_for_each_core_unless_it_sets_their_number(flags, count):
    script = """
import jax, ptrjax, ptrjax.devices.machine
ptrjax.devices.machine.num_cores = lambda: 3
ptrjax.pretrained("tsp")
print(jax.device_count())
"""
    assert int(finish(start(-1, "-c", script, XLA_FLAGS=flags))) == count
