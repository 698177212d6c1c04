"""The contract between a problem and the library."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np
from jax import Array

from ptrjax.base import Features, Instance, Mean
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True)
class Settings:
    """Anything that can be trained on. Its fields are JSON values, which a run folder records."""

    def for_run(self, seed: int) -> Self:
        """With whatever is drawn once per run, such as a hold-out, fixed."""
        return self

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclasses.dataclass(frozen=True)
class Task(Settings):
    """A problem, as pure functions on one instance; the library adds the batch axes.

    Define `sample`, `features`, and either `targets` (to learn from a teacher) or `cost` (by reinforcement).
    A subclass is a frozen dataclass whose fields are JSON values, which its run folder records.
    `choices` is always [T] item indices, with -1 after the path's end.
    """

    rule: ClassVar[Rule] = ElementwiseRule()
    infeasible_penalty: ClassVar[float] = 100.0  # added in training for a stranded rollout, and for each step it lacks

    def sample(self, key: Array) -> Instance:
        """Draws a training instance, on the device."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(key)")

    def features(self, instance: Instance) -> Features:
        raise NotImplementedError(f"{type(self).__name__} must define features(instance)")

    def targets(self, instance: Instance, walk: Walk) -> Array:
        """The set [N] of right next choices. Any of them counts as correct."""
        raise NotImplementedError(f"{type(self).__name__} must define targets(instance, walk) to be taught")

    def cost(self, instance: Instance, choices: Array) -> Array:
        """A scalar; lower is better."""
        raise NotImplementedError(f"{type(self).__name__} must define cost(instance, choices) to be reinforced")

    def usual_steps(self) -> int | None:
        """A length that paths through training instances hardly ever pass, if it is far below the rule's bound.

        Reinforcement scores only this many steps, which saves time. Later ones still count in the cost.
        """
        return None

    def test_set(self) -> Instance:
        """The fixed batch of instances that evaluation uses."""
        return jax.vmap(self.sample)(jax.random.split(jax.random.key(2**31 - 1), 1000))

    def metrics(self, instance: Instance, choices: Array) -> dict[str, Mean]:
        """What evaluation reports of an answer, beside its cost."""
        return {}

    def symmetries(self, instance: Instance) -> Instance:
        """Views of the instance, stacked, that have the same items and costs. The first is the instance itself."""
        return jax.tree.map(lambda x: x[None], instance)

    def is_valid(self, instance: Instance, choices: np.ndarray) -> bool:
        """Checks an answer on the host, without using the rule."""
        raise NotImplementedError(f"{type(self).__name__} has no validity check")

    def draw(self, axes: "Axes", instance: Instance, choices: np.ndarray) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no drawing")

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Task, method)
