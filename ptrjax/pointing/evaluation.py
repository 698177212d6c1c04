"""A network's metrics on a set of instances."""

import dataclasses
import inspect

import jax
import numpy as np

from ptrjax.base import Instance, Mean, Params
from ptrjax.decoding.best import Best
from ptrjax.decoding.policy import bind
from ptrjax.decoding.rollout import teach
from ptrjax.decoding.search import Search, num_items_of, run_search, step_work
from ptrjax.nets import Policy
from ptrjax.pointing.datasets import count_of
from ptrjax.tasks import Task
from ptrjax.training.algorithms.returns import cost_metrics
from ptrjax.training.base import Metrics

_MOST_TESTED = 100_000


def first(instances: Instance, count: int | None) -> Instance:
    return jax.tree.map(lambda x: x[:count], jax.device_get(instances))


def drawn_tests(task: Task, count: int | None) -> Instance:
    """The task's test set, with `count` instances if it can be of any size."""
    if count and count > _MOST_TESTED:
        raise ValueError(f"count must be from 1 to {_MOST_TESTED:,}, not {count:,}")
    takes_count = "count" in inspect.signature(task.test_set).parameters
    return task.test_set(count) if takes_count and count and count % 1 == 0 else task.test_set()


def standard_error(values: np.ndarray) -> float:
    """Of their mean."""
    return float(np.std(values, ddof=1, dtype=np.float64) / np.sqrt(len(values)))


def affordable(net: Policy, task: Task, instances: Instance, work: int) -> Instance:
    """As many instances as can be measured for `work` rollouts x steps x items."""
    return first(instances, _affordable_count(net, task, instances, work))


def affordable_tests(net: Policy, task: Task, work: int, most: int = _MOST_TESTED) -> Instance:
    """The same of the task's test set. One that comes from `sample` is drawn no further, as that can take minutes."""
    if task.defines("test_set"):
        return affordable(net, task, first(task.test_set(), most), work)
    shapes = jax.eval_shape(task.test_set)
    return first(task.test_set(min(most, count_of(shapes), _affordable_count(net, task, shapes, work))), None)


def _affordable_count(net: Policy, task: Task, instances: Instance, work: int) -> int:
    size = num_items_of(task, instances)
    return max(2, work // (Search().num_starts(task, size, net) * size * step_work(net, size)))


def measure(
    net: Policy,
    params: Params,
    task: Task,
    instances: Instance,
    was_taught: bool,
    search: Search,
    seeds: np.ndarray | None = None,
) -> Metrics:
    """The metrics of each instance's best path.

    A teacher that has to search for its answers gives a `loss` only for a network that it taught.
    """
    with_loss = task.defines("targets") and (was_taught or not task.defines("with_answer"))
    return run_search(net, params, task, instances, search, seeds=seeds, report=_Report(net, task, with_loss))


@dataclasses.dataclass(frozen=True)
class _Report:
    """A record and not a closure, so that equal ones share a compiled program."""

    net: Policy
    task: Task
    with_loss: bool

    def __call__(self, params: Params, instances: Instance, best: Best) -> Metrics:
        task, metrics = self.task, {}
        if self.with_loss:
            policy = bind(self.net, params, task, instances)
            positions, targets = teach(task, policy.walker)
            metrics["loss"] = jax.vmap(Mean.of)(-policy.score(positions, targets).log_prob, (targets != 0).any(-1))
        if task.has_cost:
            metrics |= cost_metrics(task, best.cost, best.cost < np.inf)
            metrics["feasible_fraction"] = jax.vmap(Mean.of)(best.cost < np.inf)
        return metrics | jax.vmap(task.metrics)(instances, best.choices)
