"""`ptrjax summarize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

import ptrjax
from ptrjax.cli.common import (
    USER_ERRORS,
    BeamOption,
    ImplementationOption,
    JsonFlag,
    check_plot,
    report,
    show,
    start_jax,
)

_MOST_MAPS = 24


def summarize(
    files: Annotated[list[Path], Argument(help="Java files.")],
    model: Annotated[Path, Option(help="The folder of a run of summarize.")],
    beam: BeamOption = None,
    plot: Annotated[Path | None, Option(help=f"Draw the first {_MOST_MAPS} methods' attention in this PNG.")] = None,
    encoding: Annotated[str | None, Option(help="That of the files, if it is not UTF-8.")] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Print a summary of each method. What does not parse is reported, and does not stop the rest."""
    check_plot(plot, *files)
    start_jax()
    from ptrjax.api.summarizing import summarizer
    from ptrjax.corpus.java import open_java
    from ptrjax.formats.files import written_whole

    run, failed = summarizer(model, implementation=implementation), False
    drawn: list[ptrjax.Summary] = []
    for file in files:
        try:
            java = open_java(file, encoding)
            java.report()
        except USER_ERRORS as error:
            report(error)
            failed = True
            continue
        failed |= java.is_broken
        summaries = run.write(java.pairs(), beam=beam)
        drawn = [*drawn, *summaries][:_MOST_MAPS]
        if as_json:
            places = (summary.method.rsplit(":", 2)[1:] for summary in summaries)
            methods = [
                {"name": name, "line": int(line), "summary": x.text}
                for (line, name), x in zip(places, summaries, strict=True)
            ]
            show({"file": str(file), "methods": methods}, as_json)
        for summary in () if as_json else summaries:
            echo(ptrjax.formats.printable(f"{summary.method}: {summary.text}"))
    if plot:
        if not drawn:
            raise ValueError(f"The files have no method to draw, so {plot} is not written")
        plot.parent.mkdir(parents=True, exist_ok=True)
        figure = ptrjax.plots.attention_maps([(x.method, x.source, x.words, x.attention()) for x in drawn])
        with written_whole(plot) as image:
            figure.savefig(image, format=plot.suffix[1:].lower())
    raise Exit(int(failed))
