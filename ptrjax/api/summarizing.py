"""Summarising users' Java code, and measuring a summariser."""

import os
from pathlib import Path

from ptrjax import corpus
from ptrjax.api.runs import load
from ptrjax.corpus.java import open_java, parse_java
from ptrjax.formats.files import write_atomically
from ptrjax.formats.text import PathLike, check_new, plain_name
from ptrjax.kernels.dispatch import Implementation
from ptrjax.summarization.summarizer import Summarizer, Summary


def summarize(
    source: PathLike,
    *,
    model: PathLike | Summarizer,
    beam: int | None = None,
    seed: int | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    encoding: str | None = None,
) -> list[Summary]:
    """A summary of each method and constructor. Comments are not read, and what does not parse is reported.

    Args:
        source: the path of a Java file, or Java code: a class, or methods alone.
        model: a run of `summarize`, or its folder.
        beam: the width of the search, in place of the run's own; 1 is greedy.
        seed: sample the words instead, with `temperature`, `top_k` and `top_p` as in `decoding.decode`.
        encoding: the file's, if it is not UTF-8.
    """
    is_code = isinstance(source, str) and ("{" in source or ";" in source) and not os.path.exists(source)
    if is_code and encoding:
        raise ValueError("encoding applies to a file, not to code in a string")
    file = parse_java(str(source), "code") if is_code else open_java(source, encoding)
    file.report()
    return summarizer(model).write(
        file.pairs(), beam=beam, seed=seed, temperature=temperature, top_k=top_k, top_p=top_p
    )


def summarizer(model: object, implementation: Implementation = "auto") -> Summarizer:
    run = load(model, implementation=implementation) if isinstance(model, str | os.PathLike) else model
    if not isinstance(run, Summarizer):
        raise ValueError(f"The model must be a run of summarize, not {run!r}")
    return run


def evaluate_summarizer(
    run: Summarizer, data: PathLike | None, split: str, beam: int | None, out: Path | None, encoding: str | None = None
) -> dict[str, float]:
    """`run.evaluate` on a split, with the predictions written to the new file `out`."""
    if out:
        check_new(out)
        if plain_name(out).name != out.name:
            raise ValueError(f"Predictions are plain text, so --out cannot name a {out.suffix} file")
    tests = run.test_set(data, split, encoding)
    summaries = run.write(tests.pairs, beam=beam)
    metrics = run.score(tests, summaries)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, corpus.format_predictions((x.method, x.tokens) for x in summaries), replace=False)
    return metrics
