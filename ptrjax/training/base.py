"""The contracts between the training loop and what it trains."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from ptrjax.base import Instance, Mean, Params
from ptrjax.training.algorithms.baselines import Baseline
from ptrjax.training.epochs import Slot

Record = dict[str, float]
Metrics = dict[str, Mean]
Objective = Callable[[Params, Instance, Array, Any], tuple[Array, Metrics]]


class TrainState(NamedTuple):
    params: Params
    optimizer_state: Any
    key: Array  # raw key data; with `step` it fixes the data that comes next
    step: Array
    baseline: Any = ()


class Setup(NamedTuple):
    init: Callable[[Array], Params]
    draw: Callable[[Any, Slot], Instance]  # from `data`, on the device
    objective: Objective
    chunk_size: int  # instances that a device works on at once, unless the recipe says
    validate: Callable[[Params], Metrics]
    data: Any = ()  # arrays that stay on every device
    baseline: Baseline = Baseline()


def means(metrics: Metrics) -> dict[str, float]:
    """Leaves out a metric that applied to nothing."""
    sums = {name: [float(np.sum(x, dtype=np.float64)) for x in mean] for name, mean in metrics.items()}
    return {name: total / weight for name, (total, weight) in sums.items() if weight}
