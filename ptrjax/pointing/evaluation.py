"""A network's metrics on a set of instances."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import Instance, Mean, Params
from ptrjax.devices.memory import decoding_chunk
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training.algorithms.objectives import teacher_forced
from ptrjax.training.algorithms.returns import cost_metrics
from ptrjax.training.base import Metrics


def num_items(task: Task, instances: Instance) -> int:
    one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), instances)
    return len(jax.eval_shape(task.features, one)[1])


def first(instances: Instance, count: int | None) -> Instance:
    return jax.tree.map(lambda x: x[:count], jax.device_get(instances))


def affordable(task: Task, instances: Instance, work: int, most: int | None = None) -> Instance:
    """As many instances as can be measured for `work` rollouts x steps x items."""
    return first(first(instances, most), max(2, work // num_items(task, instances) ** (3 if task.multi_start else 2)))


def measure(
    net: PointerNet, params: Params, task: Task, instances: Instance, was_taught: bool, symmetries: bool = False
) -> Metrics:
    """Metrics of each instance's greedy path: the best from every start if the task is `multi_start`.

    A teacher that has to search for its answers gives a `loss` only for a network that it taught.
    """
    with_loss = task.defines("targets") and (was_taught or not task.defines("with_answer"))
    return _measurer(net, task, num_items(task, instances), with_loss, symmetries)(params, instances)


@functools.lru_cache(maxsize=16)
def _measurer(
    net: PointerNet, task: Task, size: int, with_loss: bool, symmetries: bool
) -> Callable[[Params, Instance], Metrics]:
    num_starts = size if task.multi_start else 1

    def metrics_of(params: Params, instances: Instance) -> Metrics:
        metrics = {}
        if with_loss:
            scored, taught = teacher_forced(net, params, task, instances)
            metrics["loss"] = jax.vmap(Mean.of)(-scored.log_prob, taught)
        choices, cost = decoding.best_path(net, params, task, instances, num_starts=num_starts, symmetries=symmetries)
        if task.has_cost:
            metrics |= cost_metrics(task, cost, cost < np.inf)
            metrics["feasible_fraction"] = jax.vmap(Mean.of)(cost < np.inf)
        return metrics | jax.vmap(task.metrics)(instances, choices)

    return sharded_map(metrics_of, decoding_chunk(num_starts, size))
