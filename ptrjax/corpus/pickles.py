"""Reads Funcom's `dataset.pkl` and `.tok` files safely: unpickling builds only stand-ins, and runs no foreign code."""

import collections
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ptrjax.corpus.lines import read_summaries
from ptrjax.corpus.pairs import Pair
from ptrjax.corpus.reading import Reading
from ptrjax.corpus.words import without_markers
from ptrjax.formats.text import opened


class _Inert:
    """A stand-in that only stores its arguments. NumPy's own classes could be made to read memory as objects."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _integers(data: bytes | str, dtype: _Inert) -> np.ndarray:
    code, order = dtype.arguments[0], dtype.state[1]
    if not re.fullmatch(r"[iuf][1248]", code) or order not in ("<", ">", "|", "="):
        raise pickle.UnpicklingError(f"it holds an array of {code!r}, not of numbers")
    return np.frombuffer(data.encode("latin-1") if isinstance(data, str) else data, order + code)


class _Array(_Inert):
    def __setstate__(self, state: Any) -> None:
        self.state = _integers(state[-1], state[-3])

    def __iter__(self) -> Iterator[int]:
        return iter(self.state.tolist())


class _Restricted(pickle.Unpickler):
    allowed: ClassVar[dict[str, Any]] = {
        "tokenizer.Tokenizer": _Inert,
        "numpy.dtype": _Inert,
        "numpy.ndarray": _Inert,
        "numpy.core.multiarray._reconstruct": _Array,
        "numpy.core.multiarray.scalar": lambda dtype, data: _integers(data, dtype).item(),
        "numpy.core.numeric._frombuffer": lambda data, dtype, *_: _integers(data, dtype),
        "_codecs.encode": lambda text, _: text.encode("latin-1"),
        "collections.Counter": dict,
        "collections.OrderedDict": collections.OrderedDict,
        "collections.defaultdict": lambda *_: {},
        **dict.fromkeys(("builtins.int", "__builtin__.long"), _Inert),
    }

    def find_class(self, module: str, name: str) -> Any:
        if (found := self.allowed.get(f"{module.replace('._core.', '.core.')}.{name}")) is None:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which Funcom's files do not need")
        # A new function each time, since a pickle can set attributes of what it is given.
        return type(name, (found,), {}) if found is _Inert else lambda *arguments: found(*arguments)


def _load(path: Path) -> Any:
    try:
        with opened(path, "rb") as file:
            return _Restricted(file).load()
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
                yield Pair(str(key), spelled(sources[key], source_words), summary, tree, split)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a Funcom dataset with matching tokenizers: {error!r}") from None
