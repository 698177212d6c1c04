"""What the training loop needs of a network and its data, and that of a pointer network on a task."""

from typing import Any

import jax

from ptrjax import decoding
from ptrjax.base import Instance, Params
from ptrjax.devices.memory import training_chunk
from ptrjax.nets import PointerNet
from ptrjax.pointing.datasets import Dataset, count_of, stack
from ptrjax.pointing.evaluation import affordable, measure, num_items
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import Task
from ptrjax.training.algorithms.baselines import build_baseline
from ptrjax.training.algorithms.objectives import build_objective
from ptrjax.training.base import Metrics, Setup
from ptrjax.training.epochs import Slot, row_for


def pointer_setup(net: PointerNet, task: Task, recipe: Recipe, dataset: Dataset | None = None) -> Setup:
    """On instances that the task draws, or on a dataset's."""
    is_supervised = recipe.objective == "supervised"
    if dataset is None:
        data, tested = (), task.test_set()
    else:
        data, tested = dataset.training, stack(task, dataset.held_out[:512]) if dataset.held_out else None
    some = jax.tree.map(lambda x: x[:1], jax.device_get(data if dataset else tested))
    tested = None if tested is None else affordable(task, tested, 2**23, 64 if task.multi_start else 512)
    size = num_items(task, some)
    baseline = build_baseline(net, task, recipe, size)

    def draw(data: Any, slot: Slot) -> Instance:
        if dataset is None:
            return task.sample(slot.key)
        row = row_for(slot, count_of(data), recipe.batch_size)
        return jax.tree.map(lambda x: x[row], data)

    def validate(params: Params) -> Metrics:
        metrics = {} if tested is None else measure(net, params, task, tested, is_supervised)
        return {f"test_{name}": x for name, x in metrics.items()}

    return Setup(
        lambda key: decoding.init_params(net, task, key, some),
        draw,
        build_objective(net, task, recipe, baseline, None if dataset else task.usual_steps()),
        training_chunk(1 if is_supervised else recipe.num_rollouts or size, size),
        validate,
        data,
        baseline,
    )
