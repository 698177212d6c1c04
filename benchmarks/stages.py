"""The GPU measurements as stages that each end within 9 minutes. It imports no JAX, which would take the GPU."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from benchmarks import archive

_STAGE_SECONDS = 520  # with the grace below and the archive, under 9 minutes
_GRACE_SECONDS = 10  # for a run to save its checkpoint
_TINY_RUN = ["--size=4", "--steps=2", *(f"--set={x}" for x in ("width=32", "num_heads=2", "num_layers=0"))]
_TINY_RUN += ["--set=batch_size=2", "--set=optimizer=sgd"]


class Stage(NamedTuple):
    arguments: list[str]  # of Python, which runs in the results folder
    takes_only: bool = False  # whether the filter chooses among its cases


def stages(tiny=False, only=(), peer_python="", references=None):
    """By name, the most important first."""

    def suite(name, texts, tiny_texts):
        options = [f"--out={name}", "--resume", f"--form={'tiny' if tiny else 'full'}", f"--peer-python={peer_python}"]
        options += [f"--only={x}" for x in (tiny_texts if tiny else texts)] + [f"--holding={x}" for x in only]
        return Stage(["-m", "benchmarks", *options], takes_only=True)

    def train(task, run, *budget):
        return Stage(["-m", "ptrjax", "train", task, f"--out={run}", "--resume", *(_TINY_RUN if tiny else budget)])

    def gap(run):
        options = [f"--references={references}"] * bool(references) + ["--count=2"] * tiny
        return Stage(["-m", "benchmarks.gap", run, *options])

    full = "--size=100", "--minutes=8"
    return {
        "check": Stage(["-m", "ptrjax", "check"]),
        "speed": suite("speed", ["kernel: rollout", "with rl4co"], ["rollout, TSP", "training: tsp4 with"]),
        "tsp": train("tsp", "tsp100", *full),
        "tsp-gap": gap("tsp100"),
        "waits": suite("waits", ["waiting: train tsp", "solve in Python", "waiting: train sort"], ["train sort"]),
        "variants": suite("variants", ["variant:"], ["variant:"]),
        "kernels": suite(
            "kernels", ["kernel: attention", "kernel: gru", "kernel: dot", "kernel: additive"], ["kernel: attention"]
        ),
        "cvrp": train("cvrp", "cvrp100", *full),
        "cvrp-gap": gap("cvrp100"),
        "models": suite("models", ["summariser", "by default", "ing: sort", "growth"], ["decoding: summariser hybrid"]),
    }


def run_stage(arguments, folder, log, environment, seconds):
    """Gives "done", "FAILED" or "unfinished". What the stage prints is shown, and added to the log."""
    command, pipes = [sys.executable, *arguments], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **pipes)

    def copy():
        with process.stdout, log.open("ab", buffering=0) as file:
            while block := process.stdout.read1():
                file.write(block)
                typer.echo(block, nl=False)

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    try:
        return "FAILED" if process.wait(seconds) else "done"
    except subprocess.TimeoutExpired:
        return "unfinished"
    finally:
        for number in signal.SIGTERM, signal.SIGKILL:  # to the group, which holds any peer too
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(_GRACE_SECONDS / (1 if number == signal.SIGTERM else 5))
        copier.join(1)


def main(
    folder: Annotated[Path, typer.Argument(help="For the results. The stages that it has finished are skipped.")],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[STAGE]...", help=f"By default all: {', '.join(stages())}.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Only a stage's cases whose name holds this text.")] = None,
    pack_into: Annotated[Path | None, typer.Option(help="Gets the archive's parts; by default FOLDER/archive.")] = None,
    peer_python: Annotated[str, typer.Option(envvar="PEER_PYTHON", help="Has PyTorch, rl4co and Keras.")] = "",
    references: Annotated[
        Path | None, typer.Option(envvar="REFERENCES", exists=True, help="Holds tsp100_seed1234_lkh.csv.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="A stage is stopped after this long.")] = _STAGE_SECONDS,
    tiny: Annotated[bool, typer.Option("--tiny", help="A rehearsal, which only proves that each stage runs.")] = False,
):
    """Runs the stages, and packs the results after each. Run it again to go on with any that was stopped."""
    folder = folder.resolve()
    known = stages(tiny, only or (), peer_python, references and references.resolve())
    offered = [name for name, stage in known.items() if stage.takes_only or not only]
    if only and not names:
        raise typer.BadParameter(f"name the stages to filter, of {', '.join(offered)}", param_hint="--only")
    if odd := [x for x in names or () if x not in offered]:
        raise typer.BadParameter(f"{odd[0]} is not one of {', '.join(offered)}", param_hint="STAGE")
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    outcomes = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as compiled:
        # The trials' verdicts are results too, and a later stage need not make them again.
        environment = {"JAX_COMPILATION_CACHE_DIR": compiled} | os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
        environment |= {"PYTHONUNBUFFERED": "1"}
        for name in names or offered:
            mark, started = folder / "logs" / f"{name}.done", time.monotonic()
            if mark.exists():
                outcomes[name] = "done"
                typer.echo(f"== {name}: done before")
                continue
            typer.echo(f"== {name}")
            try:
                outcomes[name] = run_stage(
                    known[name].arguments, folder, mark.with_suffix(".txt"), environment, seconds
                )
                if outcomes[name] == "done" and not only:
                    mark.touch()
            finally:
                archive.pack(folder, pack_into or folder / "archive")
            typer.echo(f"== {name}: {outcomes[name]} after {time.monotonic() - started:.0f} s")
    archive.pack(folder, pack_into or folder / "archive")
    raise typer.Exit(int(set(outcomes.values()) != {"done"}))


if __name__ == "__main__":
    typer.run(main)
