"""A run's parameters and settings in one small file, which opens without Orbax. See docs/run-folder.md."""

import io
import zipfile
from pathlib import Path

import numpy as np
from flax import traverse_util

from ptrjax.base import Params
from ptrjax.formats.files import write_atomically


def write_weights(path: Path, params: Params, texts: dict[str, str]) -> None:
    arrays = traverse_util.flatten_dict(params, sep="/") | {name: np.bytes_(x.encode()) for name, x in texts.items()}
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())


def read_weights(path: Path) -> tuple[Params, dict[str, str]]:
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        names = {"settings.json", "metrics.json", *(name for name in arrays if name.endswith(".json"))}
        texts = {name: arrays.pop(name).tobytes().decode() for name in names}
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise ValueError(f"{path} is neither a run folder nor a run's weights.npz: {error}") from None
    arrays = {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in arrays.items()}
    return traverse_util.unflatten_dict(arrays, sep="/"), texts
