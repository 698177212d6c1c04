"""`ptrjax solve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import ptrjax
from ptrjax.cli.common import USER_ERRORS, ImplementationOption, JsonFlag, report, show, start_jax


def solve(
    files: Annotated[list[Path], Argument(help="TSPLIB files with coordinates.")],
    model: Annotated[Path, Option(help="The folder of a run trained on tsp.")],
    out: Annotated[Path | None, Option(help="Write the tour to this new file; a folder for several files.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the tour in this PNG; a folder for several files.")] = None,
    implementation: ImplementationOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Find a short round trip for each file. A file that fails does not stop the rest."""
    tour_files, plot_files = _destinations(files, out, ".tour"), _destinations(files, plot, ".png")
    for target in tour_files:
        if target and target.exists():
            raise FileExistsError(f"{target} exists already, and --out replaces nothing")
    for target in plot_files:
        if target and (target.suffix.lower() not in (".png", ".svg", ".pdf") or target in (*files, *tour_files)):
            raise ValueError(f"--plot must name a .png, .svg or .pdf file of its own, not {target}")
    start_jax()
    run, failed = ptrjax.load(model, implementation=implementation), False
    for file, tour_file, plot_file in zip(files, tour_files, plot_files, strict=True):
        try:
            solution = ptrjax.solve(file, model=run)
            tour = solution.tour if as_json else " ".join(map(str, solution.tour))
            show(
                {"name": solution.name, "cost": solution.cost if as_json else str(solution.cost), "tour": tour}, as_json
            )
            if tour_file:
                tour_file.parent.mkdir(parents=True, exist_ok=True)
                text = ptrjax.formats.format_tour(solution.name, solution.tour, solution.cost)
                tour_file.write_text(text, encoding="utf-8")
            if plot_file:
                plot_file.parent.mkdir(parents=True, exist_ok=True)
                solution.plot().savefig(plot_file)
        except USER_ERRORS as error:
            report(error)
            failed = True
    raise Exit(int(failed))


def _destinations(files: list[Path], target: Path | None, suffix: str) -> list[Path | None]:
    if target is None or (len(files) == 1 and not target.is_dir()):
        return [target] * len(files)
    if len({file.stem for file in files}) < len(files):
        raise ValueError(f"Two of the files have the same name, so their results would collide in {target}")
    return [target / (file.stem + suffix) for file in files]
