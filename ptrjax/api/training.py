"""Starting runs and continuing them."""

import contextlib
import dataclasses
import logging
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

import jax
import optax

from ptrjax.api.runs import Net, load
from ptrjax.api.systems import blank_run, plan_course
from ptrjax.base import Example
from ptrjax.devices.machine import use_all_cores
from ptrjax.formats.examples import read_examples
from ptrjax.formats.text import PathLike
from ptrjax.pointing import holdout
from ptrjax.recipes import unused
from ptrjax.recipes.base import OF_OUR_OPTIMIZER, OWN
from ptrjax.recipes.settings import changed_recipe, changed_task, hashable, split_settings
from ptrjax.runs.base import Trained
from ptrjax.runs.checkpoints import with_structure
from ptrjax.runs.folder import RunFolder
from ptrjax.summarization.preparation import OF_THE_VOCABULARY
from ptrjax.tasks import Summarize, Task
from ptrjax.tasks.task import TaskConfig
from ptrjax.training import default_recipe
from ptrjax.training.base import TrainState
from ptrjax.training.budget import BudgetError
from ptrjax.training.trainer import Trainer


class _Given(NamedTuple):
    """What a user passes: the objects that a run folder cannot hold, and the recipe's settings as JSON values."""

    net: Net | None
    optimizer: optax.GradientTransformation | None
    examples: list[Example] | None
    settings: dict[str, Any]


def train(
    task: TaskConfig,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    init: PathLike | Trained | None = None,
    net: Net | None = None,
    progress_bar: bool = True,
    **settings: Any,
) -> Any:
    """Trains a pointer network on a `Task`, which gives a `Run`; or a `Summarizer` on `Summarize(path)`.

    Args:
        out: a new or empty folder for the checkpoints, settings and curves. Without it nothing is written.
        resume: continue the run in `out`, with the settings that it has saved. If nothing is saved there, begin it.
        init: start from this run's parameters, with its network's settings.
        net: a network of your own, in place of the one that the settings describe.
        settings: any field of the task or of its recipe, such as `steps`, `minutes` and `seed`. `data` is a file or
            examples as `formats.read_examples` takes them, and `optimizer` is a name or any optax optimiser. One that
            would have no effect is refused. Where both have a field, `task.NAME` and `recipe.NAME` tell them apart.
    """
    started = time.monotonic()
    use_all_cores()
    if not isinstance(task, TaskConfig):
        raise TypeError(f"task must be an instance of a Task, such as ptrjax.tasks.Sort(), not {task!r}")
    if resume and out is None:
        raise ValueError("To resume, give the run's folder as out")
    folder = None if out is None else RunFolder(Path(out))
    continues = resume and folder is not None and folder.has_run()
    if folder and not continues:
        folder.check_unused()
        if resume:
            logging.getLogger("ptrjax").warning("Nothing is saved in %s, so the run starts from its beginning", out)
    task, given = _given(task, net, settings, has_folder=folder is not None)
    source = init.path or "a run in memory" if isinstance(init, Trained) else init
    if folder and continues:
        run, trainer, state = _resume(task, folder, given)
        if source is not None:
            folder.check_init(str(Path(source)))
    else:
        run, trainer, state = _begin(task, init, given)
    with folder.locked() if folder else contextlib.nullcontext():
        if folder and continues:
            folder.check_at(int(state.step))
        elif folder:
            folder.create(run, state, None if source is None else str(Path(source)))
        try:
            state = trainer.fit(state, run.history, started, folder.save if folder else None, progress_bar)
        except BudgetError:
            if folder:
                folder.clear()  # its budget could not be changed by resuming
            raise
        run = dataclasses.replace(run, params=jax.device_get(state.params), path=folder.path if folder else None)
        if folder:
            folder.finish(run)
    return run


def _given(task: TaskConfig, net: Net | None, settings: dict[str, Any], has_folder: bool) -> tuple[TaskConfig, _Given]:
    """The task with its settings, and all the rest."""
    kind = type(default_recipe(task))
    settings = {name: os.fspath(x) if isinstance(x, os.PathLike) else x for name, x in settings.items()}
    for_task, settings = split_settings(task, kind, settings)
    optimizer, data = settings.get("optimizer"), settings.get("data")
    is_own = isinstance(optimizer, optax.GradientTransformation)
    if is_own:
        unused.refuse(OF_OUR_OPTIMIZER, settings, "to an optimiser of your own, which is used as it is")
        settings["optimizer"] = OWN
    if net is not None:
        replaced = (*kind.of_our_network, "precision", "implementation")
        unused.refuse(replaced, settings, "to a network of your own, which is used as it is")
    if not has_folder:
        unused.refuse(["checkpoint_seconds"], settings, "without out, the folder to save in")
    examples = None if data is None else read_examples(data)
    if examples:
        settings["data"] = data if isinstance(data, str) else None
    return changed_task(task, for_task), _Given(net, optimizer if is_own else None, examples, settings)


