"""`auto` takes a kernel only after a trial in a child process. The kernels here fail in each way, on a CPU."""

import json
import os
import socket
import subprocess
import sys
import types

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax import cli
from ptrjax.api import selftest
from ptrjax.kernels import dispatch
from ptrjax.kernels.trials import child, verdicts
from ptrjax.kernels.trials.base import Verdict
from tests.kernels import faulty

WON, LOST = Verdict("right", "", 0.0, 2.0), Verdict("wrong", "it is wrong", 1.0)


def as_a_new_process():
    verdicts._settled.clear()
    verdicts._announce.cache_clear()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("PTRJAX_TRIALS", raising=False)
    as_a_new_process()
    yield tmp_path / "ptrjax/trials"
    as_a_new_process()


@pytest.fixture
def trials(monkeypatch):
    """The cases that were tried. Each wins, without a child."""
    cases = []
    monkeypatch.setattr(child, "run_trial", lambda case, *_: cases.append(case) or WON)
    return cases


def taken(fault, call=faulty.CALL):
    return dispatch.choose(faulty.backends(), "auto", call, (None, fault)).name


def test_a_kernel_that_wins_is_taken_while_tracing_and_one_child_serves(cache, caplog):
    x = np.arange(64, dtype=np.float32)
    np.testing.assert_array_equal(jax.jit(lambda x: faulty.twice(x, "is fine"))(x), 2 * x)
    process = child._child.process
    assert (taken("is fine"), taken("is fine too")) == ("pallas", "pallas")
    assert child._child.process is process
    assert len(caplog.messages) == 1
    assert "Trying the fused kernels" in caplog.text
    assert [json.loads(file.read_text())["verdict"]["speed_up"] > 1 for file in cache.iterdir()] == [True, True]


def test_an_idle_child_gives_its_memory_back(monkeypatch):
    monkeypatch.setattr(child, "_IDLE_SECONDS", 0.5)
    assert taken("is fine") == "pallas"
    assert child._child.process.wait(20) < 0


@pytest.mark.parametrize(
    ("fault", "reason", "is_kept"),
    [
        ("is slow", "times as long as XLA", True),
        ("is wrong", "it is wrong by", True),
        ("has a wrong gradient", "it is wrong by 0.5,", True),
        ("gives NaN", "it is wrong by inf", True),
        ("varies", "two different results", True),
        ("varies later", "two different results", True),
        ("does not compile", "raised NotImplementedError: no such layout.", True),
        ("crashes", "it crashed with SIGSEGV", True),
        ("has no memory", "could not get memory", False),
        ("is killed", "stopped by SIGKILL", False),
        ("XLA crashes", "XLA's version crashed", False),
    ],
)
@pytest.mark.slow
def test_a_kernel_that_fails_loses_with_the_reason(cache, caplog, fault, reason, is_kept):
    assert taken(fault) == "xla"
    assert reason in caplog.messages[-1]
    assert len(list(cache.glob("*"))) == is_kept
    assert child._child is None or fault == "is slow"


def test_a_kernel_that_hangs_is_stopped_and_loses(cache, caplog, monkeypatch):
    assert taken("is fine") == "pallas"  # so that the short limit below is not spent on starting
    process = child._child.process
    monkeypatch.setattr(child, "PHASE_SECONDS", 4)
    assert taken("hangs") == "xla"
    assert "(hangs): it did not finish in 4 s" in caplog.messages[-1]
    assert process.poll() is not None
    assert len(list(cache.iterdir())) == 2


@pytest.mark.parametrize("python", ["/no/such/python", "false"])
def test_a_trial_that_cannot_start_takes_xla_and_is_not_kept(cache, caplog, monkeypatch, python):
    child.stop()
    monkeypatch.setattr(sys, "executable", python)
    assert (taken("is fine"), taken("is fine too")) == ("xla", "xla")
    assert caplog.text.count("could not start") == 1
    assert not cache.exists()


def gpu(**changes):
    fields = {"platform": "gpu", "device_kind": "NVIDIA H100", "local_hardware_id": 0}
    return types.SimpleNamespace(**fields | changes, memory_stats=lambda: {"bytes_limit": 40e9})


def test_a_child_that_does_not_get_the_gpu_decides_nothing(cache, caplog, monkeypatch):
    child.stop()
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu()])
    assert taken("is fine") == "xla"
    assert "could not start: it found cpu in place of NVIDIA H100" in caplog.text
    assert not cache.exists()


