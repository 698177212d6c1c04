"""A run's cost with symmetries, and its gap: python -m benchmarks.gap RUN [--references FOLDER].

It is `ptrjax eval`, less the libraries for users' files, which a bare machine lacks.
"""

import json
from pathlib import Path

import numpy as np
import typer

import ptrjax


def main(run: Path, references: Path | None = None, count: int | None = None):
    file = references and references / f"{run.name}_seed1234_lkh.csv"
    best = np.genfromtxt(file, delimiter=",", names=True)["length"][:count] if file and file.exists() else None
    typer.echo(json.dumps(ptrjax.load(run).evaluate(symmetries=True, reference=best, count=count)))


if __name__ == "__main__":
    typer.run(main)
