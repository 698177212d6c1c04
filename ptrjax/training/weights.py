"""A run's parameters and settings in one small file, which opens without Orbax. See docs/run-folder.md."""

import io
import zipfile
from pathlib import Path

import numpy as np
from flax import traverse_util

from ptrjax.base import Params


def write_weights(path: Path, settings: str, params: Params, history: str) -> None:
    arrays = traverse_util.flatten_dict(params, sep="/")
    content = io.BytesIO()
    np.savez(content, settings=settings, history=history, **arrays)
    draft = path.with_name(f"{path.name}.tmp")
    draft.write_bytes(content.getvalue())
    draft.replace(path)


def read_weights(path: Path) -> tuple[str, Params, str]:
    """The settings as JSON, the parameters, and the last record of the history as JSON."""
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        settings, history = str(arrays.pop("settings")), str(arrays.pop("history"))
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise ValueError(f"{path} is neither a run folder nor a run's weights.npz: {error}") from None
    return settings, traverse_util.unflatten_dict(arrays, sep="/"), history
