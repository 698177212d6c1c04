"""A summariser's scores on code that people wrote, and by thirds of its confidence.

python -m benchmarks.confidence RUN DATA
"""

import numpy as np
import typer

import ptrjax
from ptrjax.cli.scores import show_scores
from ptrjax.corpus import smoothed_bleus
from ptrjax.corpus.scoring import group_methods


def main(model: str, data: str):
    run = ptrjax.load(model)
    tests = run.test_set(data)
    summaries, written = run.write(tests.pairs), group_methods(tests)["written_"]
    show_scores(run.score(tests, summaries), as_json=False)
    scores = smoothed_bleus([" ".join(x.words) for x in summaries], [x.summary for x in tests.pairs])[written]
    order = np.array([x.confidence for x in summaries])[written].argsort()
    thirds = (f"{third.mean():.2f}" for third in np.array_split(scores[order], 3))
    typer.echo(f"Smoothed BLEU, from the least confident third to the most: {', '.join(thirds)}")


if __name__ == "__main__":
    typer.run(main)
