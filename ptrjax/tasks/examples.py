"""Helpers for `Task.read`, which turns a user's example into an instance."""

import functools
from collections import ChainMap
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ptrjax.base import Example, Instance

_LARGEST = np.float64(1e30)  # sums of such numbers still fit in float32


def column(example: Example, name: str, shape: tuple[int | None, ...], whole: range | None = None) -> Any:
    """Returns one array of an example, after checking it.

    Args:
        example: arrays by name.
        name: the array to take.
        shape: the shape that it must have, with None for any length.
        whole: if given, its values must be whole numbers in this range.

    Returns:
        The array as float64, or as int32 if `whole` is given.
    """
    if name not in example:
        raise ValueError(f"it has no {name!r}, only {', '.join(map(repr, example)) or 'nothing'}")
    values = example[name]
    if values.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, values.shape, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        hint = ". If this is one example alone, put it in a list" if values.ndim == len(shape) - 1 else ""
        raise ValueError(f"{name} must have the shape [{wanted}], not {list(values.shape)}{hint}")
    if not (np.abs(values) <= _LARGEST).all():
        raise ValueError(f"{name} must be finite and within {_LARGEST:g} of 0")
    if whole is None:
        return values.astype(np.float64)
    wrong = (values < whole.start) | (values >= whole.stop) | (values % 1 != 0)
    if wrong.any():
        raise ValueError(f"{name} must hold whole numbers from {whole.start} to {whole[-1]}, not {values[wrong][0]:g}")
    return values.astype(np.int32)


def padded(values: np.ndarray, length: int, filler: int = 0) -> Any:
    """Returns `values` with `filler` appended along the first axis, up to `length`."""
    result = np.full((length, *values.shape[1:]), filler, jax.dtypes.canonicalize_dtype(values.dtype))
    result[: len(values)] = values
    return result


def by_field_name(example: Example, sample: Callable[[jax.Array], Instance]) -> Instance:
    """Builds an instance like those that `sample` draws, from the example's arrays of the same names.

    If the instance has the fields `items` and `mask`, an example with fewer items is padded.
    """

    def field(path: Any, like: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator=".") or "items"
        whole = range(2) if like.dtype == bool else range(-(2**31), 2**31) if like.dtype.kind in "iu" else None
        shape = (*like.shape, 1) if name == "items" and like.ndim == 1 else like.shape  # numbers are read as rows
        return column(example, name, shape, whole).reshape(like.shape).astype(like.dtype)

    shapes = _shapes(sample)
    named = shapes if isinstance(shapes, dict) else getattr(shapes, "_asdict", dict)()
    if {"items", "mask"} <= named.keys() and len(items := column(example, "items", (None, None))) <= len(named["mask"]):
        slots = len(named["mask"])
        example = ChainMap({"items": padded(items, slots), "mask": np.arange(slots) < len(items)}, example)  # type: ignore[assignment]
    return jax.tree.map_with_path(field, shapes)


@functools.lru_cache(maxsize=16)
def _shapes(sample: Callable[[jax.Array], Instance]) -> Instance:
    return jax.eval_shape(sample, jax.random.key(0))
