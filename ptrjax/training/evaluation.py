"""A network's metrics on a set of instances."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import Instance, Mean, Params
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training.objectives import Metrics, teacher_forced
from ptrjax.training.sharding import decoding_chunk, over_instances


def num_items(task: Task) -> int:
    return jax.eval_shape(lambda: task.features(task.sample(jax.random.key(0)))).mask.shape[0]


def first_instances(task: Task, count: int | None) -> Instance:
    return jax.tree.map(lambda x: x[:count], jax.device_get(task.test_set()))


def affordable_count(task: Task, work: int) -> int:
    """How many instances can be measured for `work` rollouts x steps x items."""
    return max(2, work // num_items(task) ** (3 if task.defines("cost") else 2))


def means(metrics: Metrics) -> dict[str, float]:
    """Leaves out a metric that applied to nothing."""
    sums = {name: [float(np.sum(x, dtype=np.float64)) for x in mean] for name, mean in metrics.items()}
    return {name: total / weight for name, (total, weight) in sums.items() if weight}


@functools.lru_cache(maxsize=16)
def measurer(net: PointerNet, task: Task, symmetries: bool = False) -> Callable[[Params, Instance], Metrics]:
    """Metrics of each instance: of the best greedy rollout from every start if the task has a cost, else of one."""
    size = num_items(task)
    num_starts = size if task.defines("cost") else 1

    def measure(params: Params, instances: Instance) -> Metrics:
        metrics = {}
        if task.defines("targets"):
            scored, taught = teacher_forced(net, params, task, instances)
            metrics["loss"] = jax.vmap(Mean.of)(-scored.log_prob, taught)
        if task.defines("cost"):
            choices, cost = decoding.best_path(net, params, task, instances, num_starts=size, symmetries=symmetries)
            metrics["cost"] = jax.vmap(Mean.of)(cost, cost < np.inf)
            metrics["feasible_fraction"] = jax.vmap(Mean.of)(cost < np.inf)
        else:
            choices = decoding.decode(net, params, task, instances).choices[:, 0]
        return metrics | jax.vmap(task.metrics)(instances, choices)

    return over_instances(measure, decoding_chunk(num_starts, size))
