"""The commands, as whole processes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.formats.test_tsplib import SQUARE
from tests.support import ROOT, TINY

OWN_TASK = """
import dataclasses
from ptrjax.tasks import Sort

@dataclasses.dataclass(frozen=True)
class Small(Sort):
    size: int = 5
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cli")


@pytest.fixture(scope="module")
def ptrjax(folder):
    def run(*arguments, succeeds=True):
        command = [sys.executable, "-m", "ptrjax", *arguments]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert (result.returncode == 0) == succeeds, result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def trained(ptrjax):
    return ptrjax(
        "train", "tsp", "--size", "6", "--steps", "3", *(f"--set={key}={value}" for key, value in TINY.items())
    )


@pytest.mark.slow
def test_train_shows_progress_and_eval_repeats_its_result(ptrjax, trained):
    assert "left" in trained.stderr
    assert "/s" in trained.stderr
    assert f"{json.loads(ptrjax('eval', 'runs/tsp', '--json').stdout)['cost']:.6g}" in trained.stdout


@pytest.mark.slow
def test_solve_prints_writes_and_draws_and_goes_on_after_a_bad_file(ptrjax, trained, folder):
    (folder / "a.tsp").write_text(SQUARE.replace("square", "$\\x$ \x1b[2J"))
    result = ptrjax("solve", "missing.tsp", "a.tsp", "--model=runs/tsp", "--out=out", "--plot=out", succeeds=False)
    assert "Error: missing.tsp: No such file" in result.stderr
    assert "\\x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert (folder / "out/a.png").read_bytes().startswith(b"\x89PNG")
    answer = json.loads(ptrjax("solve", "a.tsp", "--model=runs/tsp/weights.npz", "--json").stdout)
    assert (answer["cost"], sorted(answer["tour"])) == (8, [10, 20, 30, 40])
    assert (folder / "out/a.tour").read_text().split("TOUR_SECTION")[1].split()[:4] == list(map(str, answer["tour"]))
    assert "exists already" in ptrjax("solve", "a.tsp", "--model=runs/tsp", "--out=a.tsp", succeeds=False).stderr


def test_solve_needs_no_training_and_takes_the_problem_s_options(ptrjax, folder):
    (folder / "shops.csv").write_text("name,x,y,demand\n=A,1,0,1\nHub,0,0,0\nB,2,0,1\nC,0,5,2\n")
    options = ["--capacity=2", "--start=Hub", "--open", "--seconds=0.5", "--out=plan/", "--plot=plan.png", "--json"]
    answer = json.loads(ptrjax("solve", "shops.csv", *options).stdout)
    assert (answer["cost"], sorted(answer["routes"]), sorted(answer["names"])) == (
        7,
        [[1, 3], [4]],
        [["=A", "B"], ["C"]],
    )
    assert ",2,1,'=A,1,0,1,1\n" in (folder / "plan/shops.csv").read_text()


@pytest.mark.slow
def test_labelled_data_from_training_to_prediction(ptrjax, folder):
    (folder / "pairs.txt").write_text("0 0 1 1 output 2 1\n1 1 0 0 output 1 2\n")
    ptrjax("train", "labelled", "--data=pairs.txt", "--steps=60", "--set=warmup_steps=1", "--set=num_layers=1")
    assert ptrjax("predict", "runs/labelled", "pairs.txt").stdout == "2 1\n1 2\n"
    (folder / "new.jsonl").write_text('{"items": [[0, 0], [1, 1]]}\n')
    assert json.loads(ptrjax("predict", "runs/labelled", "new.jsonl", "--json", "--beam=2").stdout)["output"] == [1, 0]


@pytest.mark.slow
def test_ones_own_task(ptrjax, folder):
    (folder / "mine.py").write_text(OWN_TASK)
    assert "sorted_fraction_held_out" in ptrjax("train", "mine:Small", "--steps", "2").stdout
    assert "--task" in ptrjax("eval", "runs/small", succeeds=False).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["train", "srot"], "no task 'srot'"), (["train", "sort", "--set", "net=1"], "no setting 'net'")],
)
def test_an_error_is_one_line(ptrjax, arguments, message):
    result = ptrjax(*arguments, succeeds=False)
    assert message in result.stderr
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


@pytest.mark.slow
def test_check(ptrjax):
    found = json.loads(ptrjax("check", "--json").stdout)["operations"]
    assert {x["operation"] for x in found} >= {"decoding_step", "path_scores", "masked_attention", "take_rows", "gru"}
    assert {x["implementation"] for x in found} == {"numba"}
    assert all(x["passed"] and x["error"] < 1e-4 and x["speed_up"] > 0 for x in found)


def test_help_and_reading_a_file_do_not_import_jax():
    subprocess.run(
        [sys.executable, "-c", "import sys, ptrjax.cli, ptrjax.formats; assert 'jax' not in sys.modules"], check=True
    )


def test_imports_point_down_only():
    subprocess.run([Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=ROOT, check=True)


def test_importing_touches_no_device_and_no_setting():
    script = """
import jax, ptrjax
before = dict(jax.config.values)
for name in ptrjax.__all__: getattr(ptrjax, name)
assert before.items() <= jax.config.values.items()
assert not jax._src.xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
