"""Training and predicting where little or nothing can be written, as whole processes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ptrjax
from ptrjax.devices.machine import cache_folder
from tests.support import RUNS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")
RESUME = ["train", "tsp", "--resume", "--out=run", f"--data={RUNS / 'tours.jsonl'}"]


def command(folder, arguments, limit="unlimited", **variables):
    shell = ["sh", "-c", f'ulimit -f {limit}; exec "$@"', "sh", sys.executable, "-B", "-m", "ptrjax", *arguments]
    usual = {name: x for name, x in os.environ.items() if not name.endswith(("CACHE_DIR", "_HOME", "CONFIGDIR"))}
    return subprocess.run(shell, cwd=folder, env=usual | variables, capture_output=True, text=True, check=False)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_a_limit_on_file_size_gives_one_line_and_leaves_nothing_half_written(tmp_path):
    run = shutil.copytree(RUNS / "1-stopped", tmp_path / "run")
    before = contents(run / "checkpoints")
    kernels = os.environ.get("NUMBA_CACHE_DIR") or str(cache_folder() or tmp_path)
    places = {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": kernels}
    result = command(tmp_path, RESUME, 4, PYTHONPATH=str(Path(ptrjax.__file__).parents[1]), **places)
    said = [line for line in result.stderr.splitlines() if line.strip() and "%|" not in line]
    assert said == ["Error: Cannot save step 4 in run: File too large. The checkpoint before it is kept."]
    assert result.returncode == 1
    assert contents(run / "checkpoints") == before
    assert not list(run.glob("*.tmp"))
    assert not [file for file in tmp_path.glob("ptrjax/*-cache") if file.stat().st_size in (2048, 4096)]
    assert ptrjax.load(run).history[-1]["step"] == 3


@pytest.mark.slow
def test_training_and_predicting_need_neither_the_package_s_folder_nor_a_home(tmp_path):
    package = shutil.copytree(Path(ptrjax.__file__).parent, tmp_path / "ptrjax", ignore=lambda *_: ["__pycache__"])
    # A file where a folder is wanted stops even the superuser, whom permissions do not.
    for blocked in [tmp_path / "home", *(x.with_name("__pycache__") for x in package.rglob("__init__.py"))]:
        blocked.touch()
    before, home = contents(package), str(tmp_path / "home")
    (tmp_path / "a.jsonl").write_text('{"items": [[0, 0], [3, 0], [3, 4]]}\n')
    settings = ["--set=num_layers=0", "--set=width=8", "--set=optimizer=sgd", "--set=implementation=xla"]
    trained = command(tmp_path, ["train", "tsp", "--data=a.jsonl", "--steps=1", *settings], HOME=home)
    assert trained.returncode == 0, trained.stderr
    assert (tmp_path / "runs/tsp/training.png").read_bytes().startswith(b"\x89PNG")
    predicted = command(tmp_path, ["predict", "runs/tsp", "a.jsonl", "--json"], HOME=home)
    assert (predicted.stderr, json.loads(predicted.stdout)["cost"]) == ("", 12)
    assert contents(package) == before
