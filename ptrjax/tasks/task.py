"""The contract between a problem and the library."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np
from jax import Array

from ptrjax.base import Example, Features, Instance, Mean
from ptrjax.tasks.examples import by_field_name
from ptrjax.tasks.rules import ElementwiseRule, Rule, Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fixed_batch(sample: Callable[[Array], Instance], count: int) -> Instance:
    """The same instances every time, for a test set."""
    return jax.jit(lambda key: jax.vmap(sample)(jax.random.split(key, count)))(jax.random.key(2**31 - 1))


@dataclasses.dataclass(frozen=True)
class TaskConfig:
    """Anything that can be trained on. Its fields are JSON values, which a run folder records."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # `TSP(size=50)` equals `TSP()`, but only the first asks for a size when a saved run has another.
        self = super().__new__(cls)
        positional = [field.name for field in dataclasses.fields(cls) if field.init and not field.kw_only]
        object.__setattr__(self, "_stated", frozenset([*positional[: len(args)], *kwargs]))
        return self

    def stated(self) -> dict[str, Any]:
        """The settings that it was made with, as against those that were left at their defaults."""
        return {name: getattr(self, name) for name in self.settings() if name in vars(self)["_stated"]}

    def stating(self, **values: Any) -> Self:
        """A copy with these settings too. After `dataclasses.replace`, every setting counts as stated."""
        changed = dataclasses.replace(self, **values)
        object.__setattr__(changed, "_stated", frozenset(self.stated() | values))
        return changed

    def differences_from(self, saved: Self) -> dict[str, Any]:
        """The stated settings that differ from a saved run's. None does not, in a task whose runs fill values in."""
        fills = type(self).for_run is not TaskConfig.for_run or (isinstance(self, Task) and self.defines("for_data"))
        return {name: x for name, x in self.stated().items() if x != getattr(saved, name) and not (fills and x is None)}

    def for_run(self, seed: int) -> Self:
        """With whatever is drawn once per run, such as a hold-out, fixed."""
        return self

    def after(self, earlier: Self, given: Self) -> Self:
        """For a run that starts from `earlier`'s parameters. What was drawn or fitted for them, not `given`, stays."""
        drawn = [name for name, value in self.settings().items() if value != getattr(given, name)]
        return dataclasses.replace(self, **{name: getattr(earlier, name) for name in drawn})

    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclasses.dataclass(frozen=True)
class Task(TaskConfig):
    """A problem, as pure functions on one instance; the library adds the batch axes.

    Define `sample`, `features`, and `targets` (to learn from a teacher) or `cost` or `rewards` (by reinforcement).
    A subclass is a frozen dataclass whose fields are JSON values, which its run folder records.
    `choices` is always [T] item indices, with -1 after the path's end.
    """

    infeasible_penalty: ClassVar[float] = 100.0  # added in training for a stranded rollout, and for each step it lacks

    @property
    def rule(self) -> Rule:
        return ElementwiseRule()

    @property
    def multi_start(self) -> bool:
        """Whether to try every first move and keep the best. Set it false to make the network choose the first too."""
        return self.has_cost

    @property
    def has_cost(self) -> bool:
        return self.defines("cost") or self.defines("rewards")

    def sample(self, key: Array) -> Instance:
        """Draws a training instance, on the device."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(key)")

    def features(self, instance: Instance) -> Features:
        raise NotImplementedError(f"{type(self).__name__} must define features(instance)")

    def targets(self, instance: Instance, walk: Walk) -> Array:
        """The set [N] of right next choices. Any of them counts as correct."""
        raise NotImplementedError(f"{type(self).__name__} must define targets(instance, walk) to be taught")

    def with_answer(self, instance: Instance) -> Instance:
        """The instance with whatever `targets` needs that is best worked out once, such as an optimal path."""
        return instance

    def rewards(self, instance: Instance, choices: Array) -> Array:
        """[T], earned by each step; 0 after the path's end."""
        raise NotImplementedError(f"{type(self).__name__} must define cost or rewards(instance, choices)")

    def cost(self, instance: Instance, choices: Array) -> Array:
        """A scalar; lower is better."""
        return -self.rewards(instance, choices).sum()

    def usual_steps(self) -> int | None:
        """A length that paths through training instances hardly ever pass, if it is far below the rule's bound.

        Training scores only this many steps, which saves time. Later ones still count in the cost.
        """
        return None

    def test_set(self) -> Instance:
        """The fixed batch of instances that evaluation uses."""
        return fixed_batch(self.sample, 1000)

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

    def for_data(self, examples: Sequence[Example]) -> Self:
        """With whatever it takes from the examples that it is to be trained on."""
        return self

    def read(self, example: Example, slots: int) -> Instance:
        """A user's example as an instance, on the host. If it has `items`, padding them to `slots` saves compilations.

        By default the example holds the instance's own fields by name, or `items` if the instance is one array.
        """
        return by_field_name(example, self.sample)

    def output(self, instance: Instance, choices: np.ndarray) -> list[int]:
        """A path as the indices that `predict` gives."""
        return choices[choices >= 0].tolist()

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Task, method)