def test_the_child_may_take_a_gigabyte_and_preallocates_none(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.5")  # so the GPU has 80 GB
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    environment = child.child_environment(gpu())
    assert float(environment["XLA_CLIENT_MEM_FRACTION"]) == pytest.approx(1 / 80)
    assert environment["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in environment  # JAX refuses the two together


@pytest.mark.parametrize(
    "change",
    [(jax, "__version__", "9"), (ptrjax, "__version__", "9"), (jax, "local_devices", lambda: [gpu()])],
    ids=["jax", "ptrjax", "device"],
)
def test_a_verdict_is_kept_for_its_device_and_versions(trials, monkeypatch, caplog, change):
    taken("is fine")
    as_a_new_process()
    caplog.clear()
    assert (taken("is fine"), len(trials), caplog.text) == ("pallas", 1, "")
    monkeypatch.setattr(*change)
    assert (taken("is fine"), len(trials)) == ("pallas", 2)


@pytest.mark.parametrize("content", ['{"verd', "[]", '{"verdict": {"won": true}}'])
def test_a_damaged_verdict_is_made_again(trials, cache, content):
    taken("is fine")
    next(cache.iterdir()).write_text(content)
    as_a_new_process()
    assert (taken("is fine"), len(trials)) == ("pallas", 2)


def test_with_nowhere_to_write_a_process_tries_once(trials, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert (taken("is fine"), taken("is fine"), len(trials)) == ("pallas", "pallas", 1)


def test_one_setting_turns_trials_off(trials, monkeypatch):
    taken("is fine")
    as_a_new_process()
    monkeypatch.setenv("PTRJAX_TRIALS", "0")
    assert (taken("is fine"), taken("is new"), len(trials)) == ("xla", "xla", 1)
    monkeypatch.setenv("PTRJAX_TRIALS", "off")
    with pytest.raises(ValueError, match="PTRJAX_TRIALS must be 0 or 1"):
        taken("is newer")


def test_small_calls_and_named_back_ends_have_no_trial(trials):
    assert taken("is fine", faulty.CALL._replace(sizes={"batch": 1, "steps": 1})) == "xla"
    assert dispatch.choose(faulty.backends(), "pallas", faulty.CALL).name == "pallas"
    assert trials == []


HOST = """
import sys, jax
from jax.experimental.multihost_utils import sync_global_devices
from ptrjax.kernels import dispatch
from ptrjax.kernels.trials import base, child, verdicts
from tests.kernels import faulty
index = int(sys.argv[2])
jax.distributed.initialize(sys.argv[1], 2, index)
def trial(case, _): return base.Verdict("wrong", "no") if case.fault == f"loses on {index}" else base.Verdict("right")
child.run_trial = trial
def taken(name): return dispatch.choose(faulty.backends(), "auto", faulty.CALL, (None, name)).name
together = [taken(name) for name in ("wins on both", "loses on 0", "loses on 1")]
verdicts._HOST_SECONDS = 0.5
taken(f"first met by {index}")
sync_global_devices("both have one")
print("taken:", *together, taken("first met by 0"), taken("first met by 1"))
"""


def test_hosts_whose_trials_differ_agree(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    shared = child.child_environment(jax.devices("cpu")[0]) | {"JAX_COORDINATOR_BIND_ADDRESS": address}
    hosts = [
        subprocess.Popen(
            [sys.executable, "-c", HOST, address, x],
            env=shared | {"PTRJAX_TRIALS": "1", "XDG_CACHE_HOME": os.fspath(tmp_path / x)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for x in "01"
    ]
    try:
        first, second = (host.communicate(timeout=120)[0].partition("taken:")[2].split()[:5] for host in hosts)
    finally:
        for host in hosts:
            host.kill()
    assert first == second == ["pallas", "xla", "xla", "xla", "xla"]


def check(monkeypatch, *cases, options=()):
    monkeypatch.setattr(selftest, "cases", lambda: types.SimpleNamespace(items=lambda: [("twice", x) for x in cases]))
    monkeypatch.setattr(cli.check, "start_jax", lambda: None)
    return CliRunner().invoke(cli.app, ["check", *options])


def test_check_survives_a_crash_and_its_verdicts_are_autos(monkeypatch):
    verdicts._settled[verdicts._key("pallas", "twice (is fine)")] = LOST
    result = check(monkeypatch, faulty.TwiceCase("crashes"), faulty.TwiceCase("is fine"), options=["--json"])
    report = json.loads(result.stdout)
    assert [(x["implementation"], x["error"], x["passed"]) for x in report["operations"]] == [
        ("xla", 0, True),
        ("pallas", 0, True),
    ]
    assert report["operations"][1]["speed_up"] > 1
    assert [(x["outcome"], x["error"], x["passed"]) for x in report["passed_over"]] == [("crashed", None, False)]
    assert result.exit_code == 1
    as_a_new_process()
    monkeypatch.delattr(child, "run_trial")
    assert (taken("crashes"), taken("is fine")) == ("xla", "pallas")


@pytest.mark.parametrize(("fault", "word", "status"), [("is slow", "ok", 0), ("is wrong", "FAILED", 1)])
def test_check_measures_a_kernel_that_is_taken_without_a_trial(monkeypatch, cache, fault, word, status):
    result = check(monkeypatch, faulty.TwiceCase(fault, on_trial=False))
    operation, implementation, error, _, _, remark = result.stdout.splitlines()[-1].split()[:6]
    assert (operation, implementation, remark, result.exit_code) == ("twice", "numba", f"{word}:", status)
    assert (float(error) > 1e-3) == (fault == "is wrong")
    assert not cache.exists()


def test_check_measures_a_kernel_that_auto_leaves_out_on_this_platform(monkeypatch):
    kernel, definition = faulty.backends(on_trial=False)
    monkeypatch.setattr(faulty, "backends", lambda _: (kernel._replace(by_default=lambda: False), definition))
    monkeypatch.setattr(selftest, "cases", lambda: {"twice": faulty.TwiceCase("is fine", on_trial=False)})
    found = [(x.implementation, x.taken, x.passed, x.error) for x in ptrjax.check()]
    assert found == [("numba", False, True, 0), ("xla", True, True, 0)]
