"""The manual's Python examples run."""

import re
from pathlib import Path

import pytest

import ptrjax
from tests.java import write_project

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


def test_ones_own_task_is_the_example_and_is_short():
    example = (ROOT / "examples" / "time_windows.py").read_text()
    assert example in (ROOT / "docs" / "own-task.md").read_text()
    assert len(example.splitlines()) < 60


@pytest.mark.parametrize(
    ("page", "name"),
    [("README.md", "solution"), ("docs/training.md", "figure"), ("docs/summarizing.md", "figure")],
)
def test_pages_that_train(page, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_project(tmp_path / "src/main/java", 3, 4)
    train = ptrjax.train
    monkeypatch.setattr(ptrjax, "train", lambda task, **_: train(task, steps=1, width=16, batch_size=2))
    found = run_examples(page)[name]
    assert found.axes if name == "figure" else len(found.tour) == 30


def test_ones_own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("docs/own-data.md")["prediction"].output == [1, 2, 0]


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in ptrjax.__all__ if not re.search(rf"`{name}\b", page)] == []
