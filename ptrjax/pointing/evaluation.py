"""A network's metrics on a set of instances."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from ptrjax.base import Instance, Mean, Params
from ptrjax.decoding.policy import bind
from ptrjax.decoding.rollout import teach
from ptrjax.decoding.search import Best, Search, num_items_of, run_search
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import Policy
from ptrjax.tasks import Task
from ptrjax.training.algorithms.returns import cost_metrics
from ptrjax.training.base import Metrics


def first(instances: Instance, count: int | None) -> Instance:
    return jax.tree.map(lambda x: x[:count], jax.device_get(instances))


def affordable(task: Task, instances: Instance, work: int) -> Instance:
    """As many instances as can be measured for `work` rollouts x steps x items."""
    return first(instances, max(2, work // num_items_of(task, instances) ** (3 if task.multi_start else 2)))


def measure(net: Policy, params: Params, task: Task, instances: Instance, was_taught: bool, search: Search) -> Metrics:
    """The metrics of each instance's best path.

    A teacher that has to search for its answers gives a `loss` only for a network that it taught.
    """
    with_loss = task.defines("targets") and (was_taught or not task.defines("with_answer"))
    chunk_size = search.chunk_size(task, num_items_of(task, instances))
    best = run_search(net, params, task, instances, search)
    return _program(net, task, with_loss, chunk_size)(params, (instances, best))


@functools.lru_cache(maxsize=16)
def _program(net: Policy, task: Task, with_loss: bool, chunk_size: int) -> Callable[..., Metrics]:
    def metrics_of(params: Params, batch: tuple[Instance, Best]) -> Metrics:
        instances, (choices, cost) = batch
        metrics = {}
        if with_loss:
            policy = bind(net, params, task, instances)
            positions, targets = teach(task, policy.walker)
            metrics["loss"] = jax.vmap(Mean.of)(-policy.score(positions, targets).log_prob, (targets != 0).any(-1))
        if task.has_cost:
            metrics |= cost_metrics(task, cost, cost < np.inf)
            metrics["feasible_fraction"] = jax.vmap(Mean.of)(cost < np.inf)
        return metrics | jax.vmap(task.metrics)(instances, choices)

    return sharded_map(metrics_of, chunk_size)
