"""What the training loop needs of a network and its data, and that of a pointer network on a task."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array

from ptrjax import decoding
from ptrjax.base import Instance, Params
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training import sharding
from ptrjax.training.evaluation import affordable_count, first_instances, measurer, num_items
from ptrjax.training.objectives import Metrics, Objective, build_objective
from ptrjax.training.recipes import Recipe


class Slot(NamedTuple):
    """One instance's place in a run."""

    key: Array  # its own
    run_key: Array
    step: Array
    row: Array  # in the batch


class Lesson(NamedTuple):
    init: Callable[[Array], Params]
    draw: Callable[[Any, Slot], Instance]  # from `data`, on the device
    objective: Objective
    chunk_size: int  # instances that a device works on at once, unless the recipe says
    validate: Callable[[Params], Metrics]
    data: Any = ()  # arrays that stay on every device


def pointer_lesson(net: PointerNet, task: Task, recipe: Recipe) -> Lesson:
    size = num_items(task)
    num_rollouts = 1 if recipe.objective == "supervised" else recipe.num_rollouts or size
    objective = build_objective(net, task, recipe)
    instances = first_instances(task, min(affordable_count(task, 2**23), 64 if task.defines("cost") else 512))
    return Lesson(
        lambda key: decoding.init_params(net, task, key),
        lambda _, slot: task.sample(slot.key),
        objective,
        sharding.training_chunk(num_rollouts, size),
        lambda params: {f"test_{name}": x for name, x in measurer(net, task, False)(params, instances).items()},
    )
