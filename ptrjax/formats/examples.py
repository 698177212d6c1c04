"""Reads examples for a pointer network, from Python objects, `.npz`, JSON, or the text format of Vinyals et al."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from ptrjax.formats.padding import Cut, check_padding
from ptrjax.formats.pickles import read_pickle
from ptrjax.formats.published import kool_records
from ptrjax.formats.text import PathLike, check_bytes, lines_of, plain_name, read_text, reading

Example = dict[str, np.ndarray]  # as in ptrjax.base, which would make every reader wait for JAX to import

MAX_ITEMS = 4096
MAX_BYTES = 2**31  # unpacked
_OURS = ("items", "output", "lengths", "mask", "item_tokens", "context_tokens")  # other fields may be text, to drop


def read_examples(source: Any) -> list[Example]:
    """Reads and checks examples for training or prediction. docs/own-data.md describes the formats.

    Args:
        source: the path of a `.npz`, `.npy`, `.pkl`, `.json`, `.jsonl` or Ptr-Net text file; a list of examples,
            each a mapping of arrays or just its `items`; or a mapping from names to lists with an entry for each.

    Returns:
        A dict of NumPy arrays for each example, usually `items` [n, F] and `output` indices from 0. Padding that
        `lengths`, `mask` or a trailing -1 marks is removed.

    Examples:
        >>> from ptrjax.formats import read_examples
        >>> [example] = read_examples([{"items": [0.5, 0.1, 0.9], "output": [1, 0, 2]}])
        >>> example["items"].shape, example["output"].tolist()
        ((3, 1), [1, 0, 2])
    """
    if not isinstance(source, str | os.PathLike):
        return _checked(_rows(source) if isinstance(source, Mapping) else source)
    with reading(source):
        suffix = plain_name(source).suffix.lower()
        if suffix == ".npz":
            return _checked(_rows(_columns(source)))
        if suffix == ".npy":
            check_bytes(os.path.getsize(source), MAX_BYTES)
            return _checked(np.atleast_1d(np.lib.format.open_memmap(source, "r")).copy())
        if suffix == ".pkl":
            check_bytes(os.path.getsize(source), MAX_BYTES)
            return _checked(kool_records(read_pickle(source)))
        text = read_text(source, MAX_BYTES)
        if suffix == ".json":
            return read_examples(_as_json(text))
        lines = (line for line in lines_of(text) if line.strip())
        return _checked(lines, _ptrnet_line if counts_from_one(source) else _json_line)


def counts_from_one(path: PathLike) -> bool:
    """Returns whether a file holds Ptr-Net lines, whose indices start at 1. All other formats start at 0."""
    return plain_name(path).suffix.lower() not in (".npz", ".npy", ".pkl", ".json", ".jsonl", ".ndjson")


def format_examples(examples: Iterable[Example]) -> str:
    return "".join(json.dumps({name: x.tolist() for name, x in example.items()}) + "\n" for example in examples)


def _as_json(text: str) -> Any:
    value = json.loads(text)
    if not isinstance(value, list | dict):
        raise ValueError("it must hold a list of examples, or an object of lists")
    return value


def _json_line(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not a line of JSON: {error.msg}. One JSON document goes in a .json file") from None


def _ptrnet_line(line: str) -> dict[str, Any]:
    """Parses `x1 y1 x2 y2 ... output i j k`, whose indices start at 1."""
    if line.lstrip()[0] in "[{":
        raise ValueError("it looks like JSON, so the file's name must end in .jsonl or .json")
    if "," in line:
        raise ValueError(
            "it has commas. Examples come as .jsonl, .json, .npz, .npy, .pkl or Ptr-Net lines, and not as CSV"
        )
    points, has_output, indices = line.lower().partition("output")
    numbers = np.array(points.split(), float)
    if len(numbers) % 2:
        raise ValueError(f"it has {len(numbers)} coordinates, which do not make pairs of x and y")
    output = np.array(indices.split(), float)
    if ((output < 1) | (output > len(numbers) // 2)).any():
        raise ValueError(f"its indices must be from 1 to {len(numbers) // 2}, its number of points")
    return {"items": numbers.reshape(-1, 2)} | ({"output": output - 1} if has_output else {})


def _columns(path: PathLike) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as file:
            check_bytes(sum(entry.file_size for entry in archive.infolist()), MAX_BYTES)
            return dict(file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is not a whole .npz file: {error}") from None
    except ValueError as error:
        hint = " Pad ragged arrays, and give their `lengths`." if "pickle" in str(error) else ""
        raise ValueError(f"{error}.{hint}") from None


def _rows(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    columns = {name: x for name, x in columns.items() if np.iterable(x) or np.asarray(x).dtype.kind not in "SU"}
    counts = {name: len(x) if np.iterable(x) and isinstance(x, Sized) else None for name, x in columns.items()}
    if len(set(counts.values())) > 1 or None in counts.values():
        raise ValueError(
            f"every column must have an entry for each example, but their lengths are {counts}. "
            "One example alone goes in a list"
        )
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _checked(records: Iterable[Any], parse: Any = lambda x: x) -> list[Example]:
    examples, cuts = [], []
    for number, record in enumerate(records, 1):
        with reading(f"example {number}"):
            example, padding = _example(parse(record))
        examples.append(example)
        if padding.size:
            cuts.append(Cut(number, example["items"], padding, example.get("output", np.zeros(0))))
    check_padding(cuts)
    if not examples:
        raise ValueError("there are no examples")
    return examples


def _example(record: Any) -> tuple[Example, np.ndarray]:
    """Converts one record to an example. Also returns the rows of padding that were cut off its items."""
    example, padding = {}, np.zeros(0)
    for name, value in (record if isinstance(record, Mapping) else {"items": record}).items():
        name = name.lower() if str(name).lower() in _OURS else name
        try:
            array = np.asarray(_rectangular(value) if name == "item_tokens" else value)
        except ValueError:
            if name not in _OURS:
                continue
            raise ValueError(f"its {name} are not one array of equal rows; give `items` and `output` by name") from None
        if array.dtype.kind in "biuf":
            example[name] = array
        elif name in _OURS:
            raise ValueError(f"its {name} must be numbers" + " (ids, not text)" * name.endswith("tokens"))
    if (tokens := example.get("item_tokens")) is not None:
        count = len(np.atleast_1d(example.setdefault("items", np.zeros((*tokens.shape[:1], 0)))))
        if tokens.shape[:1] != (count,) or tokens.ndim > 2:
            raise ValueError("its item_tokens must have an id, or a list of ids, for each item")
    if "items" in example:
        example["items"], padding = _real_items(example)
    if tokens is not None:
        example["item_tokens"] = _unpadded(tokens.reshape(count, -1)[: len(example["items"])])
    if "context_tokens" in example:
        example["context_tokens"] = _unpadded(np.atleast_1d(example["context_tokens"]))
    if "output" in example and (output := np.atleast_1d(example["output"])).ndim == 1:  # -1 pads its end
        example["output"] = _unpadded(output)
    for name in _OURS:
        if name in example and not np.isfinite(example[name]).all():
            raise ValueError(f"there is NaN or infinity in its {name}")
    return example, padding


def _rectangular(lists: Any) -> Any:
    """Pads lists of different lengths with -1."""
    if not isinstance(lists, list | tuple) or not all(np.ndim(x) == 1 for x in lists):
        return lists
    longest = max(map(len, lists), default=0)
    return [[*x, *[-1] * (longest - len(x))] for x in lists]


def _unpadded(ids: np.ndarray) -> np.ndarray:
    """Without the last columns that hold only -1, so that a copy of an example is equal however it was padded."""
    return ids[..., : np.nonzero(ids != -1)[-1].max(initial=-1) + 1]


def _real_items(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """Splits an example's items into the real ones and the padding, by its `lengths` or `mask`."""
    items = example["items"]
    if items.ndim == 0:
        raise ValueError("its items are one number; give a list of examples, each with a list of items")
    count = len(items)
    if (length := example.pop("lengths", None)) is not None:
        if length.ndim or length not in range(len(items) + 1):
            raise ValueError(f"its entry of lengths must be a whole number up to {len(items)}, not {length}")
        count = int(length)
    if (mask := example.pop("mask", None)) is not None:
        count = int(np.count_nonzero(mask))
        if mask.shape != items.shape[:1] or not mask[:count].all():
            raise ValueError("its mask must have an entry for each item, true for the real ones, which come first")
        if length is not None and length != count:
            raise ValueError(f"its entry of lengths is {length}, but its mask has {count} real items")
    if not 1 <= count <= MAX_ITEMS:
        raise ValueError(f"it has {count} items, and must have from 1 to {MAX_ITEMS}")
    items = items[:, None] if items.ndim == 1 else items
    return items[:count], items[count:]
