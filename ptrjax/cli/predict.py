"""`ptrjax predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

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
    report,
    show,
    start_jax,
)

_MOST_NAMED = 8


def predict(
    run: Annotated[Path, Argument(help="A pointer network's run or weights, or weights in the package.")],
    file: Annotated[Path, Argument(help="Examples: .jsonl, .json, .npz, .npy, .pkl or Ptr-Net lines.")],
    task: TaskOption = None,
    starts: StartsOption = None,
    beam: Annotated[int | None, Option(help="Also try a beam search this wide, and keep the best path.")] = None,
    symmetries: Annotated[bool, Option("--symmetries", help="Keep the best answer over symmetric views.")] = False,
    samples: SamplesOption = None,
    seconds: SecondsOption = None,
    adapt: AdaptFlag = False,
    pieces: PiecesOption = None,
    seed: Annotated[int | None, Option(help="Of the search. Alone, it samples in place of greedy paths.")] = None,
    temperature: Annotated[float | None, Option(help="Of sampling.")] = None,
    top_k: Annotated[int | None, Option(help="Sample from each step's K best items.")] = None,
    top_p: Annotated[float | None, Option(help="Sample from the best items that hold this share.")] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Print each example's indices, a line each. They count from 1 for Ptr-Net lines, and otherwise from 0."""
    start_jax()
    from ptrjax.formats.examples import counts_from_one

    model = ptrjax.load(run, task=find_task(task) if task else None, implementation=implementation)
    if not isinstance(model, ptrjax.Run):
        raise ValueError(f"{run} is a summariser; use `ptrjax summarize`")
    predictions = model.predict(
        file,
        starts=starts,
        beam=beam,
        symmetries=symmetries,
        samples=samples,
        seconds=seconds,
        adapt=adapt,
        pieces=pieces,
        seed=seed,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
    )
    first_index = int(counts_from_one(file))
    for number, prediction in enumerate(predictions, 1):
        output = None if prediction.output is None else [index + first_index for index in prediction.output]
        if output is None:
            left = [str(index + first_index) for index in prediction.unchosen()]
            named = ", ".join(left[:_MOST_NAMED]) + ", ..." * (len(left) > _MOST_NAMED)
            why = f". One is stranded before item{'s' * (len(left) > 1)} {named}" if left else ""
            report(ValueError(f"{file}: example {number}: no path that was tried obeys the task's rule{why}"))
        if as_json:
            show({"output": output} | ({"cost": prediction.cost} if model.task.has_cost else {}), as_json)
        else:
            echo(" ".join(map(str, output or ())))
    raise Exit(int(any(x.output is None for x in predictions)))
