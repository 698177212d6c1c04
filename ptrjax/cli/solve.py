"""`ptrjax solve`."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Exit, Option

import ptrjax
from ptrjax.cli.common import USER_ERRORS, ImplementationOption, JsonFlag, check_plot, report, show, start_jax

_NODES_AT_ONCE = 2000  # answers are printed and saved after each such batch


class _Job(NamedTuple):
    problem: Any
    outs: list[Path]
    plot: Path | None


def solve(
    files: Annotated[list[Path], Argument(help="CSV, Excel, TSPLIB, CVRPLIB, Solomon, OPLib or job-shop files.")],
    capacity: Annotated[float | None, Option(help="Of a vehicle, where the nodes have demands.")] = None,
    start: Annotated[str | None, Option(metavar="NODE", help="The first node or the depot, by number or name.")] = None,
    open_path: Annotated[bool, Option("--open", help="Do not return to the start.")] = False,
    matrix: Annotated[
        list[str] | None,
        Option(metavar="[LABEL=]FILE", help="Road distances or travel times between the stops. Repeat it for both."),
    ] = None,
    fleet: Annotated[Path | None, Option(metavar="FILE", help="A table with a row for each kind of vehicle.")] = None,
    speed: Annotated[float | None, Option(metavar="V", help="Turns distances into travel times.")] = None,
    vehicles: Annotated[int | None, Option(metavar="K", help="How many vehicles there are.")] = None,
    max_duration: Annotated[str | None, Option(metavar="T", help="The longest shift, such as 8:30.")] = None,
    max_distance: Annotated[float | None, Option(metavar="D", help="The longest route.")] = None,
    seconds: Annotated[float | None, Option(help="Search each file for this long.  [default: a fixed effort]")] = None,
    polish: Annotated[bool, Option(help="Improve the network's answer by local search.")] = True,
    seed: Annotated[int, Option(help="Seed of the search.")] = 0,
    model: Annotated[Path | None, Option(help="A run of your own, in place of the weights in the package.")] = None,
    out: Annotated[
        list[str] | None,
        Option(
            metavar="PATH",
            help="A new .csv, .xlsx, .geojson, .tour or .sol file; a folder for several files. Repeat it for each.",
        ),
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="PATH", help="Draw the answer in this PNG, SVG or PDF; a folder for several.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=HEADING",
            help="What a table's column holds: x, y, latitude, longitude, demand, capacity, id, name, opens, "
            "closes, window, service, pickup, type, pair, deliver_to, pickup_from, depot, prize, or ignore. "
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
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet that lists the stops.")] = None,
    hidden_rows: Annotated[Literal["read", "skip"] | None, Option(help="Of a workbook.")] = None,
    time_unit: Annotated[Literal["h", "min", "s"] | None, Option(help="Of times that are bare numbers.")] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Find a tour, vehicle routes, a day's plan or a shop's schedule for each file. One that fails stops no other."""
    from ptrjax.api.stating import stated
    from ptrjax.formats.options import Options
    from ptrjax.formats.text import plain_name

    columns, matrix, metric = _columns(column or []), matrix or None, metric and metric.upper()
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    options = Options.among(locals())  # a bad value is one error, and not one for each file
    outs = out or []
    if "" in (*outs, plot):
        raise ValueError("--out and --plot need a path")
    names, failures = [plain_name(file) for file in files], []
    if (out or plot) and len({name.stem for name in names}) < len(files):
        raise ValueError(f"Two of the files have the same name, so their results would collide in {[*outs, plot][0]}")

    @contextlib.contextmanager
    def going_on() -> Iterator[None]:
        try:
            yield
        except USER_ERRORS as error:
            report(error)
            failures.append(error)

    def place(target: str, name: str) -> Path:
        is_folder = len(files) > 1 or target.endswith(("/", os.sep)) or os.path.isdir(target)
        return Path(target, name) if is_folder else Path(target)

    def read() -> Iterator[tuple[Path, Path, Any]]:
        for file, name in zip(files, names, strict=True):
            with going_on():
                yield file, name, stated(file, options, start, open_path)

    problems = read()
    if not (first := next(problems, None)):  # a refusal does not wait for JAX to import
        raise Exit(1)
    start_jax()
    from ptrjax.api.solving import check_search, check_solvable, solve_checked
    from ptrjax.solver import variant_of

    check_search(seconds, seed)

    def batches() -> Iterator[list[_Job]]:
        jobs: list[_Job] = []
        for file, name, problem in itertools.chain([first], problems):
            with going_on():
                check_solvable(problem, run)
                variant = variant_of(problem)
                suffix = variant.usual_suffix(problem, name)
                targets = list(dict.fromkeys(place(target, name.stem + suffix) for target in outs))
                job = _Job(problem, targets, place(plot, f"{name.stem}.png") if plot else None)
                for target in targets:
                    variant.check_destination(problem, target)
                check_plot(job.plot, file, *targets)
                if variant.can_fail:  # and would take a batch with it
                    yield from (jobs, [job])
                jobs = [] if variant.can_fail else [*jobs, job]
            if seconds is not None or sum(len(job.problem) for job in jobs) >= _NODES_AT_ONCE:
                yield jobs
                jobs = []
        yield jobs

    run: Any = ptrjax.load(model, implementation=implementation) if model else None
    for jobs in filter(None, batches()):
        with going_on():
            solutions = solve_checked([job.problem for job in jobs], run, seconds, polish, seed, implementation)
            for job, solution in zip(jobs, solutions, strict=True):
                with going_on():  # first, so that a closed pipe loses no file
                    _write(solution, job)
                show(solution.to_dict() if as_json else solution.readable(), as_json)
    raise Exit(int(bool(failures)))


def _columns(pairs: list[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for pair in pairs:
        role, _, heading = pair.partition("=")
        if not heading:
            raise ValueError(f"--column takes ROLE=HEADING, such as x=East, and not {pair!r}")
        columns.setdefault(role.strip().lower(), []).append(heading)
    return columns


def _write(solution: Any, job: _Job) -> None:
    for target in filter(None, (*job.outs, job.plot)):
        target.parent.mkdir(parents=True, exist_ok=True)
    for target in job.outs:
        solution.save(target)
    if job.plot:
        ptrjax.plots.save(solution.plot(), job.plot)
