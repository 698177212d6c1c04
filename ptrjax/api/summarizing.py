"""Summarising users' Java code, and measuring a summariser."""

import os

from ptrjax.api.runs import load
from ptrjax.corpus.java import open_java, parse_java
from ptrjax.formats.text import PathLike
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
    """Writes a summary of each method and constructor in Java code. It does not read the code's comments.

    If part of the code does not parse, it logs a warning and summarises the methods that it can still find.

    Args:
        source: the path of a Java file, or Java code: a class, or methods alone.
        model: a trained summariser, or its run folder.
        beam: the width of the search; by default the run's own. 1 is greedy.
        seed: sample instead of searching. `temperature`, `top_k` and `top_p` need it.
        temperature: divides the logits.
        top_k: sample only among each step's k best words.
        top_p: sample only among the fewest best words that hold this share of the probability.
        encoding: the file's encoding, if it is not UTF-8.

    Returns:
        A `Summary` for each method, in order.

    Examples:
        A real model needs a large corpus and minutes of training; this one only shows the calls.

        >>> import pathlib, ptrjax
        >>> _ = pathlib.Path("A.java").write_text("class A { /** Counts the rows. */ int rows() { return n; } }")
        >>> task = ptrjax.tasks.Summarize("A.java")
        >>> tiny = {"width": 8, "embedding_width": 8, "batch_size": 1, "min_count": 1, "optimizer": "sgd"}
        >>> model = ptrjax.train(task, steps=1, progress_bar=False, **tiny)
        >>> [summary.method for summary in ptrjax.summarize("int size() { return n; }", model=model, beam=1)]
        ['code:1:size']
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
