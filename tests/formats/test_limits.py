"""What is too large is refused without the memory that it would take."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from ptrjax.formats import read_problem
from ptrjax.formats.headings import unit_of

# The cap is what the process has after its imports, and 400 MB.
CAPPED = """
import resource, sys
import openpyxl
from ptrjax.corpus import read_java, read_pairs
from ptrjax.corpus.predictions import score_predictions
from ptrjax.formats import read_examples, read_problem
READERS = {
    "java": read_java,
    "examples": read_examples,
    "corpus": lambda file: list(read_pairs(file)),
    "predictions": lambda file: score_predictions(file, "stops.csv"),
    "fleet": lambda file: read_problem("stops.csv", fleet=file),
    "roads": lambda file: read_problem("stops.csv", matrix=file),
}
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for file in sys.argv[1:]:
    try:
        READERS.get(file.partition(".")[0], read_problem)(file)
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
    "bomb.csv.gz": (lambda: bomb(b" "), "limit of 256 MB"),
    "sparse.tsp": (2**33, "limit of 256 MB"),
    "examples.jsonl": (2**33, "limit of 2,048 MB"),
    "java.java": (2**25, "limit of 16 MB"),
    "solomon.txt": (lambda: b"NUMBER CAPACITY\n3 20\n" + b"1 2 3 4 5 600 7\n" * 2_000_000, "limit is 2,000 stops"),
    "shop.txt": (lambda: b"2000000 3\n" + b"0 3 1 2 2 2\n" * 2_000_000, "1 to 500 jobs"),
    "bomb.xlsx": (lambda: zipped("xl/sharedStrings.xml", b" " * 2**26), "100 times its size"),
    "fleet.csv": (lambda: b"count,capacity\n" + b"1,20\n" * 5_000_000, "at most 1,000 rows"),
    "roads.csv": (lambda: b"from,to,km\n" + b"Depot,A,20\n" * 3_000_000, "at most 1,048,576 rows"),
    "roads.json": (lambda: b'{"distances": [' + (b"[" + b"1.5," * 4200 + b"0],") * 4201, "at most 4,096 nodes"),
    "corpus.jsonl.gz": (lambda: bomb(b"a "), "longer than the limit of 32 MB"),
    "predictions.txt.gz": (lambda: bomb(b"a b\n"), "limit of 256 MB"),
}


def bomb(text):
    return gzip.compress(text * (2**24 // len(text))) * 100


def zipped(name, content):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_huge_files_are_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "stops.csv").write_text("name,x,y,demand\nDepot,0,0,0\nA,3,0,4")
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


def test_a_unit_is_short_so_that_a_heading_of_brackets_is_read_in_linear_time():
    assert unit_of("load (in kg )") == "kg"
    assert unit_of("load (" + "a" * 100 + ")") is None
