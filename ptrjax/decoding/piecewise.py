"""The search's last stage for a window policy: a task's best paths, improved piece by piece."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ptrjax.base import NONE, Instance, Params
from ptrjax.decoding.best import Best, better, cheapest, with_costs
from ptrjax.decoding.policy import walker_for
from ptrjax.decoding.rebuilding import rebuild
from ptrjax.decoding.rollout import follow
from ptrjax.devices.sharding import sharded_map
from ptrjax.nets import Policy
from ptrjax.tasks import Task
from ptrjax.tasks.pieces import check_rule

_AT_ONCE = 16  # instances


def improve_by_pieces(
    net: Policy,
    params: Params,
    task: Task,
    instances: Instance,
    passes: int | None,
    seconds: float | None,
    seeds: np.ndarray,
    best: Best,
) -> Best:
    """Ends after `passes`, or after `seconds` for each instance, whichever is first. Compiling is not counted."""
    check_rule(task)
    instances, choices = jax.device_get(instances), np.array(best.choices)
    origins = np.broadcast_to(jax.vmap(task.rule.origin)(instances), len(seeds))
    feasible = np.flatnonzero(best.cost < np.inf)
    at_once = 1 if seconds else _AT_ONCE
    for start in range(0, len(feasible), at_once):
        rows = feasible[start : start + at_once]
        graphs = [task.graph(jax.tree.map(lambda x, row=row: x[row], instances)) for row in rows]
        paths = [np.extract((x := np.append(origins[row], choices[row])) >= 0, x) for row in rows]
        run = functools.partial(rebuild, net, params, graphs, paths, seeds[rows].tolist())
        if seconds and not start:
            run([1e-9])  # compiles
        found = run([passes or math.inf] * len(rows), seconds and time.monotonic() + seconds)
        for row, path in zip(rows, found, strict=True):
            steps = path if origins[row] == NONE else np.roll(path, -(path == origins[row]).argmax())[1:]
            choices[row] = np.pad(steps, (0, choices.shape[1] - len(steps)), constant_values=NONE)
    return _judge(task)(None, (instances, best, choices))


@functools.lru_cache(maxsize=16)
def _judge(task: Task) -> Callable[..., Any]:
    """The task's own rule and cost have the last word."""

    def judge(_: None, batch: tuple[Instance, Best, jax.Array]) -> Best:
        instances, best, choices = batch
        return better(
            best, cheapest(with_costs(task, instances, follow(walker_for(task, instances), choices[:, None])))
        )

    return sharded_map(judge, _AT_ONCE)
