"""What a run was trained on, as 32-bit hashes, so that it is never measured on the same."""

import base64

import numpy as np

from ptrjax.formats.text import skipped


def are_new(hashes: np.ndarray, train_hashes: np.ndarray, what: str) -> np.ndarray:
    """Tells the user how many are not."""
    new = ~np.isin(hashes, train_hashes)
    if not new.all():
        skipped(f"{(~new).sum():,} {what} that the model was trained on")
    return new


def hashes_to_text(hashes: np.ndarray) -> str:
    return base64.b64encode(hashes.astype("<u4").tobytes()).decode()


def hashes_from_text(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<u4")
