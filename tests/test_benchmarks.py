"""Each benchmark runs at a tiny size, so that none rots."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_tsplib import SQUARE


def run(name, *arguments):
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [("kernels --tiny", 8), ("routing --tasks cvrp --size 4 --batch 2 --count 2", 2)],
)
def test_runs(arguments, rows):
    assert run(*arguments.split()).count("| xla |") == rows


def test_solving(tmp_path):
    (tmp_path / "square.tsp").write_text(SQUARE)
    (tmp_path / "best.csv").write_text("name,optimal\nsquare,8\n")
    assert "| 0.00 | 0.00 | 0.00 | 0.00 |" in run("solving", tmp_path / "best.csv")


def test_summaries():
    assert run("summaries", "models", "--batch=2", "--source-words=9", "--summary-words=8").count(", xla |") == 2
