"""Each benchmark runs at a tiny size, so that none rots."""

import json
import subprocess
import sys

import pytest

from benchmarks.report import judged
from benchmarks.suite import Case
from tests.formats.test_tsplib import SQUARE
from tests.support import ROOT


def run(module, *arguments):
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run([sys.executable, "-m", module, *arguments], check=True, **options).stdout


@pytest.mark.parametrize("group", ["kernel", "training", "decoding", "reading", "searching", "solving", "waiting"])
@pytest.mark.slow
def test_the_suite(group, tmp_path):
    run("benchmarks", "--form=tiny", f"--only={group}:", f"--out={tmp_path}")
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["not_run"] == {}
    assert all(row["ms"] > 0 and row["case"] in (tmp_path / "table.md").read_text() for row in results["rows"])
    assert (tmp_path / "times.png").exists()


def test_a_case_is_judged_by_its_best_path_against_its_hardest_target():
    rows = [{"by": by, "ms": ms} for by, ms in {"pallas": 2, "xla": 4, "auto": 4.2, "peer": 10, "slow": 50}.items()]
    found = judged(Case("a", list, target_ms=4, speed_up=10), rows)
    assert [row.get("of target") for row in found] == [2, None, 2, None, None]
    assert found[0]["speed-up"] == 5


@pytest.mark.slow
def test_solving(tmp_path):
    (tmp_path / "square.tsp").write_text(SQUARE)
    (tmp_path / "best.csv").write_text("name,optimal\nsquare,8\n")
    assert "| 0 | 0 | 0 |" in run("benchmarks.solving", tmp_path / "best.csv")


@pytest.mark.slow
def test_the_study(tmp_path):
    (tmp_path / "runs").mkdir()
    earlier = {"row": "sequencer, flat reward", "budget": "steps 9", "layer": "attention", "score": 6.5}
    (tmp_path / "runs/earlier.json").write_text(json.dumps(earlier | {"curve": [[9, 6.5]], "confidence": [[1, 1]]}))
    run("benchmarks.study", tmp_path, "--only=sort", "--layers=dot", "--steps=2", "--width=16", "--batch-size=2")
    *_, trained, kept = (tmp_path / "table.md").read_text().splitlines()
    assert trained.startswith("| REINFORCE sort, reward out of 8 | steps 2, width 16, batch_size 2 | ")
    assert kept == "| sequencer, flat reward | steps 9 |  | 6.5 |"
    assert (tmp_path / "confidence.png").exists()
