"""Reads Funcom's `dataset.pkl` and `.tok` files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ptrjax.corpus.lines import read_summaries
from ptrjax.corpus.names import name_in
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.words import without_markers
from ptrjax.formats.pickles import read_pickle


def _load(path: Path) -> Any:
    try:
        return read_pickle(path)
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def read_funcom_pickle(path: Path, rules: Reading) -> Iterator[Pair]:
    """Reads the pairs in a `dataset.pkl`.

    Its tokenizers are inside it, or beside it as `dats.tok` (or `tdats.tok`), `coms.tok` and `smls.tok`.
    """
    dataset = _load(path)

    def words_of(*names: str) -> dict[int, str]:
        inside = [dataset[f"{name}tok"] for name in names if f"{name}tok" in dataset]
        files = [file for name in names if (file := path.with_name(f"{name}.tok")).exists()]
        if not inside and not files:
            raise FileNotFoundError(f"{path} needs {names[0]}.tok beside it")
        return (inside[0] if inside else _load(files[0])).state["i2w"]

    def spelled(ids: Any, table: dict[int, str]) -> list[str]:
        return [table[number] for number in ids if number]

    try:
        source_words, summary_words = words_of("dats", "tdats"), words_of("coms")
        tree_words = words_of("smls") if "strain" in dataset else {}
        for split in ("train", "val", "test"):
            sources, trees = dataset[f"dt{split}"], dataset.get(f"s{split}")
            # The ids are cut and have <UNK>, so Funcom scores against the text.
            file = path.with_name(f"coms.{split}")
            texts = read_summaries(file, rules) if split != "train" and file.exists() else {}
            for key, ids in dataset[f"c{split}"].items():
                summary = without_markers(texts.get(str(key)) or " ".join(spelled(ids, summary_words)))
                tree = spelled(trees[key], tree_words) if trees else None
                code = spelled(sources[key], source_words)
                yield Pair(str(key), code, summary, tree, split, name=name_in(" ".join(code)), language="java")
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a Funcom dataset with matching tokenizers: {error!r}") from None
