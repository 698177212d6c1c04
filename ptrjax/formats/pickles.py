"""Reads pickles safely: unpickling builds only plain data and stand-ins, and runs no foreign code."""

import collections
import pickle
import re
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from ptrjax.formats.text import PathLike, opened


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
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which plain data does not need")
        # A new function each time, since a pickle can set attributes of what it is given.
        return type(name, (found,), {}) if found is _Inert else lambda *arguments: found(*arguments)


def read_pickle(path: PathLike) -> Any:
    with opened(path, "rb") as file:
        return _Restricted(file).load()
