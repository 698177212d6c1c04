"""The whole suite, on whatever device is here: python -m benchmarks [--form full] [--only TEXT]..."""

import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves the peers room on a GPU

import importlib.util
import json
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Annotated, Literal

import typer

import ptrjax
from benchmarks import hardware, kernels, pointers, reading, report, searching, summaries, variants, waits
from benchmarks.suite import Setup
from benchmarks.timing import PeerError

_LAST_QUICK_START = 400  # seconds; it leaves the slowest case room to end within 8 minutes


def main(
    form: Annotated[Literal["quick", "full", "tiny"], typer.Option(help="tiny only proves that cases run.")] = "quick",
    only: Annotated[list[str] | None, typer.Option(help="Only cases whose name holds this text.")] = None,
    holding: Annotated[list[str] | None, typer.Option(help="Of those, only cases that hold this text too.")] = None,
    out: Annotated[Path, typer.Option(help="Gets results.json, table.md and two plots.")] = Path("results"),
    peer_python: Annotated[str, typer.Option(help="Has the peers; by default this Python, if it has PyTorch.")] = "",
    seed: Annotated[int | None, typer.Option(help="Of the inputs; fresh by default.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep the cases that --out has, and run the rest.")] = False,
    names: Annotated[bool, typer.Option("--list", help="Only print the cases' names.")] = False,
):
    started = time.monotonic()
    ptrjax.use_all_cores()
    if not peer_python and form != "tiny":
        peer_python = sys.executable if importlib.util.find_spec("torch") else ""
        if not peer_python:
            typer.echo("No peers are timed. Give --peer-python, which has benchmarks/peers/requirements.txt.", err=True)
    seed = random.randrange(2**30) if seed is None else seed
    results = {"machine": hardware.description(), "form": form, "seed": seed, "rows": [], "done": [], "not_run": {}}
    if resume and (out / "results.json").exists():
        results = _earlier(results, out)
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(form, peer_python, results["seed"], Path(folder))
        groups = pointers, kernels, variants, reading, searching, waits, summaries
        cases = {x.name: x for group in groups for x in group.cases(setup)}
        offered = [x for x in cases.values() if x.quick or form != "quick"]
        offered = [x for x in offered if any(text in x.name for text in holding or [""])]
        chosen = {x.name: x for text in only or [""] for x in offered if text in x.name}
        if names or not chosen:
            typer.echo("\n".join(chosen) or f"No case of the {form} form has that name")
            raise typer.Exit(int(not chosen))
        # A case that ended an earlier process goes last, so that it cannot keep the others from running.
        for name in sorted((x for x in chosen if x not in results["done"]), key=_failed(results).__contains__):
            if form == "quick" and time.monotonic() - started > _LAST_QUICK_START:
                results["not_run"][name] = "out of time"
                continue
            results["not_run"][name] = "FAILED: its process ended first"
            report.write(results, out)
            for row in _measure(chosen[name], results):
                typer.echo(report.line(row, time.monotonic() - started))
    report.write(results, out)
    report.draw(results, out)
    typer.echo(f"{out / 'table.md'}, after {time.monotonic() - started:.0f} s; not run: {results['not_run'] or 'none'}")
    raise typer.Exit(int(any(name in chosen for name in _failed(results))))


def _earlier(results, out):
    earlier = json.loads((out / "results.json").read_text())
    if earlier["form"] != results["form"] or earlier["machine"]["devices"] != results["machine"]["devices"]:
        raise typer.BadParameter(f"{out} holds results of another form or device", param_hint="--resume")
    return earlier


def _failed(results):
    return [name for name, why in results["not_run"].items() if why.startswith("FAILED")]


def _measure(case, results):
    """Puts the case's rows into the results, and gives them. Those that come before a failure are kept."""
    rows = []
    del results["not_run"][case.name]
    try:
        for row in case.measure():
            rows.append(row)
    except PeerError as error:
        results["not_run"][case.name] = f"its peer: {error}"[:300]
    except Exception as error:  # one broken kernel must not cost the rest of a GPU's time
        traceback.print_exc()
        results["not_run"][case.name] = f"FAILED: {error!r}"[:300]
    if case.name not in _failed(results):
        results["done"].append(case.name)
    rows = report.judged(case, rows)
    names = {row["case"] for row in rows}
    results["rows"] = [row for row in results["rows"] if row["case"] not in names] + rows
    return rows


if __name__ == "__main__":
    typer.run(main)
