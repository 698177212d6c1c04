"""A trained model."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import jax
import numpy as np

from ptrjax import decoding
from ptrjax.base import Instance, Params
from ptrjax.nets import PointerNet
from ptrjax.tasks import Task
from ptrjax.training.evaluation import first_instances, means, measurer
from ptrjax.training.recipes import Recipe, RecipeT, TaskT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Record = dict[str, float]
NetT = TypeVar("NetT")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trained(Generic[TaskT, RecipeT, NetT]):
    """A network with its parameters, the task and recipe that made them, and the history of its training.

    Each record of `history` has `step`, `seconds`, and the training metrics since the one before. Some also have
    `test_*` or `val_*` metrics, from a few held-out instances.
    """

    task: TaskT
    recipe: RecipeT
    net: NetT
    params: Params
    history: list[Record]
    path: Path | None = None

    def attachments(self) -> dict[str, str]:
        """The further files that its folder needs, by name."""
        return {}

    def plot(self) -> "Figure":
        """The learning curves."""
        from ptrjax import plots

        return plots.learning_curves(self.history)

    def __repr__(self) -> str:
        size = sum(x.size for x in jax.tree.leaves(self.params))
        last = self.history[-1] if self.history else {"step": 0, "seconds": 0}
        place = f", saved in {self.path}" if self.path else ""
        training = f"{last['step']:,} steps in {last['seconds']:.0f} s"
        return f"{type(self).__name__}({self.task}, {size:,} parameters, {training}{place})"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run(Trained[Task, Recipe, PointerNet]):
    """A trained pointer network."""

    def evaluate(
        self, *, symmetries: bool = False, reference: Any = None, count: int | None = None
    ) -> dict[str, float]:
        """The task's metrics on its fixed test set.

        Args:
            symmetries: keep the best answer over the task's symmetric views.
            reference: the best known cost of each test instance; adds `gap_percent`, the mean excess over it.
            count: use only this many of the test instances.
        """
        instances = first_instances(self.task, count)
        count = len(jax.tree.leaves(instances)[0])
        if reference is not None and not self.task.defines("cost"):
            raise ValueError(f"{type(self.task).__name__} has no cost to compare with a reference")
        if reference is not None and np.shape(reference) != (count,):
            raise ValueError(f"The test set has {count} instances, but the reference has {np.size(reference)} costs")
        metrics = measurer(self.net, self.task, symmetries)(self.params, instances)
        result = {"instances": count, **means(metrics)}
        if reference is not None:
            costs = np.where(metrics["cost"].weight, metrics["cost"].total, np.inf)
            result["gap_percent"] = float(100 * np.mean(costs / np.asarray(reference, np.float64) - 1))
        return result

    def decode(self, instances: Instance, **options: Any) -> decoding.Paths:
        """`ptrjax.decoding.decode` with this network, for a batch of the task's instances."""
        return decoding.decode(self.net, self.params, self.task, instances, **options)
