"""Making runs and opening them."""

import dataclasses
import json
import time
from pathlib import Path
from typing import Any

import jax

from ptrjax.formats.text import PathLike
from ptrjax.kernels import Implementation
from ptrjax.nets import PointerNet, SummaryNet
from ptrjax.tasks import Summarize
from ptrjax.tasks.task import Settings
from ptrjax.training import Run, Trainer, default_recipe, with_settings
from ptrjax.training.run import Trained
from ptrjax.training.run_folder import RunFolder, parse_settings, with_structure
from ptrjax.training.step import TrainState
from ptrjax.training.systems import blank_run, plan_course
from ptrjax.training.weights import read_weights

Net = PointerNet | SummaryNet


def train(
    task: Settings,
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
        resume: continue the run in `out`, with the settings that it has saved.
        init: start from this run's parameters, with its network's settings.
        net: a network of your own, in place of the one that the settings describe.
        settings: any field of the task or of its recipe, such as `steps`, `minutes` and `seed`.
    """
    started = time.monotonic()
    if not isinstance(task, Settings):
        raise TypeError(f"task must be an instance of a Task, such as ptrjax.tasks.Sort(), not {task!r}")
    folder = None if out is None else RunFolder(Path(out))
    if not resume:
        run, trainer, state = _begin(task, folder, init, net, settings)
    elif folder is None or init is not None:
        raise ValueError("To resume, give the run's folder as out, and no init")
    else:
        run, trainer, state = _resume(task, folder, net, settings)
    state = trainer.fit(state, run.history, started, folder.save if folder else None, progress_bar)
    run = dataclasses.replace(run, params=jax.device_get(state.params), path=folder.path if folder else None)
    if folder:
        folder.save_weights(run.params, run.history)
        run.plot().savefig(folder.path / "training.png")
    return run


def load(
    path: PathLike,
    *,
    task: Settings | type[Settings] | None = None,
    net: Net | None = None,
    implementation: Implementation = "auto",
) -> Any:
    """Opens a run's folder or its `weights.npz`. It imports nothing, so pass a task or network of your own again."""
    path = Path(path)
    if path.is_file():
        params, texts = read_weights(path)
        settings = parse_settings(texts["settings.json"], path, task, net is not None)
        history = json.loads(texts["metrics.json"])
    else:
        folder = RunFolder(path)
        settings, texts = folder.settings(task, net is not None), folder.attachments()
        (params, *_), history = folder.restore()
    run = blank_run(*settings, net, texts, implementation)
    return dataclasses.replace(run, params=params, history=history, path=path)


def pretrained(task: str, *, implementation: Implementation = "auto") -> Run:
    """The "tsp" or "cvrp" model that comes with ptrjax."""
    if task not in ("tsp", "cvrp"):
        raise ValueError(f"ptrjax comes with weights for tsp and cvrp, not {task!r}")
    return load(Path(__file__).parents[1] / "weights" / f"{task}.npz", implementation=implementation)


def _begin(
    task: Settings, folder: RunFolder | None, init: PathLike | Trained | None, net: Net | None, settings: dict[str, Any]
) -> tuple[Trained, Trainer, TrainState]:
    if folder:
        folder.check_unused()
    source = init if init is None or isinstance(init, Trained) else load(init, task=task, net=net)
    recipe = default_recipe(task, settings.get("model", source and getattr(source.recipe, "model", None)))
    if source and type(source.recipe) is not type(recipe):
        raise ValueError("A pointer network and a summariser cannot start from each other")
    task, recipe = with_settings(task, recipe.with_network_of(source.recipe) if source else recipe, settings)
    if source and type(source.task) is type(task):
        # What the source drew for its run, such as a hold-out, must stay: its parameters have seen the rest.
        drawn = [name for name, value in task.for_run(recipe.seed).settings().items() if value != task.settings()[name]]
        task = dataclasses.replace(task, **{name: getattr(source.task, name) for name in drawn})
    run, lesson = plan_course(task.for_run(recipe.seed), recipe, net, source)
    trainer = Trainer(lesson, run.recipe)
    state = trainer.initial_state(source.params if source else None)
    if folder:
        folder.create(run, own_net=net is not None)
        folder.save(state, [])
    return run, trainer, state


def _resume(
    task: Settings, folder: RunFolder, net: Net | None, settings: dict[str, Any]
) -> tuple[Trained, Trainer, TrainState]:
    saved_task, recipe = folder.settings(task, net is not None)
    saved = dataclasses.asdict(recipe) | saved_task.settings()
    stated = {f.name: getattr(task, f.name) for f in dataclasses.fields(task) if getattr(task, f.name) != f.default}
    stated |= settings
    if "data" in stated and isinstance(saved_task, Summarize):  # it may have moved; its content is checked below
        saved_task = Summarize(stated.pop("data"))
    changes = [f"{key} is {saved.get(key)!r}, not {x!r}" for key, x in stated.items() if saved.get(key) != x]
    if changes:
        raise ValueError(
            f"A resumed run keeps its settings: {'; '.join(changes)}. To change them, start a run from it with init."
        )
    earlier = blank_run(saved_task, recipe, net, folder.attachments(), recipe.implementation)
    run, lesson = plan_course(saved_task, recipe, net, earlier)
    if run.attachments() != earlier.attachments():
        raise ValueError(f"The data is not what {folder.path} was trained on. Start a run from it with init.")
    trainer, (state, history) = Trainer(lesson, recipe), folder.restore()
    template = jax.eval_shape(trainer.optimizer.init, state.params)
    state = state._replace(optimizer_state=with_structure(state.optimizer_state, template))
    return dataclasses.replace(run, history=history), trainer, state
