"""Starting runs and continuing them."""

import contextlib
import dataclasses
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, overload

import flax.linen as nn
import jax
import optax

from ptrjax.api.runs import Net, load, read_settings
from ptrjax.api.systems import system_for
from ptrjax.base import Params
from ptrjax.devices.machine import use_all_cores
from ptrjax.formats.text import PathLike
from ptrjax.nets import Policy, SummaryNet
from ptrjax.pointing.run import Run
from ptrjax.recipes.base import OF_OUR_OPTIMIZER, OWN, TrainConfig
from ptrjax.recipes.settings import changed_task, hashable, refuse, split_settings
from ptrjax.runs.base import Trained
from ptrjax.runs.checkpoints import with_structure
from ptrjax.runs.folder import RunFolder
from ptrjax.runs.system import Request, System, other_data
from ptrjax.summarization.summarizer import Summarizer
from ptrjax.tasks import Summarize, Task, TaskConfig
from ptrjax.training.base import Record, TrainState
from ptrjax.training.budget import BudgetError
from ptrjax.training.trainer import Trainer


@overload
def train(
    task: Task,
    *,
    out: PathLike | None = ...,
    resume: bool = ...,
    init: PathLike | Run | None = ...,
    net: Policy | None = ...,
    **settings: Any,
) -> Run: ...
@overload
def train(
    task: Summarize,
    *,
    out: PathLike | None = ...,
    resume: bool = ...,
    init: PathLike | Summarizer | None = ...,
    net: SummaryNet | None = ...,
    **settings: Any,
) -> Summarizer: ...
def train(
    task: TaskConfig,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    init: PathLike | Trained | None = None,
    net: Net | None = None,
    progress_bar: bool = True,
    callback: Callable[[int, Record, Any], object] | None = None,
    **settings: Any,
) -> Trained:
    """Trains a pointer network on a `Task`, or a summariser on `Summarize(path)`.

    Args:
        task: what to learn.
        out: a new or empty folder for the checkpoints, settings and curves. Without it nothing is written.
        resume: continue the run in `out`, with the settings that it has saved. If nothing is saved there, begin it.
        init: start from this run's parameters, with its network's settings.
        net: a network of your own, in place of the one that the settings describe.
        progress_bar: show one on standard error.
        callback: is called about twice a second with the step, the newest record of the history, and the model as it
            stands. If it returns true, the run ends there.
        **settings: any field of the task or of its recipe, such as `steps`, `minutes` and `seed`. One that would have
            no effect is refused. Where both have a field, `task.NAME` and `recipe.NAME` tell them apart. Four also
            take objects: `data`, examples as `formats.read_examples` takes them; `validation`, the same or a batch of
            instances; `optimizer`, any optax optimiser; and
            `objective`, a function of `training.Rollouts` or a subclass of `training.PolicyAlgorithm`.

    Returns:
        A `Run` for a `Task`, or a `Summarizer`.

    Examples:
        The settings only make the example quick. The defaults are meant for learning.

        >>> import ptrjax
        >>> tiny = {"width": 8, "num_heads": 1, "num_layers": 0, "batch_size": 2, "optimizer": "sgd"}
        >>> run = ptrjax.train(ptrjax.tasks.TSP(size=4), steps=2, progress_bar=False, **tiny)
        >>> run.history[-1]["step"]
        2
    """
    started = time.monotonic()
    use_all_cores()
    system = system_for(task)
    if resume and out is None:
        raise ValueError("To resume, give the run's folder as out")
    folder = None if out is None else RunFolder(Path(out))
    continues = resume and folder is not None and folder.has_run()
    if folder and not continues:
        folder.check_unused()
        if resume:
            logging.getLogger("ptrjax").warning("Nothing is saved in %s, so the run starts from its beginning", out)
    settings = {name: os.fspath(x) if isinstance(x, os.PathLike) else x for name, x in settings.items()}
    for_task, for_recipe = split_settings(task, system.recipe_type, settings)
    task, request = changed_task(task, for_task), _request(system.recipe_type, for_recipe, net, folder is not None)
    source = init.path or "a run in memory" if isinstance(init, Trained) else init
    if folder and continues:
        run, trainer, state = _resume(system, task, request, folder)
        if source is not None:
            folder.check_init(str(Path(source)))
    else:
        run, trainer, state = _begin(system, task, request, init)

    def report(record: Record, params: Params) -> object:
        return callback and callback(int(record["step"]), dict(record), dataclasses.replace(run, params=params))

    with folder.locked() if folder else contextlib.nullcontext():
        if folder and continues:
            folder.check_at(int(state.step))
        elif folder:
            folder.create(run, state, None if source is None else str(Path(source)))
        try:
            state = trainer.fit(
                state, run.history, started, folder.save if folder else None, progress_bar, callback and report
            )
        except BudgetError:
            if folder:
                folder.clear()  # its budget could not be changed by resuming
            raise
        params = jax.device_get(state.kept_params)
        run = dataclasses.replace(run, params=params, path=folder.path if folder else None)
        if folder:
            folder.finish(run)
    return run


