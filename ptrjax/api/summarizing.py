"""Summarising users' code."""

import os
from collections.abc import Iterable
from pathlib import Path

from ptrjax.api.runs import load, pretrained
from ptrjax.corpus import Pair
from ptrjax.corpus.comments import is_python
from ptrjax.corpus.languages import open_source, parse_source, source_files
from ptrjax.formats.text import PathLike, decode, skipped
from ptrjax.kernels.dispatch import Implementation
from ptrjax.summarization.summarizer import Summarizer
from ptrjax.summarization.summary import Summary


def summarize(
    source: PathLike | Iterable[PathLike],
    *,
    model: PathLike | Summarizer | None = None,
    undocumented: bool = False,
    beam: int | None = None,
    seed: int | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    encoding: str | None = None,
) -> list[Summary]:
    """Writes a summary of each method or function in Java or Python code. It does not read the code's comments.

    If part of the code does not parse, it logs a warning and summarises the methods that it can still find.

    Args:
        source: the path of a file or a folder; or code: a whole file's, or functions alone. Or a list of those.
        model: a trained summariser, or its run folder. By default, the one that comes with ptrjax.
        undocumented: keep to the methods that have no documentation comment or docstring.
        beam: the width of the search; by default the run's own. 1 is greedy.
        seed: sample instead of searching. `temperature`, `top_k` and `top_p` need it.
        temperature: divides the logits.
        top_k: sample only among each step's k best words.
        top_p: sample only among the fewest best words that hold this share of the probability.
        encoding: the files' encoding, if it is not UTF-8.

    Returns:
        A `Summary` for each method, in order.

    Examples:
        >>> import ptrjax
        >>> [summary] = ptrjax.summarize("int getSize() { return size; }")
        >>> summary.method, summary.text
        ('code:1:getSize', 'Returns the size of this object.')
    """
    sources = [source] if isinstance(source, str | os.PathLike) else source
    pairs = [pair for each in sources for pair in _methods(each, undocumented, encoding)]
    return summarizer(model).write(pairs, beam=beam, seed=seed, temperature=temperature, top_k=top_k, top_p=top_p)


def _methods(source: PathLike, undocumented: bool, encoding: str | None) -> list[Pair]:
    is_code = isinstance(source, str) and ("{" in source or ";" in source or is_python(source))
    is_code = is_code and not os.path.exists(source)
    if is_code and encoding:
        raise ValueError("encoding applies to a file, not to code in a string")
    if not os.path.isdir(source):
        file = parse_source(str(source)) if is_code else open_source(source, encoding)
        file.report()
        return file.pairs(undocumented=undocumented)
    pairs = []
    for path in files_at(source, encoding):
        try:
            pairs += _methods(path, undocumented, encoding)
        except (ValueError, OSError) as error:
            skipped(str(error))
    return pairs


def files_at(path: PathLike, encoding: str | None) -> list[Path]:
    decode(b"", encoding)  # an unknown encoding is one error, not one for each file
    if not (files := source_files(path)):
        raise ValueError(f"{path} holds no .java or .py file")
    return files


def summarizer(model: object, implementation: Implementation = "auto") -> Summarizer:
    model = pretrained("summarize", implementation=implementation) if model is None else model
    run = load(model, implementation=implementation) if isinstance(model, str | os.PathLike) else model
    if not isinstance(run, Summarizer):
        raise ValueError(f"The model must be a run of summarize, not {run!r}")
    return run
