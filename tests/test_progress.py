"""Progress bars."""

import contextlib
import io
import itertools

import pytest

from ptrjax.progress import Progress, new_bar


def test_progress_waits_and_does_not_flood_a_file(monkeypatch, capsys):
    for delay, lines in (1e9, 0), (-1, 2):
        monkeypatch.setattr("ptrjax.progress._DELAY", delay)
        with contextlib.closing(Progress("Polishing")) as progress:
            for _ in range(1000):
                progress.advance(0.001)
        assert capsys.readouterr().err.count("Polishing") == lines


@pytest.mark.parametrize(("stream", "fewest", "most"), [("file", 15, 22), ("notebook", 1000, 1002)])
def test_hours_of_work_leave_a_short_log(stream, fewest, most, monkeypatch):
    file = io.TextIOWrapper(io.BytesIO(), "utf-8") if stream == "file" else io.StringIO()
    monkeypatch.setattr("sys.stderr", file)
    monkeypatch.setattr("tqdm.std.time", itertools.count(step=60).__next__)
    with new_bar(1000, desc="Training") as bar:
        for _ in range(1000):
            bar.update()
    file.seek(0)
    assert fewest <= file.read().count("Training") <= most
