"""Setting up and restoring a pointer network's run."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from ptrjax.base import Example, Params
from ptrjax.decoding.policy import init_params
from ptrjax.kernels.dispatch import Implementation
from ptrjax.pointing import datasets, holdout
from ptrjax.pointing.run import Run, from_attachments
from ptrjax.pointing.setup import pointer_setup
from ptrjax.recipes.defaults import default_recipe
from ptrjax.recipes.networks import build_net
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.settings import changed_recipe, changed_task, refuse, split_settings
from ptrjax.runs.system import Request, System, other_data, requested_recipe
from ptrjax.tasks import BUILT_IN, BY_NAME, Task
from ptrjax.tasks.plane import PlaneTask
from ptrjax.tasks.routing import OneRoute
from ptrjax.training.algorithms import ALGORITHMS, Imitate, find_algorithm
from ptrjax.training.algorithms.supervised import Supervised
from ptrjax.training.base import Setup

_OF_DRAWING = ("size", "machines", "capacity", "fill", "train_fraction", "variant", "limit")
_OF_TRAINING = ("min_size", "clustered_fraction", "capacity_spread", "varied_fraction", "directed_fraction")


class Pointing(System[Task, Recipe, Run]):
    """A policy that points at the items of a `Task`."""

    task_type, recipe_type = Task, Recipe

    def begin(self, task: Task, request: Request, source: Run | None) -> tuple[Run, Setup]:
        examples = _examples(task, request)
        if examples:
            _check_drawing(task, examples, source.task if source else None)
        has_outputs = examples and "output" in examples[0] and task.defines("targets")
        wanted = ({"objective": "supervised"} if has_outputs else {}) | request.settings
        wanted = ({"decoder": source.recipe.decoder} if source else {}) | wanted
        if "net" in request.objects:  # no recipe for a special decoder suits it
            wanted.setdefault("decoder", Recipe.decoder)
        own = request.objects.get("objective")
        if own and issubclass(find_algorithm(own), Supervised):
            wanted["objective"] = "supervised"

        given, seed = task, changed_recipe(default_recipe(task, wanted), request.settings).seed
        task = (task.for_data(examples) if examples else task).for_run(seed)
        task = task.after(source.task, given) if source and type(source.task) is type(task) else task
        # The recipe may depend on what the task has taken from its data.
        recipe, changes = requested_recipe(default_recipe(task, wanted), request, source)
        kind = find_algorithm(own or recipe.objective)
        idle = {name for x in ALGORITHMS.values() for name in x.settings} - set(kind.settings)
        refuse(sorted(idle), changes, f"where objective is {recipe.objective}")

        imitates = issubclass(kind, Imitate)
        net = request.objects.get("net") or build_net(recipe)
        run = Run(task, recipe, net, None, [], train_hashes=source.train_hashes if source else ())
        return _with_data(
            run, request, examples and datasets.split(task, examples, run.train_hashes, imitates=imitates)
        )

    def resume(self, saved: Run, task: Task, request: Request) -> tuple[Run, Setup]:
        examples = _examples(saved.task, request, saved.recipe.data)
        if examples is None and saved.fingerprint is not None:
            raise ValueError(f"{saved.path} was trained on examples from Python. Pass them again as data=.")
        if examples and holdout.fingerprint(examples) != saved.fingerprint:
            raise other_data(saved)
        return _with_data(
            saved, request, examples and datasets.split(saved.task, examples, saved.train_hashes, is_resumed=True)
        )

    def restore(
        self, task: Task, recipe: Recipe, net: Any, texts: dict[str, str], implementation: Implementation
    ) -> Run:
        net = net or build_net(dataclasses.replace(recipe, implementation=implementation))
        return Run(task, recipe, net, None, [], **from_attachments(texts))

    def tested_on(self, run: Run, settings: Mapping[str, Any]) -> Task:
        named = {f"task.{name.removeprefix('task.')}": x for name, x in settings.items()}
        settings = split_settings(run.task, Recipe, named)[0]
        if run.fingerprint is not None and type(run.task) in BY_NAME.values():  # these read examples of any size
            return super().tested_on(run, settings)
        if type(run.task) in BUILT_IN.values() and isinstance(run.task, PlaneTask):
            refuse(_OF_TRAINING, settings, "to the test set, only to training")
            settings["min_size"] = None
        return changed_task(run.task, settings)

    def parameter_shapes(self, run: Run) -> Params | None:
        needs_example = run.fingerprint is not None and (run.task.defines("read") or not run.task.defines("sample"))
        if needs_example and not run.held_out:
            return None  # it keeps none to tell the features' width from
        instances = datasets.stack(run.task, run.held_out[:1]) if needs_example else None
        return jax.eval_shape(lambda: init_params(run.net, run.task, jax.random.key(0), instances))


def _examples(task: Task, request: Request, saved_file: str | None = None) -> list[Example] | None:
    data = request.objects.get("data", request.settings.get("data") or saved_file)
    return None if data is None else datasets.examples_for(task, data)


def _with_data(run: Run, request: Request, dataset: Any) -> tuple[Run, Setup]:
    if dataset:
        run = dataclasses.replace(
            run, held_out=dataset.held_out, fingerprint=dataset.fingerprint, train_hashes=dataset.train_hashes
        )
    objective, validation = map(request.objects.get, ("objective", "validation"))
    return run, pointer_setup(run.net, run.task, run.recipe, dataset, objective, validation, run.train_hashes)


def _check_drawing(task: Task, examples: Sequence[Example], earlier: Task | None) -> None:
    """Examples replace the instances that a built-in task draws. A `size` may only repeat what they show.

    The task of an `earlier` run, which this one starts from, may be passed as it is.
    """
    if type(task) not in BUILT_IN.values() or task == earlier:
        return
    sizes = {len(example.get("items", ())) for example in examples}
    sizes |= {size - 1 for size in sizes} if isinstance(task.rule, OneRoute) else set()  # less the depot
    defaults = type(task)().settings()
    idle = [name for name, x in task.stated().items() if (x not in sizes if name == "size" else x != defaults[name])]
    refuse(_OF_DRAWING + _OF_TRAINING, idle, "to examples from data, which are trained on as they are")
