"""Each benchmark runs at a tiny size, so that none rots."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [("kernels --tiny", 8), ("routing --tasks cvrp --size 4 --batch 2 --count 2", 2)],
)
def test_runs(arguments, rows):
    command = [sys.executable, "-m", *f"benchmarks.{arguments}".split()]
    output = subprocess.run(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert output.count("| xla |") == rows
