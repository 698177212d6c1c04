"""Opening runs."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from ptrjax.api.systems import blank_run, check_params
from ptrjax.devices.machine import use_all_cores
from ptrjax.formats.text import PathLike, reading
from ptrjax.kernels import Implementation
from ptrjax.nets import PointerNet, SummaryNet
from ptrjax.pointing.run import Run
from ptrjax.recipes.settings import changed_task
from ptrjax.runs.folder import RunFolder, parse_settings
from ptrjax.runs.weights import read_weights
from ptrjax.tasks.task import TaskConfig

Net = PointerNet | SummaryNet


def load(
    path: PathLike,
    *,
    task: TaskConfig | type[TaskConfig] | None = None,
    net: Net | None = None,
    implementation: Implementation = "auto",
) -> Any:
    """Opens a run's folder or its `weights.npz`. It imports nothing, so pass a task or network of your own again.

    Args:
        task: the task's class; or an instance, and then the settings that it was made with replace the saved ones.
        net: the network, in place of the one that the saved settings describe.
        implementation: which kernels that described network runs.
    """
    if net is not None and implementation != "auto":
        raise ValueError("implementation does not apply to a network of your own, whose modules each have theirs")
    run = _open(Path(path), task, net, implementation)
    with reading(path):
        check_params(run)
    return run


def _open(
    path: Path, task: TaskConfig | type[TaskConfig] | None, net: Net | None, implementation: Implementation
) -> Any:
    use_all_cores()
    if path.is_file():
        params, texts = read_weights(path)
        settings = parse_settings(texts["settings.json"], path, task, net is not None)
        history = json.loads(texts["metrics.json"])
    else:
        folder = RunFolder(path)
        settings, texts = folder.settings(task, net is not None), folder.attachments()
        (params, *_), history = folder.restore()
    saved_task, recipe = settings
    if isinstance(task, TaskConfig):
        saved_task = changed_task(saved_task, task.differences_from(saved_task))
    run = blank_run(saved_task, recipe, net, texts, implementation)
    return dataclasses.replace(run, params=params, history=history, path=path)


def pretrained(task: str, *, implementation: Implementation = "auto") -> Run:
    """The "tsp" or "cvrp" model that comes with ptrjax."""
    if task not in ("tsp", "cvrp"):
        raise ValueError(f"ptrjax comes with weights for tsp and cvrp, not {task!r}")
    return _open(Path(__file__).parents[1] / "weights" / f"{task}.npz", None, None, implementation)
