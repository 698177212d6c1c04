"""`ptrjax solve`."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Argument, Exit, Option

import ptrjax
from ptrjax.cli.common import USER_ERRORS, ImplementationOption, JsonFlag, check_plot, report, show, start_jax

if TYPE_CHECKING:
    from ptrjax.formats import Problem
    from ptrjax.solver import Solution

_NODES_AT_ONCE = 2000  # answers are printed and saved after each such batch


class _Job(NamedTuple):
    problem: "Problem"
    out: Path | None
    plot: Path | None


def solve(
    files: Annotated[list[Path], Argument(help="TSPLIB, CVRPLIB or CSV files.")],
    capacity: Annotated[float | None, Option(help="Of a vehicle, where the nodes have demands.")] = None,
    start: Annotated[str | None, Option(metavar="NODE", help="The first node or the depot, by number or name.")] = None,
    open_path: Annotated[bool, Option("--open", help="Do not return to the start.")] = False,
    seconds: Annotated[float | None, Option(help="Search each file for this long.  [default: a fixed effort]")] = None,
    polish: Annotated[bool, Option(help="Improve the network's answer by local search.")] = True,
    seed: Annotated[int, Option(help="Seed of the search.")] = 0,
    model: Annotated[Path | None, Option(help="A run of your own, in place of the weights in the package.")] = None,
    out: Annotated[
        str | None, Option(metavar="PATH", help="A new .tour, .sol or .csv file; a folder for several files.")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="PATH", help="Draw the answer in this PNG; a folder for several files.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=HEADING",
            help="What a table's column holds: x, y, latitude, longitude, demand, capacity, id, name, or ignore. "
            "A column may be given by its number from 1. Repeat it for each.",
        ),
    ] = None,
    encoding: Annotated[str | None, Option(help="Of a file that is neither Unicode nor Windows-1252.")] = None,
    delimiter: Annotated[str | None, Option(help="The character between a table's cells, or tab.")] = None,
    decimal: Annotated[str | None, Option(metavar="[.|,]", help="A table's decimal mark.")] = None,
    header: Annotated[bool | None, Option("--header/--no-header", help="A table's first row holds headings.")] = None,
    layout: Annotated[Literal["points", "matrix"] | None, Option(help="What a table lists.")] = None,
    zeros: Annotated[
        Literal["real", "missing"] | None, Option(help="What a cost of 0, or a latitude and longitude of 0, is.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="RULE", help="For distances, such as EXACT_2D, in place of a file's own.")
    ] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Find a short tour, or short vehicle routes, for each file. A file that fails does not stop the rest."""
    from ptrjax.formats import read_problem
    from ptrjax.formats.options import Options
    from ptrjax.formats.text import plain_name, reading

    of_input: dict[str, Any] = {"columns": _columns(column or []), "encoding": encoding, "decimal": decimal}
    of_input |= {"delimiter": "\t" if delimiter in ("tab", "\\t") else delimiter, "header": header, "layout": layout}
    of_input |= {"zeros": zeros, "metric": metric and metric.upper(), "capacity": capacity}
    Options(**of_input)  # a bad value is one error, and not one for each file
    if "" in (out, plot):
        raise ValueError("--out and --plot need a path")
    names, failures = [plain_name(file) for file in files], []
    if (out or plot) and len({name.stem for name in names}) < len(files):
        raise ValueError(f"Two of the files have the same name, so their results would collide in {out or plot}")

    @contextlib.contextmanager
    def going_on() -> Iterator[None]:
        try:
            yield
        except USER_ERRORS as error:
            report(error)
            failures.append(error)

    def place(target: str | None, name: str) -> Path | None:
        if not target:
            return None
        is_folder = len(files) > 1 or target.endswith(("/", os.sep)) or os.path.isdir(target)
        return Path(target, name) if is_folder else Path(target)

    def read() -> Iterator[tuple[Path, Path, "Problem"]]:
        for file, name in zip(files, names, strict=True):
            with going_on():
                problem = read_problem(file, **of_input)
                with reading(file):
                    problem = problem.stated(start=start, open_path=open_path)
                yield file, name, problem

    problems = read()
    if not (first := next(problems, None)):  # a refusal does not wait for JAX to import
        raise Exit(1)
    start_jax()
    from ptrjax.api.solving import check_model, check_search
    from ptrjax.solver.solution import check_destination, usual_suffix

    check_search(seconds, seed)

    def batches() -> Iterator[list[_Job]]:
        jobs: list[_Job] = []
        for file, name, problem in itertools.chain([first], problems):
            with going_on():
                check_model(run, problem)
                suffix = ".csv" if name.suffix.lower() in (".csv", ".tsv") or problem.columns else usual_suffix(problem)
                job = _Job(problem, place(out, name.stem + suffix), place(plot, f"{name.stem}.png"))
                if job.out:
                    check_destination(problem, job.out)
                check_plot(job.plot, file, job.out)
                jobs.append(job)
            if seconds is not None or sum(len(job.problem) for job in jobs) >= _NODES_AT_ONCE:
                yield jobs
                jobs = []
        yield jobs

    run: Any = ptrjax.load(model, implementation=implementation) if model else None
    solve_all = functools.partial(
        ptrjax.solve, seconds=seconds, polish=polish, seed=seed, implementation=implementation
    )
    for jobs in batches():
        with going_on():
            for job, solution in zip(jobs, solve_all([job.problem for job in jobs], model=run), strict=True):
                show(solution.to_dict() if as_json else _readable(solution), as_json)
                with going_on():
                    _write(solution, job)
    raise Exit(int(bool(failures)))


def _columns(pairs: list[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for pair in pairs:
        role, _, heading = pair.partition("=")
        if not heading:
            raise ValueError(f"--column takes ROLE=HEADING, such as x=East, and not {pair!r}")
        columns.setdefault(role.strip().lower(), []).append(heading)
    return columns


def _readable(solution: "Solution") -> dict[str, str]:
    problem = solution.problem
    separator, nodes = " > " if problem.labels else " ", problem.shown_names()
    paths = {
        "tour" if problem.demands is None else f"route {number}": separator.join(nodes[row] for row in path)
        for number, path in enumerate(solution.paths, start=1)
    }
    unit = " km" if problem.metric == "GREAT_CIRCLE" else ""
    depot = {} if problem.demands is None else {"depot": nodes[problem.start or 0]}
    return {"name": solution.name, "cost": f"{solution.cost:.15g}{unit}", **depot, **paths}


def _write(solution: "Solution", job: _Job) -> None:
    for target in filter(None, (job.out, job.plot)):
        target.parent.mkdir(parents=True, exist_ok=True)
    if job.out:
        solution.save(job.out)
    if job.plot:
        ptrjax.plots.save(solution.plot(), job.plot)
