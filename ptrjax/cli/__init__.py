"""The command line: argument parsing and printing. Commands import JAX themselves, so that help is quick."""

import gc
import logging
import sys

import typer

from ptrjax.cli import check, predict, runs, scores, solve, summarize
from ptrjax.cli.common import USER_ERRORS, report

app = typer.Typer(
    help="Pointer networks in JAX: train and evaluate them, solve routing files, and summarise code.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("train")(runs.train)
app.command("eval")(runs.evaluate)
app.command("compare")(scores.compare)
app.command("predict")(predict.predict)
app.command("solve")(solve.solve)
app.command("summarize")(summarize.summarize)
app.command("check")(check.check)


def main() -> None:
    gc.set_threshold(50_000)  # importing JAX makes so many objects that the usual threshold costs a tenth of `solve`
    logging.basicConfig(format="%(message)s")  # or absl sets its own, once Orbax logs
    try:
        app(prog_name="ptrjax")
    except USER_ERRORS as error:
        report(error)
        sys.exit(1)
    finally:
        gc.freeze()  # spares the last collection at exit
