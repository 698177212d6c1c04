"""The notebooks and the bare script run, at small sizes."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import ptrjax
from examples import search_table
from tests.java import write_project

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "settings", "shown"),
    [
        ("dominoes", {"num_layers": 0}, r"(?s)100%.*Run\(Sequencer"),
        ("new_problem", {"num_layers": 0, "optimizer": "sgd"}, r"(?s)earliest due time +\d.*256 samples +\d"),
        ("routing", {}, r"Solution\("),
        ("summarising", {}, r"(?s)100%.*Summary\("),
    ],
)
@pytest.mark.slow
def test_notebooks(name, settings, shown, tmp_path):
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", 4)
    settings |= {"steps": 1, "width": 16, "batch_size": 2}
    notebook.cells[1].source += f"\nSETTINGS = {settings}\nDATA = {str(write_project(tmp_path, 3, 4))!r}"
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert re.search(shown, "".join(x.get("text") or x.data["text/plain"] for x in outputs))


@pytest.mark.slow
def test_the_bare_script_learns(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["bare_training.py", "100"])
    runpy.run_path(str(EXAMPLES / "bare_training.py"))
    before, after = map(float, re.findall(r"length (.*)", capsys.readouterr().out))
    assert after < min(3.4, before - 0.6)


@pytest.mark.slow
def test_an_exported_policy_runs_without_ptrjax(monkeypatch, capfd, tmp_path):
    monkeypatch.setattr("sys.argv", ["export.py", str(tmp_path / "policy")])
    runpy.run_path(str(EXAMPLES / "export.py"))
    assert "of length 3.0615" in capfd.readouterr().out  # a regular octagon's perimeter


@pytest.mark.slow
def test_the_table_has_a_row_for_each_search(capsys):
    search_table.main("tsp", count=2, size=6, only=["greedy", "all starts"])
    greedy, all_starts = map(float, re.findall(r"cost (\S+) ±", capsys.readouterr().out))
    assert 1 < all_starts <= greedy
    assert len(search_table.searches(ptrjax.tasks.TSP(), 1)) == 8
