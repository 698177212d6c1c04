"""The contracts between the training loop and what it trains."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptrjax.base import Instance, Mean, Params
from ptrjax.training.epochs import Slot

Record = dict[str, float]  # one line of a run's history
Metrics = dict[str, Mean]
Draw = Callable[[Array, Array], Instance]  # (a number for the set, a number within it) -> an instance


class Collected(NamedTuple):
    """What `Algorithm.collect` gives for a chunk of instances.

    Attributes:
        experience: any pytree, which `loss` gets.
        metrics: for the run's history.
        statistics: any pytree of sums. They are added up over the whole batch, and `update` gets them.
    """

    experience: Any
    metrics: Metrics
    statistics: Any = ()


class Algorithm:
    """A way to learn from a batch. The training loop knows a network only through these methods.

    A step runs `encode`, `collect` and `loss` on each chunk of the batch, applies the optimiser to the mean gradient,
    and then runs `update`. All of them are traced by `jax.jit`. Only `loss` has no default.

    Attributes:
        num_passes: the optimiser's updates for each batch. Later passes use the first one's experience.
    """

    num_passes: int = 1

    def init(self, params: Params) -> Any:
        """Gives the algorithm's own state, which is saved with the run: any pytree of arrays.

        Args:
            params: the network's initial variables.
        """
        return ()

    def encode(self, params: Params, instances: Instance) -> Any:
        """Gives the model that `collect` and `loss` share, so that an encoder runs once for both: any pytree.

        Args:
            params: the network's variables.
            instances: a chunk of B.
        """
        return params

    def collect(self, model: Any, instances: Instance, keys: Array, state: Any) -> Collected:
        """Gathers experience, such as sampled rollouts. No gradient flows through it. By default it is the keys.

        Args:
            model: from `encode`.
            instances: a chunk of B.
            keys: [B], one random key for each instance.
            state: the algorithm's own.
        """
        return Collected(keys, {})

    def loss(self, model: Any, instances: Instance, experience: Any) -> tuple[Array, Metrics]:
        """Computes what is minimised.

        Args:
            model: from `encode`.
            instances: a chunk of B.
            experience: from `collect`.

        Returns:
            A scalar, and metrics that include "loss". The scalar must be a mean over the instances, so that chunks and
            devices do not change the gradient.
        """
        raise NotImplementedError(f"{type(self).__name__} must define loss(model, instances, experience)")

    def update(self, state: Any, params: Params, step: Array, statistics: Any, draw: Draw) -> Any:
        """Gives the algorithm's next state, after a step.

        Args:
            state: the algorithm's own.
            params: the network's new variables.
            step: the number of steps made so far.
            statistics: from `collect`, added up over the batch.
            draw: gives instances apart from the training batches, from a number for the set and one within it.
        """
        return state

    def running_statistics(self, params: Params, instances: Instance) -> dict[str, Any]:
        """Gives new values of the variables that are not learnt, such as Flax's `batch_stats`, once for each step.

        Args:
            params: the network's variables.
            instances: this device's share of the batch.
        """
        return {}


def chunk_loss(
    algorithm: Algorithm, params: Params, instances: Instance, keys: Array, state: Any, earlier: Collected | None = None
) -> tuple[Array, tuple[Metrics, Collected]]:
    """The function that is differentiated. It collects, unless an `earlier` pass has."""
    model = algorithm.encode(params, instances)
    collected = earlier or lax.stop_gradient(algorithm.collect(lax.stop_gradient(model), instances, keys, state))
    name = type(algorithm).__name__
    if not isinstance(collected, Collected):
        raise ValueError(f"{name}.collect must give Collected(experience, metrics)")
    match algorithm.loss(model, instances, collected.experience):
        case (loss, {"loss": _} as metrics) if jnp.shape(loss) == ():
            metrics = collected.metrics | metrics
        case _:
            raise ValueError(f'{name}.loss must give a scalar, and a dict of metrics that has "loss"')
    if odd := [key for key, x in metrics.items() if not isinstance(x, Mean)]:
        raise ValueError(f"{name}'s metric {odd[0]!r} must be a Mean, such as Mean.of(values)")
    return loss, (metrics, collected)


class Selection(NamedTuple):
    """Validating at fixed steps, to keep the best parameters and to stop early."""

    interval: int  # steps
    patience: int | None  # validations without a new best, after which the run ends
    rank: Callable[[Record], tuple[float, ...]]  # of a validation's metrics; lower is better
    fingerprint: int  # of the validation set


class Setup(NamedTuple):
    """All that the loop needs of a network and its data."""

    init_params: Callable[[Array], Params]
    draw: Callable[[Any, Slot], Instance]  # from `data`, on the device
    algorithm: Algorithm
    chunk_size: int  # instances that a device works on at once, unless the recipe says
    validate: Callable[[Params], Metrics]
    data: Any = ()  # arrays that stay on every device
    selection: Selection | None = None


class TrainState(NamedTuple):
    params: Params
    optimizer_state: Any
    key: Array  # raw key data; with `step` it fixes the data that comes next
    step: Array
    algorithm_state: Any = ()
    best: Any = None  # on the host: the `params`, `step` and `rank` of the best validation, and the set's `fingerprint`

    @property
    def kept_params(self) -> Params:
        """Those that the run stands for: the best if it validates, and otherwise the latest."""
        return self.best["params"] if self.best else self.params


def means(metrics: Metrics) -> dict[str, float]:
    """Leaves out a metric that applied to nothing."""
    sums = {name: [float(np.sum(x, dtype=np.float64)) for x in mean] for name, mean in metrics.items()}
    return {name: total / weight for name, (total, weight) in sums.items() if weight}
