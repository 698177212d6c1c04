"""What importing and solving load."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import ptrjax.nets, ptrjax.kernels", "matplotlib tree_sitter xopen orbax typer sacrebleu numba"),
        ("import ptrjax; ptrjax.solve([[0, 0], [0, 1], [1, 1]], polish=False)", "optax orbax ptrjax.training.trainer"),
    ],
    ids=["nets", "solve"],
)
def test_nothing_is_imported_that_is_not_needed(code, unwanted):
    script = f"{code}; import sys; print([x for x in {unwanted.split()} if x in sys.modules])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
