"""The manual's Python examples run as they are written, each page in a process of its own."""

import os
import re
import subprocess
import sys

import pytest

import ptrjax
from tests.java import write_project
from tests.support import ROOT

# What must hold after each page's examples.
OUTCOMES = {
    "README.md": "sorted(solution.tour) == list(range(1, 31)) and solution.cost < 6 and sorted(answer.output) == "
    "[*range(12)] and run.evaluate()['cost'] < 0.85 * jax.vmap(lambda x: Jobs().cost(x, x['due'].argsort()))("
    "Jobs().test_set()).mean()",
    "docs/architecture.md": "abs(jax.numpy.exp(log_probs).sum(-1) - 1).max() < 1e-5",
    "docs/constraints.md": "max(map(len, routes)) == 4 and sum(map(len, routes)) == 20",
    "docs/day.md": "problem.kind == 'day' and problem.day.windows[1].tolist() == [5, 10]",
    "docs/jobshop.md": "schedule.cost == 9 and figure.axes",
    "docs/kernels.md": "(log_prob < 0).all() and (entropy > 0).all() and (entropy < jax.numpy.log(100)).all()",
    "docs/solving.md": "[len(x.tour) for x in batch] == [20, 9] and max(map(len, routes)) == 4",
    "docs/training.md": "run.evaluate()['sorted_fraction_seen'] > 0.7 and figure.axes "
    "and validated.history[-1]['val_sorted_fraction'] > 0.95 and __import__('os').listdir('logs')",
    "docs/own-data.md": "prediction.output == [1, 2, 0]",
    "docs/summarizing.md": "summary.text.startswith('Returns the') and figure.axes",
    # The shortest tours of 10 cities average 2.87, and random ones 5.2.
    "docs/extending.md": "max(x.history[-1]['cost'] for x in (imitated, clipped, nearby)) < 3.35 "
    "< min(x.history[0]['cost'] for x in (imitated, clipped, nearby)) "
    "and with_lstm.evaluate(count=500)['sorted_fraction_seen'] > 0.7",
}


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(("page", "outcome"), OUTCOMES.items(), ids=OUTCOMES)
def test_examples(page, outcome, tmp_path):
    write_project(tmp_path / "src/main/java", 3, 20)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    script = "\n".join([*examples_in(page), f"assert {outcome}"])
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_no_page_s_examples_are_left_out():
    pages = {f"docs/{x.name}" for x in (ROOT / "docs").glob("*.md") if examples_in(x)}
    assert pages - OUTCOMES.keys() == {"docs/own-task.md"}  # whose example is a file


def test_ones_own_task_is_the_example_and_is_short():
    example = (ROOT / "examples" / "time_windows.py").read_text()
    assert example in (ROOT / "docs" / "own-task.md").read_text()
    assert len(example.splitlines()) < 60


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in ptrjax.__all__ if not re.search(rf"`{name}\b", page)] == []
