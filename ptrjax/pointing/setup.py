"""What the training loop needs of a policy, a task and their data."""

from collections.abc import Sequence
from typing import Any

import jax

from ptrjax.base import Instance, Params
from ptrjax.decoding.policy import init_params
from ptrjax.decoding.search import Search, num_items_of
from ptrjax.devices.memory import training_chunk
from ptrjax.nets import Policy
from ptrjax.pointing import datasets
from ptrjax.pointing.datasets import Dataset
from ptrjax.pointing.evaluation import affordable, affordable_tests, first, measure
from ptrjax.pointing.holdout import TrainedOn
from ptrjax.pointing.labels import Labels, makes_labels
from ptrjax.pointing.solutions import given_paths
from ptrjax.pointing.validation import selection_by, validation_set
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import Task
from ptrjax.training.algorithms import Imitate, Objective, PolicyAlgorithm, Supervised, find_algorithm
from ptrjax.training.base import Metrics, Setup
from ptrjax.training.epochs import Slot, row_for

_VALIDATION_WORK = 2**23  # rollouts x steps x items in the whole of one validation
_MOST_VALIDATED, _MOST_VALIDATED_FROM_ALL_STARTS = 512, 64


def pointer_setup(
    net: Policy,
    task: Task,
    recipe: Recipe,
    dataset: Dataset | None = None,
    own: Objective | None = None,
    validation: Any = None,
    train_hashes: Sequence[TrainedOn] = (),
) -> Setup:
    """Trains on instances that the task draws, or on a dataset's.

    `own` and `validation` take the place of the recipe's objective and validation set.
    """
    has_labels = makes_labels(task, recipe, dataset)
    most = _MOST_VALIDATED_FROM_ALL_STARTS if task.multi_start else _MOST_VALIDATED
    data: Any
    if dataset is None:
        data, tested = (), affordable_tests(net, task, _VALIDATION_WORK, most)
    else:
        data, tested = dataset.training, None
        if held_out := dataset.held_out[:_MOST_VALIDATED]:
            tested = affordable(net, task, first(datasets.stack(task, held_out), most), _VALIDATION_WORK)
    some = first(data if dataset else tested, 1)
    size, kind = num_items_of(task, some), find_algorithm(own or recipe.objective)
    if recipe.validation is None:  # the curves then show a few test instances, which decide nothing
        prefix, selection = "test", None
    else:
        given = recipe.validation if validation is None else validation
        tested = jax.device_get(validation_set(task, given, some, dataset.examples if dataset else None, train_hashes))
        prefix, selection = "val", selection_by(recipe, tested)

    labels = Labels(task, recipe) if has_labels else None
    if labels:
        algorithm: PolicyAlgorithm = Supervised(net, labels.task, recipe, labels.slots, None, labels.example)
    else:
        algorithm = kind(net, task, recipe, size, None if dataset else task.usual_steps(), some)
        data = (data, given_paths(task, dataset)) if issubclass(kind, Imitate) else data

    def draw(data: Any, slot: Slot) -> Instance:
        if dataset is None:
            return labels.draw(slot) if labels else task.sample(slot.key)
        row = row_for(slot, datasets.count_of(data), recipe.batch_size)
        return jax.tree.map(lambda x: x[row], data)

    def validate(params: Params) -> Metrics:
        was_taught = recipe.objective == "supervised"
        metrics = {} if tested is None else measure(net, params, task, tested, was_taught, Search())
        return {f"{prefix}_{name}": x for name, x in metrics.items()}

    chunk_size = training_chunk(algorithm.num_rollouts, size)
    return Setup(lambda key: init_params(net, task, key, some), draw, algorithm, chunk_size, validate, data, selection)
