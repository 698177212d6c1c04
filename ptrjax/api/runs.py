"""Opening runs."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, Literal, overload

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from ptrjax.api.systems import system_for
from ptrjax.devices.machine import use_all_cores
from ptrjax.formats.text import PathLike, reading
from ptrjax.kernels.dispatch import Implementation
from ptrjax.nets import Policy, SummaryNet
from ptrjax.pointing.run import Run
from ptrjax.recipes.base import TrainConfig
from ptrjax.recipes.settings import changed_task
from ptrjax.runs.base import Trained
from ptrjax.runs.folder import RunFolder, parse_settings
from ptrjax.runs.weights import read_weights
from ptrjax.summarization.summarizer import Summarizer
from ptrjax.tasks import Task, TaskConfig

Net = Policy | SummaryNet
TaskOrClass = TaskConfig | type[TaskConfig]
_SHIPPED = {file.stem: file for file in (Path(__file__).parents[1] / "weights").glob("*.npz")}


@overload
def load(
    path: PathLike,
    *,
    task: Task | type[Task],
    net: Net | None = None,
    implementation: Implementation = "auto",
    **settings: Any,
) -> Run: ...
@overload
def load(
    path: PathLike,
    *,
    task: TaskOrClass | None = None,
    net: Net | None = None,
    implementation: Implementation = "auto",
    **settings: Any,
) -> Run | Summarizer: ...
def load(
    path: PathLike,
    *,
    task: TaskOrClass | None = None,
    net: Net | None = None,
    implementation: Implementation = "auto",
    **settings: Any,
) -> Run | Summarizer:
    """Opens a saved run. It never imports your code, so pass a task or network of your own again.

    Args:
        path: the run's folder, or its `weights.npz`. A name that `pretrained` takes means the package's weights, if no
            such path exists.
        task: the task's class; or an instance, and then the settings that it was made with replace the saved ones.
        net: the network, in place of the one that the saved settings describe.
        implementation: the back end of the kernels, unless `net` is given; see `kernels.Implementation`.
        **settings: of the task, to test it on other instances than it was trained on, such as `size=100`.

    Returns:
        A `Run` for a pointer network, or a `Summarizer`.

    Examples:
        This opens the weights in the package, for a smaller problem than they were trained on.

        >>> import ptrjax
        >>> ptrjax.load("tsp", size=20).task.size
        20
    """
    if net is not None and implementation != "auto":
        raise ValueError("implementation does not apply to a network of your own, whose modules each have theirs")
    is_shipped = os.fspath(path) in _SHIPPED and not os.path.exists(path)
    run = _open(_SHIPPED[os.fspath(path)] if is_shipped else Path(path), task, net, implementation)
    if settings:
        run = dataclasses.replace(run, task=system_for(run.task).tested_on(run, settings))
    with reading(f"{path} with {', '.join(settings)} changed" if settings else path):
        _check_params(run)
    return run


@overload
def pretrained(task: Literal["summarize"], *, implementation: Implementation = "auto") -> Summarizer: ...  # type: ignore[overload-overlap]
@overload
def pretrained(task: str, *, implementation: Implementation = "auto") -> Run: ...
def pretrained(task: str, *, implementation: Implementation = "auto") -> Run | Summarizer:
    """Opens a model that comes with ptrjax.

    Args:
        task: "tsp", "cvrp", "vrp", "orienteering", "pickup", "jobshop", "summarize", "tsp_window" or "cvrp_window".
        implementation: the back end of the kernels; see `kernels.Implementation`.

    Returns:
        The trained network.

    Examples:
        >>> import ptrjax
        >>> isinstance(ptrjax.pretrained("cvrp").task, ptrjax.tasks.CVRP)
        True
    """
    if task not in _SHIPPED:
        raise ValueError(f"ptrjax comes with weights for {', '.join(sorted(_SHIPPED))}, not {task!r}")
    return _open(_SHIPPED[task], None, None, implementation)


def read_settings(text: str, path: Path, task: TaskOrClass | None, net: Net | None) -> tuple[TaskConfig, TrainConfig]:
    """The task and the recipe in a run's `settings.json`."""
    saved_task, fields, had_own_net = parse_settings(text, path, task)
    if had_own_net and net is None:
        raise ValueError(f"{path} was trained with a network of your own. Pass it again, in Python, as net=.")
    try:
        return saved_task, system_for(saved_task).recipe_type(**fields).as_used(had_own_net)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot read the settings of {path}: {error}") from error


def _open(path: Path, task: TaskOrClass | None, net: Net | None, implementation: Implementation) -> Any:
    use_all_cores()
    if path.is_file():
        params, texts = read_weights(path)
        saved_task, recipe = read_settings(texts["settings.json"], path, task, net)
        history = json.loads(texts["metrics.json"])
    else:
        folder = RunFolder(path)
        saved_task, recipe = read_settings(folder.settings(), path, task, net)
        texts, (params, history) = folder.attachments(), folder.model()
    if isinstance(task, TaskConfig):
        saved_task = changed_task(saved_task, task.differences_from(saved_task))
    run = system_for(saved_task).restore(saved_task, recipe.as_used(net is not None), net, texts, implementation)
    return dataclasses.replace(run, params=params, history=history, path=path)


def _check_params(run: Trained) -> None:
    """Raises if a saved run's parameters are not those of the network that its settings describe."""
    shapes = system_for(run.task).parameter_shapes(run) or run.params
    wanted, saved = (flatten_dict(jax.tree.map(np.shape, x), sep="/") for x in (shapes, run.params))
    if differing := [name for name in wanted | saved if wanted.get(name) != saved.get(name)]:
        name = differing[0]
        raise ValueError(f"its {name} is {saved.get(name, 'missing')}, but its settings need {wanted.get(name)}")
