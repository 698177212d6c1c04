"""What makes the GPU measurements fit a lent machine. `.ci/run` rehearses the stages themselves."""

import io
import json
import os
import signal
import sys
import tarfile

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from benchmarks import __main__ as suite
from benchmarks import archive, pointers, stages
from benchmarks.suite import Case
from benchmarks.timing import peer

# Saves when it is stopped, as training does, and finishes the second time.
SLOW = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(open("saved", "w").write("so far")))
time.sleep(0 if os.path.exists("saved") else 100)
"""
SCRIPTS = {"first": "print('ran')", "slow": SLOW, "broken": "1 / 0", "last": "print('ran')"}


def invoke(function, *arguments):
    app, usual = typer.Typer(), signal.getsignal(signal.SIGTERM)
    app.command()(function)
    try:
        return CliRunner().invoke(app, list(map(str, arguments)))
    finally:
        signal.signal(signal.SIGTERM, usual)


def unpacked(folder):
    content = io.BytesIO(b"".join(part.read_bytes() for part in sorted(folder.iterdir())))
    with tarfile.open(fileobj=content) as files:
        return {x.name: files.extractfile(x).read() for x in files}


def test_stages_outlive_a_failure_and_their_limit_and_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "stages", lambda *_: {k: stages.Stage(["-c", x]) for k, x in SCRIPTS.items()})
    result = invoke(stages.main, tmp_path, "--seconds=3")
    outcomes = [line.split()[2] for line in result.stdout.splitlines() if " after " in line]
    assert (outcomes, result.exit_code) == (["done", "unfinished", "FAILED", "done"], 1)
    files = unpacked(tmp_path / "archive")
    assert (files["saved"], b"ZeroDivisionError" in files["logs/broken.txt"]) == (b"so far", True)
    assert invoke(stages.main, tmp_path, "first", "slow").exit_code == 0
    assert (tmp_path / "logs/first.txt").read_text() == "ran\n"


@pytest.mark.parametrize("arguments", [["nothing"], ["tsp", "--only=a"], ["--only=a"]])
def test_a_stage_or_filter_that_does_not_apply_is_refused(tmp_path, arguments):
    assert invoke(stages.main, tmp_path, *arguments).exit_code == 2
    assert list(tmp_path.iterdir()) == []


def test_the_archive_has_small_parts_and_no_stale_ones(tmp_path):
    (tmp_path / "weights.npz").write_bytes(weights := np.random.default_rng(0).bytes(17 * 10**6))
    archive.pack(tmp_path, parts := tmp_path / "archive")
    assert [x.stat().st_size < 16 * 10**6 for x in parts.iterdir()] == [True, True]
    assert unpacked(parts) == {"weights.npz": weights}
    (tmp_path / "weights.npz").write_bytes(b"small")
    archive.pack(tmp_path, parts)
    assert (os.listdir(parts), unpacked(parts)) == (["results.tar.gz.00"], {"weights.npz": b"small"})


def test_the_suite_keeps_its_rows_without_a_peer_and_resumes_after_a_death(tmp_path, monkeypatch):
    ran = []

    def measure(name):
        ran.append(name)
        if ran == ["a", "b"]:
            raise SystemExit(9)
        yield {"by": "xla", "ms": 1.0}
        yield from peer(sys.executable if name == "a" else "", "absent")

    monkeypatch.setattr(pointers, "cases", lambda _: [Case(f"made: {x}!", lambda x=x: measure(x)) for x in "abcd"])
    options = ["--form=tiny", "--only=made:", *(f"--holding={x}!" for x in "abc"), f"--out={tmp_path}", "--resume"]
    assert [invoke(suite.main, *options).exit_code for _ in range(2)] == [9, 0]
    results = json.loads((tmp_path / "results.json").read_text())
    assert ran == ["a", "b", "c", "b"]
    assert [row["case"] for row in results["rows"]] == ["made: a!", "made: c!", "made: b!"]
    assert list(results["not_run"]) == ["made: a!"]
    assert "No module named benchmarks.peers.absent" in results["not_run"]["made: a!"]
