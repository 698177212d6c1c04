"""The notebooks and the bare script run, at small sizes."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.java import write_project

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "settings", "shown"),
    [
        ("dominoes", {"num_layers": 0}, r"(?s)100%.*Run\(Sequencer"),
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
