"""The usual table of a paper, with a row for each search: python search_table.py RUN [OPTIONS]."""

import time
from pathlib import Path

import typer

import ptrjax
from ptrjax.cli.common import find_task


def searches(task, seconds, has_pieces=False):
    """Those that the task allows."""
    rows = {"greedy": {"starts": 1}}
    views = {"symmetries": True} if task.defines("symmetries") and not has_pieces else {}
    if task.multi_start:
        rows["8 starts" if has_pieces else "all starts"] = {}
    if views:
        rows["with symmetries"] = views
    rows |= {"beam of 16": views | {"beam": 16}, "1,280 samples": views | {"samples": 1280}}
    if has_pieces:
        rows["20 passes of pieces"] = {"pieces": 20}
    if seconds and task.has_cost:
        timed = views | {"seconds": seconds}
        rows[f"sampling, {seconds:g} s"] = timed | {"samples": 10**9}
        rows[f"{'pieces' if has_pieces else 'guided beam'}, {seconds:g} s"] = timed
        rows[f"adapting, {seconds:g} s"] = timed | {"adapt": True}
    return rows


def main(
    run: Path,
    count: int = 100,
    size: int | None = None,
    seconds: float | None = None,
    data: Path | None = None,
    reference: Path | None = None,
    task: str | None = None,
    only: list[str] | None = None,
):
    model = ptrjax.load(run, task=task and find_task(task), **({"size": size} if size else {}))
    best = reference and ptrjax.formats.read_reference_costs(reference)
    has_pieces = isinstance(model.net, ptrjax.nets.WindowPolicy) and model.task.has_graph
    print("| search | result | gap | seconds |\n|---|---|---|---|")
    for name, search in searches(model.task, seconds, has_pieces).items():
        if only and not any(text in name for text in only):
            continue
        if "seconds" not in search:  # compiles, which a timed search does apart from its budget
            model.evaluate(data, count=count, **search | ({"samples": 1} if "samples" in search else {}))
        started = time.perf_counter()
        found = model.evaluate(data, count=count, reference=best, **search)
        elapsed = time.perf_counter() - started
        metric = next(x for x in ("cost", "reward", "loss", "feasible_fraction") if x in found)
        result = f"{metric} {found[metric]:.4f} ± {found.get(f'{metric}_stderr', 0):.4f}".removesuffix(" ± 0.0000")
        gap = (
            f"{found['gap_percent']:.2f} ± {found['gap_percent_stderr']:.2f}%" if "gap_percent_stderr" in found else ""
        )
        print(f"| {name} | {result} | {gap} | {elapsed:.2f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
