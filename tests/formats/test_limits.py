"""What is too large is refused without the memory that it would take."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

from ptrjax.formats import read_problem

# The cap is what the process has after its imports, and 400 MB.
CAPPED = """
import resource, sys
from ptrjax.corpus import read_java
from ptrjax.formats import read_examples, read_problem
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for file in sys.argv[1:]:
    try:
        {"java": read_java, "jsonl": read_examples}.get(file.rpartition(".")[2], read_problem)(file)
    except ValueError as error:
        print(error)
"""
HEAD = "EDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
MATRIX = "EDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n1\n"
FILES = {
    "claims.tsp": (lambda: f"DIMENSION: 2000000000\n{HEAD}".encode(), "from 1 to 100,000 nodes"),
    "empty matrix.tsp": (lambda: f"DIMENSION: 4096\n{MATRIX}".encode(), "needs 16,777,216 costs"),
    "large matrix.tsp": (lambda: f"DIMENSION: 4097\n{MATRIX}".encode(), "at most 4,096 nodes"),
    "long.tsp": (lambda: HEAD.encode() + b"1 2 3\n" * 5_000_000, "limit of 100,000 nodes"),
    "long.csv": (lambda: b"1,2\n" * 5_000_000, "at most 100,000 rows"),
    "wide.csv": (lambda: (b"12," * 5000 + b"\n") * 2500, "a matrix of 4,096 nodes"),
    "bomb.csv.gz": (lambda: gzip.compress(b" " * 2**24) * 100, "limit of 256 MB"),
    "sparse.tsp": (2**33, "limit of 256 MB"),
    "sparse.jsonl": (2**33, "limit of 2,048 MB"),
    "sparse.java": (2**25, "limit of 16 MB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_huge_files_are_refused_under_a_memory_cap(tmp_path):
    for name, (content, _) in FILES.items():
        with open(tmp_path / name, "wb") as file:
            file.write(content()) if callable(content) else file.truncate(content)
    result = subprocess.run([sys.executable, "-c", CAPPED, *FILES], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for line, (_, message) in zip(result.stdout.splitlines(), FILES.values(), strict=True):
        assert message in line


def test_the_rounding_of_many_close_points_is_still_doubted(tmp_path):
    points = np.random.default_rng(0).random((5000, 2))
    for name, scale in ("close.tsp", 50), ("apart.tsp", 2000):
        (tmp_path / name).write_text(HEAD + "".join(f"{i} {x} {y}\n" for i, (x, y) in enumerate(points * scale)))
    assert len(read_problem(tmp_path / "apart.tsp")) == 5000
    with pytest.raises(ValueError, match="--metric EXACT_2D"):
        read_problem(tmp_path / "close.tsp")
