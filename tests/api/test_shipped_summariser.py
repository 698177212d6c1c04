"""The summariser that comes with ptrjax, as a developer uses it."""

import json
import textwrap
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import ptrjax
from ptrjax.cli import app
from ptrjax.corpus.words import words

JAVA = """class RowCache {
    /** Counts. */ public int getRowCount() { return rowCount; }
    public RowCache(int size) { this.size = size; }
}"""
PYTHON = '''class Stack:
    def __len__(self):
        """Counts."""
        return len(self.items)

    def is_empty(self):
        return not self.items
'''


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setattr("ptrjax.cli.summarize.start_jax", lambda: None)
    monkeypatch.chdir(tmp_path)
    for name, code in {"src/RowCache.java": JAVA, "src/py/stack.py": PYTHON, "src/.hidden/a.py": PYTHON}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_a_folder_of_both_languages_needs_no_model(command):
    files = [json.loads(line) for line in command("summarize src --json").stdout.splitlines()]
    assert [x["file"] for x in files] == ["src/RowCache.java", "src/py/stack.py"]
    found = {x["name"]: x["summary"] for file in files for x in file["methods"]}
    assert list(found.values()) == [x.text for x in ptrjax.summarize("src")]
    assert "row" in found["getRowCount"].lower()
    assert "empty" in found["is_empty"]
    assert all(text[0].isupper() and text.endswith(".") for text in found.values())
    assert all(0 < x["confidence"] <= 1 for file in files for x in file["methods"])


def test_undocumented_keeps_to_what_lacks_a_comment_and_changes_no_summary(command):
    every = command("summarize src").stdout.splitlines()
    assert command("summarize src --undocumented").stdout.splitlines() == [every[1], every[3]]
    assert [x.method for x in ptrjax.summarize(PYTHON, undocumented=True)] == ["code:6:is_empty"]


def test_a_method_s_own_documentation_is_not_read():
    for code in JAVA, PYTHON:
        first, second = (ptrjax.summarize(x)[0] for x in (code, code.replace("Counts.", "Feeds the zebra.")))
        assert (first.source, first.text) == (second.source, second.text)


def test_batches_do_not_change_what_is_printed(command, monkeypatch):
    whole = command("summarize src").stdout
    monkeypatch.setattr("ptrjax.cli.summarize._METHODS_AT_ONCE", 1)
    assert command("summarize src src/py/stack.py").stdout == whole


def test_a_path_without_code_is_an_error_that_stops_nothing_else(command):
    Path("empty").mkdir()
    result = command("summarize empty missing.py src/py")
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 2)
    assert result.stderr == "Error: empty holds no .java or .py file\nError: missing.py: No such file or directory\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_python_reads_alike_however_it_is_saved(command, encoding):
    Path("stack.py").write_text(PYTHON, encoding, newline="\r\n")
    summaries = [(x.source, x.text) for x in ptrjax.summarize(["stack.py", "src/py"])]
    assert summaries[:2] == summaries[2:]


def test_another_language_is_refused(command):
    Path("a.js").write_text("class A { size() { const n = `${1}`; return n } }")
    result = command("summarize a.js")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "No other language is read" in result.stderr


def test_the_plot_fits_a_screen_and_has_a_colour_bar():
    labels = [f"word{i}" for i in range(64)]
    figure = ptrjax.plots.attention_maps([("f", labels, labels[:14], np.zeros((14, 64)))] * 6)
    assert (figure.get_size_inches() * figure.dpi <= (1920, 1080)).all()
    assert figure.axes[-1].get_ylabel() == "attention"


def test_the_file_is_small_and_in_16_bits():
    path = ptrjax.pretrained("summarize").path
    with np.load(path) as file:
        assert {file[name].dtype.name for name in file if not name.endswith(".json")} == {"float16"}
    assert path.stat().st_size < 20e6


@pytest.mark.slow
def test_it_beats_the_names_on_the_standard_library_and_knows_where():
    """The standard library is not in its corpus, and `test_set` drops any copy of a function that is."""
    run, library = ptrjax.pretrained("summarize"), Path(textwrap.__file__).parent
    tests = run.test_set(library / "logging")
    summaries = run.write(tests.pairs)
    scores = ptrjax.corpus.smoothed_bleus([" ".join(x.words) for x in summaries], [x.summary for x in tests.pairs])
    names = ptrjax.corpus.smoothed_bleus(
        [" ".join(words(x.name)) for x in tests.pairs], [x.summary for x in tests.pairs]
    )
    assert scores.mean() > 1.5 * names.mean()
    least, _, most = np.array_split(scores[np.argsort([x.confidence for x in summaries])], 3)
    assert most.mean() > 1.2 * least.mean()
