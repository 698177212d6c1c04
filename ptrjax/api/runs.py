"""Making runs and opening them."""

import dataclasses
import json
import time
from pathlib import Path
from typing import Any

import jax

from ptrjax.formats.text import PathLike
from ptrjax.kernels import Implementation
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training import Run, Trainer, build_net, default_recipe, with_settings
from ptrjax.training.run import Record
from ptrjax.training.run_folder import RunFolder, parse_settings, with_structure
from ptrjax.training.step import TrainState
from ptrjax.training.weights import read_weights


def train(
    task: Task,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    init: PathLike | Run | None = None,
    net: PointerNet | None = None,
    progress_bar: bool = True,
    **settings: Any,
) -> Run:
    """Trains a pointer network on a task.

    Args:
        out: a new or empty folder for the checkpoints, settings and curves. Without it nothing is written.
        resume: continue the run in `out`, with the settings that it has saved.
        init: start from this run's parameters, with its network's settings.
        net: a network of your own, in place of the one that the settings describe.
        settings: any field of the task or of `ptrjax.training.Recipe`, such as `steps`, `minutes` and `seed`.
    """
    started = time.monotonic()
    if not isinstance(task, Task):
        raise TypeError(f"task must be an instance of a Task, such as ptrjax.tasks.Sort(), not {task!r}")
    folder = None if out is None else RunFolder(Path(out))
    if not resume:
        trainer, state, history = _begin(task, folder, init, net, settings)
    elif folder is None or init is not None:
        raise ValueError("To resume, give the run's folder as out, and no init")
    else:
        trainer, state, history = _resume(task, folder, net, settings)
    state = trainer.fit(state, history, started, folder.save if folder else None, progress_bar)
    run = Run(
        trainer.task,
        trainer.recipe,
        trainer.net,
        jax.device_get(state.params),
        history,
        folder.path if folder else None,
    )
    if folder:
        folder.save_weights(run.params, history)
        run.plot().savefig(folder.path / "training.png")
    return run


def load(
    path: PathLike,
    *,
    task: Task | type[Task] | None = None,
    net: PointerNet | None = None,
    implementation: Implementation = "auto",
) -> Run:
    """Opens a run's folder or its `weights.npz`. It imports nothing, so pass a task or network of your own again."""
    path = Path(path)
    if path.is_file():
        settings, params, records = read_weights(path)
        (task, recipe), history = parse_settings(settings, path, task, net is not None), json.loads(records)
    else:
        task, recipe = RunFolder(path).settings(task, net is not None)
        state, history = RunFolder(path).restore()
        params = state.params
    # Which kernels ran in training says nothing about this machine.
    net = net or build_net(dataclasses.replace(recipe, implementation=implementation))
    return Run(task, recipe, net, params, history, path)


def pretrained(task: str, *, implementation: Implementation = "auto") -> Run:
    """The "tsp" or "cvrp" model that comes with ptrjax."""
    if task not in ("tsp", "cvrp"):
        raise ValueError(f"ptrjax comes with weights for tsp and cvrp, not {task!r}")
    return load(Path(__file__).parents[1] / "weights" / f"{task}.npz", implementation=implementation)


def _begin(
    task: Task, folder: RunFolder | None, init: PathLike | Run | None, net: PointerNet | None, settings: dict[str, Any]
) -> tuple[Trainer, TrainState, list[Record]]:
    if folder:
        folder.check_unused()
    source = init if init is None or isinstance(init, Run) else load(init, task=task, net=net)
    recipe = default_recipe(task)
    task, recipe = with_settings(task, recipe.with_network_of(source.recipe) if source else recipe, settings)
    if source and type(source.task) is type(task):
        # What the source drew for its run, such as a hold-out, must stay: its parameters have seen the rest.
        drawn = [name for name, value in task.for_run(recipe.seed).settings().items() if value != task.settings()[name]]
        task = dataclasses.replace(task, **{name: getattr(source.task, name) for name in drawn})
    trainer = Trainer(net or build_net(recipe), task.for_run(recipe.seed), recipe)
    state = trainer.initial_state(source.params if source else None)
    if folder:
        folder.create(trainer.task, recipe, own_net=net is not None)
        folder.save(state, [])
    return trainer, state, []


def _resume(
    task: Task, folder: RunFolder, net: PointerNet | None, settings: dict[str, Any]
) -> tuple[Trainer, TrainState, list[Record]]:
    saved_task, recipe = folder.settings(task, net is not None)
    saved = dataclasses.asdict(recipe) | saved_task.settings()
    stated = {f.name: getattr(task, f.name) for f in dataclasses.fields(task) if getattr(task, f.name) != f.default}
    changes = [
        f"{key} is {saved.get(key)!r}, not {x!r}" for key, x in (stated | settings).items() if saved.get(key) != x
    ]
    if changes:
        raise ValueError(
            f"A resumed run keeps its settings: {'; '.join(changes)}. To change them, start a run from it with init."
        )
    trainer = Trainer(net or build_net(recipe), saved_task, recipe)
    state, history = folder.restore()
    template = jax.eval_shape(trainer.optimizer.init, state.params)
    return trainer, state._replace(optimizer_state=with_structure(state.optimizer_state, template)), history
