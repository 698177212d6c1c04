"""`ptrjax train` and `ptrjax eval`."""

import functools
import itertools
import json
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import ptrjax
from ptrjax.cli.common import (
    AdaptFlag,
    ImplementationOption,
    JsonFlag,
    PiecesOption,
    SamplesOption,
    SecondsOption,
    StartsOption,
    TaskOption,
    find_task,
    show,
    start_jax,
)
from ptrjax.cli.scores import show_scores


def train(
    task: Annotated[
        str,
        Argument(
            help="sort, sequencer, hull, tsp, atsp, cvrp, vrp, orienteering, pickup, jobshop, knapsack, labelled, "
            "summarize, or module:Class."
        ),
    ],
    size: Annotated[int | None, Option(help="Items in an instance.")] = None,
    data: Annotated[Path | None, Option(help="Examples to learn from; for summarize, source code or a corpus.")] = None,
    steps: Annotated[int | None, Option(help="Train for this many steps.")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long, compilation included.")] = None,
    seed: Annotated[int | None, Option(help="Seed of the parameters and the data.  [default: 0]")] = None,
    out: Annotated[Path | None, Option(help="The run's folder.  [default: runs/TASK, numbered if taken]")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    init: Annotated[Path | None, Option(help="Start from this run's parameters.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting of the task or the recipe.")
    ] = None,
    hosts: Annotated[
        str | None, Option(metavar="HOST:PORT,COUNT,INDEX", help="Train as one of several processes; or auto.")
    ] = None,
) -> None:
    """Train a network, save it with its learning curves, and test it."""
    start_jax(hosts)
    from ptrjax.devices.hosts import is_leader

    kind: Any = find_task(task)
    options = {"task.size": size, "recipe.steps": steps, "recipe.minutes": minutes, "recipe.seed": seed}
    settings = _settings(
        kind(),
        options | {"task.data" if "data" in kind().settings() else "recipe.data": data and str(data)},
        assignments,
    )
    if not resume:
        out = out or _unused_folder(task.rpartition(":")[2].lower())
    run = ptrjax.train(kind(), out=out, resume=resume, init=init, **settings)
    last, metrics = run.history[-1], run.closing_scores()
    if is_leader():
        show({"run": run.path, "steps": last["step"], "seconds": round(last["seconds"]), **metrics})


def evaluate(
    run: Annotated[
        Path,
        Argument(help="A run; the name of weights in the package, such as tsp; or a file of predicted summaries."),
    ],
    data: Annotated[Path | None, Option(help="Examples to measure on; for summaries, a corpus or references.")] = None,
    split: Annotated[Literal["test", "val"], Option(help="Which part of --data.")] = "test",
    starts: StartsOption = None,
    beam: Annotated[int | None, Option(help="Search with a beam this wide.  [default: a summariser's own]")] = None,
    out: Annotated[Path | None, Option(help="Write the predicted summaries to this new file.")] = None,
    encoding: Annotated[str | None, Option(help="That of a corpus in --data, if it is not UTF-8.")] = None,
    task: TaskOption = None,
    symmetries: Annotated[bool, Option("--symmetries", help="Keep the best answer over symmetric views.")] = False,
    samples: SamplesOption = None,
    seconds: SecondsOption = None,
    adapt: AdaptFlag = False,
    pieces: PiecesOption = None,
    seed: Annotated[int | None, Option(help="Of --samples, --seconds, --adapt and --pieces.  [default: 0]")] = None,
    temperature: Annotated[float, Option(help="Of sampling.")] = 1.0,
    count: Annotated[int | None, Option(help="The number of test instances.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the task, such as size=100.")
    ] = None,
    reference: Annotated[Path | None, Option(help="CSV of index,length: best known costs, for the gap.")] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Measure a run on its task's fixed test set, or score predicted summaries."""
    start_jax()
    from ptrjax.api.scoring import evaluate_summarizer, is_predictions

    of_summaries = {"--split": split != "test", "--out": out, "--encoding": encoding}
    numbers = {"--starts": starts, "--samples": samples, "--seconds": seconds, "--seed": seed, "--count": count}
    numbers |= {"--pieces": pieces}
    of_pointers = {"--symmetries": symmetries, "--adapt": adapt, "--reference": reference, "--set": assignments}
    of_pointers |= {name: x is not None for name, x in numbers.items()} | {"--temperature": temperature != 1}
    if is_predictions(run):
        of_runs = {"--beam": beam is not None, "--task": task, "--implementation": implementation != "auto"}
        _refuse({**of_summaries, **of_pointers, **of_runs, "--split": None, "--encoding": None}, "a predictions file")
        metrics = ptrjax.score_predictions(run, data, split, encoding=encoding)
    else:
        if data and assignments:
            raise ValueError("--set does not apply to --data, whose examples are measured as they are")
        settings = {f"task.{x.removeprefix('task.')}": value for x, value in map(_parse_assignment, assignments or [])}
        model = ptrjax.load(run, task=find_task(task) if task else None, implementation=implementation, **settings)
        if isinstance(model, ptrjax.Run):
            _refuse(of_summaries, "a pointer network")
            costs = ptrjax.formats.read_reference_costs(reference) if reference else None
            evaluate = functools.partial(model.evaluate, starts=starts, beam=beam, symmetries=symmetries, adapt=adapt)
            evaluate = functools.partial(evaluate, samples=samples, seconds=seconds, pieces=pieces, seed=seed)
            started = time.monotonic()
            metrics = evaluate(data, temperature=temperature, count=count, reference=costs)
            return show(metrics | {"seconds": round(time.monotonic() - started, 3)}, as_json)
        _refuse(of_pointers, "a summariser")
        metrics = evaluate_summarizer(model, data, split, beam, out, encoding)
    show_scores(metrics, as_json)


def _refuse(options: dict[str, Any], what: str) -> None:
    if given := [name for name, value in options.items() if value]:
        raise ValueError(f"{given[0]} does not apply to {what}")


def _settings(task: Any, options: dict[str, Any], assignments: list[str] | None) -> dict[str, Any]:
    """Each is named `task.NAME` or `recipe.NAME`, so that none can be taken for an argument of `ptrjax.train`."""
    from ptrjax.api.systems import system_for
    from ptrjax.recipes.settings import split_settings

    settings = {name: x for name, x in options.items() if x is not None}
    assigned = dict(map(_parse_assignment, assignments or []))
    recipe = system_for(task).recipe_type
    for owner, values in zip(("task", "recipe"), split_settings(task, recipe, assigned), strict=True):
        for name, value in values.items():
            if settings.setdefault(f"{owner}.{name}", value) != value:
                raise ValueError(f"{name} is given twice: by --{name} and by --set")
    return settings


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise ValueError(f"--set takes KEY=VALUE, not {assignment!r}")
    try:
        return key, json.loads(text)
    except json.JSONDecodeError:
        return key, text


def _unused_folder(name: str) -> Path:
    candidates = (Path("runs", name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
    return next(path for path in candidates if not path.exists())
