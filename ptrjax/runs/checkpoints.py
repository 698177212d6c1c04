"""A run's latest training state, kept by Orbax."""

import contextlib
import functools
import logging
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from ptrjax.training.base import TrainState

# The fields that are saved by path, so that a folder does not depend on anyone's classes, with their names on disk.
_FLAT = {"optimizer_state": "optimizer_state", "algorithm_state": "baseline"}
# Orbax and its store read brackets, stars, colons, backslashes and a name that ends in ".__lock" as syntax.
_PLAIN_PATH = re.compile(r"(?!.*\.__lock)[\w /.,+=@-]+")


def latest_step(run: Path) -> int | None:
    return max((int(entry.name) for entry in run.glob("checkpoints/*") if entry.name.isdigit()), default=None)


def save(run: Path, state: TrainState) -> None:
    """Atomic: the earlier checkpoint is removed only once this one is whole."""
    import orbax.checkpoint as ocp  # slow to import

    (run / "checkpoints").mkdir(exist_ok=True)
    state = jax.device_get(state)
    tree = {name: x for name, x in state._asdict().items() if name not in _FLAT and x is not None}
    tree |= {saved: flat for name, saved in _FLAT.items() if (flat := _by_path(getattr(state, name)))}
    options = {"max_to_keep": 1, "cleanup_tmp_directories": True, "enable_async_checkpointing": False}
    try:
        with _no_late_errors(), _plain_path(run / "checkpoints") as folder, _manager(folder, **options) as manager:
            manager.save(int(state.step), args=ocp.args.PyTreeSave(tree))
    except (OSError, ValueError) as error:
        time.sleep(1)  # Orbax does not wait for its other writes, which would make the folder again
        for unfinished in run.glob("checkpoints/*tmp*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        cause = getattr(error, "strerror", None) or _cause(error).rpartition(": ")[2]
        raise OSError(f"Cannot save step {state.step} in {run}: {cause}. The checkpoint before it is kept.") from error


def restore(run: Path) -> TrainState:
    """On the host. The optimiser's and the algorithm's states are flat until `with_structure`."""
    import orbax.checkpoint as ocp

    if (step := latest_step(run)) is None:
        raise FileNotFoundError(f"{run} has no checkpoint")
    try:
        with _merged(run / "checkpoints", step) as whole, _plain_path(whole) as folder, _manager(folder) as manager:
            tree = manager.restore(step, args=ocp.args.PyTreeRestore())
        return TrainState(**{name: tree.pop(saved, {}) for name, saved in _FLAT.items()}, **tree)
    except Exception as error:  # Orbax and its stores raise many kinds
        raise ValueError(f"The checkpoint in {run} is damaged or incomplete: {_cause(error)}") from error


def with_structure(restored: TrainState, template: TrainState) -> TrainState:
    """A restored state in the pytrees that training uses."""
    for name in _FLAT:
        flat, wanted = getattr(restored, name), getattr(template, name)
        if {key: x.shape for key, x in flat.items()} != {key: x.shape for key, x in _by_path(wanted).items()}:
            raise ValueError(f"The saved {name.replace('_', ' ')} does not fit. Resume with what the run was given.")
        leaves = [flat[key] for key in _by_path(wanted)]
        restored = restored._replace(**{name: jax.tree.unflatten(jax.tree.structure(wanted), leaves)})
    return restored


@contextlib.contextmanager
def _no_late_errors() -> Iterator[None]:
    """When one write fails, each of the others prints a traceback as it finds Orbax's event loop closed."""
    usual = sys.unraisablehook
    sys.unraisablehook = lambda event: None if str(event.exc_value) == "Event loop is closed" else usual(event)
    yield
    sys.unraisablehook = usual  # not after a failure, since those writes may end at any time


@contextlib.contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """The folder under a name that Orbax takes literally: its own, or that of a temporary link."""
    if _PLAIN_PATH.fullmatch((folder := folder.resolve()).as_posix()):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="ptrjax-") as temporary:
        link = Path(temporary, "checkpoints")
        if not _PLAIN_PATH.fullmatch(link.as_posix()):
            raise OSError("Orbax misreads both this path and the temporary folder's; set TMPDIR to a plain one")
        link.symlink_to(folder, target_is_directory=True)
        yield link


@contextlib.contextmanager
def _merged(folder: Path, step: int) -> Iterator[Path]:
    """Format 1, under a path with brackets, left the arrays in the writing process's own store. Links mend it."""
    store = Path(str(step), "default")
    if (folder / store / "manifest.ocdbt").exists():
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="ptrjax-") as temporary:
        link_tree = functools.partial(shutil.copytree, copy_function=os.symlink, dirs_exist_ok=True)
        link_tree(folder.resolve() / str(step), Path(temporary, str(step)))
        link_tree(folder.resolve() / store / "ocdbt.process_0", temporary / store)
        yield Path(temporary)


def _manager(folder: Path, **options: Any) -> Any:
    import orbax.checkpoint as ocp

    logging.getLogger("absl").setLevel(logging.CRITICAL)  # it logs the traceback of each error that it also raises
    # The state is the same in every process, so none waits for another.
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(process, {process}, f"process_{process}")
    settings = ocp.CheckpointManagerOptions(create=False, multiprocessing_options=alone, **options)
    return ocp.CheckpointManager(folder, options=settings)


def _cause(error: BaseException) -> str:
    """Without the source locations that TensorStore appends."""
    return re.split(r" \[\w+=|\n", str(error))[0][-300:] or type(error).__name__


def _by_path(tree: Any) -> dict[str, Any]:
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in jax.tree.leaves_with_path(tree)}
