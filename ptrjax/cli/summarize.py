"""`ptrjax summarize`."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from ptrjax.corpus import Pair

_MOST_MAPS = 6
_METHODS_AT_ONCE = 2048  # enough to keep the device busy, and few enough that a large folder prints as it goes

Methods = dict[Path, list["Pair"]]


def summarize(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Java or Python files, or folders of them.")],
    model: Annotated[Path | None, Option(help="A run of summarize.  [default: the package's weights]")] = None,
    undocumented: Annotated[bool, Option("--undocumented", help="Only the methods without documentation.")] = False,
    beam: BeamOption = None,
    plot: Annotated[
        Path | None, Option(help=f"Draw the first {_MOST_MAPS} methods' attention: PNG, SVG or PDF.")
    ] = None,
    encoding: Annotated[str | None, Option(help="That of the files, if it is not UTF-8.")] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Print a summary of each method, and a confidence. What does not parse is reported, and does not stop the rest."""
    check_plot(plot, *paths)
    start_jax()
    from ptrjax.api.summarizing import summarizer

    run, faults = summarizer(model, implementation=implementation), list[Path]()
    drawn: list[ptrjax.Summary] = []
    for batch in _batches(paths, undocumented, encoding, faults):
        summaries = run.write(itertools.chain(*batch.values()), beam=beam)
        drawn, rest = [*drawn, *summaries][:_MOST_MAPS], iter(summaries)
        for file, pairs in batch.items():
            _print(file, list(itertools.islice(rest, len(pairs))), as_json)
    if plot:
        _draw(drawn, plot)
    raise Exit(int(bool(faults)))


def _batches(paths: list[Path], undocumented: bool, encoding: str | None, faults: list[Path]) -> Iterator[Methods]:
    """Reads the files in order. One that cannot be read whole is reported, and added to `faults`."""
    from ptrjax.api.summarizing import files_at
    from ptrjax.corpus.languages import open_source

    files: list[Path] = []
    for path in paths:
        try:
            files += files_at(path, encoding)
        except USER_ERRORS as error:
            report(error)
            faults.append(path)
    batch: Methods = {}
    count = 0
    for file in dict.fromkeys(files):
        try:
            source = open_source(file, encoding)
            source.report()
        except USER_ERRORS as error:
            report(error)
            faults.append(file)
            continue
        faults += [file] * source.is_broken
        batch[file] = source.pairs(undocumented=undocumented)
        if (count := count + len(batch[file])) >= _METHODS_AT_ONCE:
            yield batch
            batch, count = {}, 0
    yield batch


def _print(file: Path, summaries: list["ptrjax.Summary"], as_json: bool) -> None:
    if as_json:
        methods = [
            {
                "name": x.pair.name,
                "line": int(x.method.rsplit(":", 2)[1]),
                "summary": x.text,
                "confidence": round(x.confidence, 3),
            }
            for x in summaries
        ]
        show({"file": str(file), "methods": methods}, as_json)
    elif summaries:
        echo("\n".join(ptrjax.formats.printable(f"{x.method}: {x.text} ({x.confidence:.2f})") for x in summaries))


def _draw(summaries: list["ptrjax.Summary"], plot: Path) -> None:
    from ptrjax.formats.files import written_whole

    if not summaries:
        raise ValueError(f"The files have no method to draw, so {plot} is not written")
    plot.parent.mkdir(parents=True, exist_ok=True)
    figure = ptrjax.plots.attention_maps([(x.method, x.source, x.words, x.attention()) for x in summaries])
    with written_whole(plot) as image:
        figure.savefig(image, format=plot.suffix[1:].lower())