def _begin(task: TaskConfig, init: PathLike | Trained | None, given: _Given) -> tuple[Trained, Trainer, TrainState]:
    source = init if init is None or isinstance(init, Trained) else load(init, task=type(task), net=given.net)
    if source and isinstance(source.task, Task) != isinstance(task, Task):
        raise ValueError("A pointer network and a summariser cannot start from each other")
    if source and source.recipe.has_own_net and given.net is None:
        raise ValueError("The run to start from has a network of your own. Pass it again as net=.")
    if given.examples:
        unused.check_drawing(task, given.examples, source.task if source else None)
    implied = {}
    if source and not isinstance(task, Task):
        unused.refuse(OF_THE_VOCABULARY, given.settings, "with init, whose vocabulary is kept")
        implied = {"model": source.recipe.model}
    if isinstance(task, Task) and given.examples and "output" in given.examples[0] and task.defines("targets"):
        implied = {"objective": "supervised"}

    def recipe_for(task: TaskConfig) -> Any:
        default = default_recipe(task, implied | given.settings)
        default = default.with_network_of(source.recipe) if source else default
        recipe = changed_recipe(default, given.settings).as_used(given.net is not None)
        unused.check_recipe(recipe, default, given.settings)
        return recipe

    task = _fitted(task, recipe_for(task).seed, given.examples, source)
    # The recipe may depend on what the task has taken from its data.
    run, lesson = plan_course(task, recipe_for(task), given.net, source, given.examples)
    trainer = Trainer(lesson, run.recipe, given.optimizer)
    state = trainer.initial_state(source.params if source else None)
    jax.eval_shape(trainer.train_steps, state, 1, 0.0, 0.0, lesson.data)  # a faulty task must leave no folder
    return run, trainer, state


def _fitted(task: Any, seed: int, examples: list[Example] | None, source: Trained | None) -> Any:
    fitted = (task if examples is None else task.for_data(examples)).for_run(seed)
    return fitted.after(source.task, task) if source and type(source.task) is type(task) else fitted


def _resume(task: TaskConfig, folder: RunFolder, given: _Given) -> tuple[Trained, Trainer, TrainState]:
    saved_task, recipe = folder.settings(task, given.net is not None)
    if given.net is not None and not recipe.has_own_net:
        raise ValueError(f"{folder.path} was not trained with a network of your own. Resume it without net.")
    # The data may have moved; its content is checked below.
    if isinstance(task, Summarize) and task.data:
        saved_task = dataclasses.replace(saved_task, data=task.data)
    asked = [(name, getattr(saved_task, name), x) for name, x in task.differences_from(saved_task).items()]
    asked += [(name, getattr(recipe, name), x) for name, x in given.settings.items() if name != "data"]
    if changes := [f"{name} is {saved!r}, not {x!r}" for name, saved, x in asked if saved != hashable(x)]:
        raise ValueError(
            f"A resumed run keeps its settings: {'; '.join(changes)}. To change them, start a run from it with init."
        )
    examples = given.examples or (read_examples(recipe.data) if getattr(recipe, "data", None) else None)
    earlier = blank_run(saved_task, recipe, given.net, folder.attachments(), recipe.implementation)
    if examples is None and isinstance(task, Task) and earlier.fingerprint is not None:
        raise ValueError(f"{folder.path} was trained on examples from Python. Pass them again as data=.")
    other_data = ValueError(f"The data is not what {folder.path} was trained on. Start a run from it with init.")
    if examples and holdout.fingerprint(examples) != earlier.fingerprint:
        raise other_data
    run, lesson = plan_course(saved_task, recipe, given.net, earlier, examples, is_resumed=True)
    if run.attachments() != earlier.attachments():
        raise other_data
    trainer, (state, history) = Trainer(lesson, recipe, given.optimizer), folder.restore()
    state = with_structure(state, jax.eval_shape(trainer.initial_state, state.params))
    return dataclasses.replace(run, history=history), trainer, state
