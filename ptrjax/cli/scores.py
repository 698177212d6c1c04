"""`ptrjax compare`, and the table of a summariser's scores that `ptrjax eval` prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import ptrjax
from ptrjax.cli.common import BeamOption, JsonFlag, show, start_jax

_GROUPS = {
    "written_": "written by people",
    "duplicate_": "near-duplicates",
    "untemplated_": "both of those",
    "templated_": "templated",
    "": "all",
}
_FEWEST_RESAMPLED = 30
_SYSTEMS = {"": "model", "name_": "name", "nearest_": "nearest"}


def compare(
    first: Annotated[Path, Argument(help="A summariser's run, weights in the package, or a file of predictions.")],
    second: Annotated[Path, Argument(help="Another.")],
    data: Annotated[Path | None, Option(help="A corpus, or references.  [default: the runs' test set]")] = None,
    split: Annotated[Literal["test", "val"], Option(help="Which part of --data.")] = "test",
    beam: BeamOption = None,
    seed: Annotated[int, Option(help="Of the resampling.")] = 0,
    encoding: Annotated[str | None, Option(help="That of --data, if it is not UTF-8.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two summarisers on the same methods, by a paired bootstrap."""
    start_jax()
    from ptrjax.corpus.metrics import METRICS

    results = ptrjax.compare(first, second, data, split, beam=beam, seed=seed, encoding=encoding)
    if as_json:
        return show(results, as_json)
    rows = [["methods", "metric", "count", "first", "second", "difference", "95% interval", "p"]]
    for group, label in ("written", _GROUPS["written_"]), ("all", _GROUPS[""]):
        for name in METRICS if group in results else ():
            x, count = results[group][name], f"{results[group]['instances']:,}"
            scores = f"{x['first']:.2f}", f"{x['second']:.2f}", f"{x['difference']:+.2f}"
            rows.append([label, name, count, *scores, f"{x['low']:+.2f} to {x['high']:+.2f}", f"{x['p']:.3f}"])
    _show_table(rows)
    if results.get("written", results)["instances"] < _FEWEST_RESAMPLED:
        typer.echo(f"With fewer than {_FEWEST_RESAMPLED} methods, an interval is too narrow and p is too small.")
    if results["left_out"]:
        typer.echo(f"Left out {results['left_out']:,} methods that one of the two was trained on or did not predict.")


def show_scores(scores: Mapping[str, float], as_json: bool) -> None:
    """Prints a table of groups and baselines, and then the model's scores on all methods, by name."""
    from ptrjax.corpus.bleu import VARIANTS
    from ptrjax.corpus.metrics import METRICS

    notes = _missing_baselines(scores) | {f"{name}_variant": text for name, text in VARIANTS.items()}
    if as_json:
        return show({**scores, **notes}, as_json)
    rows = [["methods", "summaries", "count", *METRICS]]
    for group, label in _GROUPS.items():
        if group == "untemplated_" and not (scores.get("duplicate_instances") and scores["written_instances"]):
            continue  # it would repeat a group above
        for system, source in _SYSTEMS.items():
            if f"{group}{system}bleu" in scores:
                figures = (f"{scores[f'{group}{system}{name}']:.2f}" for name in METRICS)
                rows.append([label, source, f"{scores[f'{group}instances']:,}", *figures])
    if len(rows) > 2:
        _show_table(rows)
    prefixes = tuple(filter(None, [*_GROUPS, *_SYSTEMS]))
    show({name: x for name, x in scores.items() if not name.startswith(prefixes)} | notes)


def _missing_baselines(scores: Mapping[str, float]) -> dict[str, str]:
    if "name_bleu" not in scores:
        return {"note": "No baselines, and templated methods are not set apart: the references name no methods"}
    if "nearest_bleu" not in scores:
        return {
            "note": "No nearest-method baseline, and near-duplicates are not set apart: the training methods are not "
            "at hand. Give --data with a train and a test split"
        }
    return {}


def _show_table(rows: Sequence[Sequence[str]]) -> None:
    """The first two columns are words, and the rest are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (x.ljust(n) if i < 2 else x.rjust(n) for i, (x, n) in enumerate(zip(row, widths, strict=True)))
        typer.echo("  ".join(cells))
