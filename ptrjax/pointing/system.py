"""Setting up and restoring a pointer network's run."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from ptrjax.base import Example, Instance, Params
from ptrjax.decoding.policy import init_params
from ptrjax.decoding.search import Search, num_items_of
from ptrjax.devices.memory import training_chunk
from ptrjax.formats.examples import read_examples
from ptrjax.kernels.dispatch import Implementation
from ptrjax.nets import Policy
from ptrjax.pointing import datasets, holdout
from ptrjax.pointing.datasets import Dataset
from ptrjax.pointing.evaluation import affordable, first, measure
from ptrjax.pointing.run import Run, from_attachments
from ptrjax.recipes.defaults import default_recipe
from ptrjax.recipes.networks import build_net
from ptrjax.recipes.pointing import Recipe
from ptrjax.recipes.settings import changed_recipe, refuse
from ptrjax.runs.system import Request, System, other_data, requested_recipe
from ptrjax.tasks import BUILT_IN, CVRP, Task
from ptrjax.training.algorithms import ALGORITHMS, Objective, find_algorithm
from ptrjax.training.algorithms.supervised import Supervised
from ptrjax.training.base import Metrics, Setup
from ptrjax.training.epochs import Slot, row_for

_VALIDATION_WORK = 2**23  # rollouts x steps x items in the whole of one validation
_MOST_VALIDATED, _MOST_VALIDATED_FROM_ALL_STARTS = 512, 64
_OF_DRAWING = ("size", "min_size", "clustered_fraction", "capacity", "capacity_spread", "fill", "train_fraction")


class Pointing(System[Task, Recipe, Run]):
    """A policy that points at the items of a `Task`."""

    task_type, recipe_type = Task, Recipe

    def begin(self, task: Task, request: Request, source: Run | None) -> tuple[Run, Setup]:
        examples = _examples(request)
        if examples:
            _check_drawing(task, examples, source.task if source else None)
        has_outputs = examples and "output" in examples[0] and task.defines("targets")
        wanted = ({"objective": "supervised"} if has_outputs else {}) | request.settings
        own = request.objects.get("objective")
        if own and issubclass(find_algorithm(own), Supervised):
            wanted["objective"] = "supervised"

        given, seed = task, changed_recipe(default_recipe(task, wanted), request.settings).seed
        task = (task.for_data(examples) if examples else task).for_run(seed)
        task = task.after(source.task, given) if source and type(source.task) is type(task) else task
        # The recipe may depend on what the task has taken from its data.
        recipe, changes = requested_recipe(default_recipe(task, wanted), request, source)
        idle = {name for x in ALGORITHMS.values() for name in x.settings}
        idle -= set(find_algorithm(own or recipe.objective).settings)
        refuse(sorted(idle), changes, f"where objective is {recipe.objective}")

        net = request.objects.get("net") or build_net(recipe)
        run = Run(task, recipe, net, None, [], train_hashes=source.train_hashes if source else ())
        return _with_data(run, request, examples and datasets.split(task, examples, run.train_hashes))

    def resume(self, saved: Run, task: Task, request: Request) -> tuple[Run, Setup]:
        examples = _examples(request, saved.recipe.data)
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

    def parameter_shapes(self, run: Run) -> Params | None:
        if not run.held_out and run.fingerprint is not None:
            return None  # it keeps no example to tell the features' width from
        instances = datasets.stack(run.task, run.held_out[:1]) if run.held_out else None
        return jax.eval_shape(lambda: init_params(run.net, run.task, jax.random.key(0), instances))


def pointer_setup(
    net: Policy, task: Task, recipe: Recipe, dataset: Dataset | None = None, own: Objective | None = None
) -> Setup:
    """Trains on instances that the task draws, or on a dataset's. `own` takes the place of the recipe's objective."""
    if dataset is None:
        data, tested = (), task.test_set()
    else:
        held_out = dataset.held_out[:_MOST_VALIDATED]
        data, tested = dataset.training, datasets.stack(task, held_out) if held_out else None
    some = first(data if dataset else tested, 1)
    most = _MOST_VALIDATED_FROM_ALL_STARTS if task.multi_start else _MOST_VALIDATED
    tested = None if tested is None else affordable(task, first(tested, most), _VALIDATION_WORK)
    size = num_items_of(task, some)
    algorithm = find_algorithm(own or recipe.objective)(
        net, task, recipe, size, None if dataset else task.usual_steps()
    )

    def draw(data: Any, slot: Slot) -> Instance:
        if dataset is None:
            return task.sample(slot.key)
        row = row_for(slot, datasets.count_of(data), recipe.batch_size)
        return jax.tree.map(lambda x: x[row], data)

    def validate(params: Params) -> Metrics:
        metrics = (
            {} if tested is None else measure(net, params, task, tested, recipe.objective == "supervised", Search())
        )
        return {f"test_{name}": x for name, x in metrics.items()}

    chunk_size = training_chunk(algorithm.num_rollouts, size)
    return Setup(lambda key: init_params(net, task, key, some), draw, algorithm, chunk_size, validate, data)


def _examples(request: Request, saved_file: str | None = None) -> list[Example] | None:
    data = request.objects.get("data", request.settings.get("data") or saved_file)
    return None if data is None else read_examples(data)


def _with_data(run: Run, request: Request, dataset: Any) -> tuple[Run, Setup]:
    if dataset:
        run = dataclasses.replace(
            run, held_out=dataset.held_out, fingerprint=dataset.fingerprint, train_hashes=dataset.train_hashes
        )
    return run, pointer_setup(run.net, run.task, run.recipe, dataset, request.objects.get("objective"))


def _check_drawing(task: Task, examples: Sequence[Example], earlier: Task | None) -> None:
    """Examples replace the instances that a built-in task draws. A `size` may only repeat what they show.

    The task of an `earlier` run, which this one starts from, may be passed as it is.
    """
    if type(task) not in BUILT_IN.values() or task == earlier:
        return
    sizes = {len(example.get("items", ())) for example in examples}
    sizes |= {size - 1 for size in sizes} if isinstance(task, CVRP) else set()  # less the depot
    defaults = type(task)().settings()
    idle = [name for name, x in task.stated().items() if (x not in sizes if name == "size" else x != defaults[name])]
    refuse(_OF_DRAWING, idle, "to examples from data, which are trained on as they are")
