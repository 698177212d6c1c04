"""The manual's Python examples run."""

import doctest
import re
from pathlib import Path

import pytest

import ptrjax
from ptrjax.kernels.pointer import api
from tests.support import TINY

ROOT = Path(__file__).parents[1]


def run_examples(page):
    names = {"__name__": __name__}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), names)
    return names


@pytest.mark.parametrize(
    ("page", "name", "shape"),
    [("docs/architecture.md", "log_probs", (4, 3, 10, 10)), ("docs/kernels.md", "entropy", (8, 100))],
)
def test_examples(page, name, shape):
    assert run_examples(page)[name].shape == shape


def test_solving():
    assert [len(solution.tour) for solution in run_examples("docs/solving.md")["batch"]] == [20, 9]


def test_the_knapsack_learns():
    task = run_examples("docs/own-task.md")["Knapsack"]()
    history = ptrjax.train(task, steps=200, warmup_steps=10, progress_bar=False, **TINY).history
    assert history[-1]["feasible"] == 1
    assert history[-1]["cost"] < history[0]["cost"] - 1


def test_docstring_example():
    assert tuple(doctest.testmod(api)) == (0, 1)