def _request(recipe_type: type[TrainConfig], settings: dict[str, Any], net: Net | None, has_folder: bool) -> Request:
    """Sets apart the objects that a run folder cannot hold, and refuses the settings that they replace."""
    objects: dict[str, Any] = {}
    if parts := [name for name in ("encoder", "decoder", "pointer") if isinstance(settings.get(name), nn.Module)]:
        raise ValueError(
            f"{parts[0]} takes a name. Put a module of your own in a nets.PointerNet, and pass that as net=."
        )
    if net is not None:
        if not isinstance(net, Net):
            raise ValueError(f"net must be a whole network, such as a nets.PointerNet, not a {type(net).__name__}")
        replaced = (*recipe_type.of_our_network, "precision", "implementation")
        refuse(replaced, settings, "to a network of your own, which is used as it is")
        objects["net"] = net
    if isinstance(settings.get("optimizer"), optax.GradientTransformation):
        refuse(OF_OUR_OPTIMIZER, settings, "to an optimiser of your own, which is used as it is")
        objects["optimizer"], settings["optimizer"] = settings["optimizer"], OWN
    if callable(settings.get("objective")):
        objects["objective"], settings["objective"] = settings["objective"], OWN
    if not isinstance(settings.get("data"), str | None):
        objects["data"], settings["data"] = settings["data"], None
    if not isinstance(settings.get("validation"), int | float | str | None):
        objects["validation"], settings["validation"] = settings["validation"], OWN
    if not has_folder:
        refuse(["checkpoint_seconds"], settings, "without out, the folder to save in")
    return Request(settings, objects)


def _begin(
    system: System, task: TaskConfig, request: Request, init: PathLike | Trained | None
) -> tuple[Trained, Trainer, TrainState]:
    net = request.objects.get("net")
    source = init if init is None or isinstance(init, Trained) else load(init, task=type(task), net=net)
    if source and system_for(source.task) is not system:
        raise ValueError("A pointer network and a summariser cannot start from each other")
    if source and source.recipe.has_own_net and net is None:
        raise ValueError("The run to start from has a network of your own. Pass it again as net=.")
    run, setup = system.begin(task, request, source)
    trainer = Trainer(setup, run.recipe, request.objects.get("optimizer"))
    state = trainer.initial_state(source.params if source else None)
    jax.eval_shape(trainer.train_steps, state, 1, 0.0, 0.0, setup.data)  # a faulty task must leave no folder
    return run, trainer, state


def _resume(
    system: System, task: TaskConfig, request: Request, folder: RunFolder
) -> tuple[Trained, Trainer, TrainState]:
    net = request.objects.get("net")
    saved_task, recipe = read_settings(folder.settings(), folder.path, task, net)
    if not folder.is_resumable():
        raise ValueError(f"{folder.path} was saved without a checkpoint. Start a run from it with init.")
    if net is not None and not recipe.has_own_net:
        raise ValueError(f"{folder.path} was not trained with a network of your own. Resume it without net.")
    # The data may have moved; its content is checked below.
    of_task = {name: x for name, x in task.differences_from(saved_task).items() if name not in system.movable}
    asked = [(name, getattr(saved_task, name), x) for name, x in of_task.items()]
    asked += [(name, getattr(recipe, name), x) for name, x in request.settings.items() if name != "data"]
    if changes := [f"{name} is {saved!r}, not {x!r}" for name, saved, x in asked if saved != hashable(x)]:
        raise ValueError(
            f"A resumed run keeps its settings: {'; '.join(changes)}. To change them, start a run from it with init."
        )
    saved = system.restore(saved_task, recipe, net, folder.attachments(), recipe.implementation)
    saved = dataclasses.replace(saved, path=folder.path)
    run, setup = system.resume(saved, task, request)
    if run.attachments() != saved.attachments():
        raise other_data(saved)
    trainer, (state, history) = Trainer(setup, recipe, request.objects.get("optimizer")), folder.restore()
    state = with_structure(state, jax.eval_shape(trainer.initial_state, state.params))
    return dataclasses.replace(run, history=history), trainer, state
