"""What the algorithms for pointing share."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.base import Instance, Mean, Params
from ptrjax.decoding.policy import BoundPolicy, bind, running_statistics
from ptrjax.nets import Policy
from ptrjax.recipes.pointing import Recipe
from ptrjax.tasks import Task
from ptrjax.training.base import Algorithm


@dataclasses.dataclass(frozen=True)
class PolicyAlgorithm(Algorithm):
    """An `Algorithm` that trains a `Policy` on a `Task`. Its model is a `decoding.BoundPolicy`.

    Pass a subclass to `ptrjax.train` as `objective=`.

    Attributes:
        net: the policy.
        task: the problem.
        recipe: the run's settings.
        num_items: N in training, with its padding.
        num_steps: only this many steps of a path need be scored; None for all.
        example: a batch of one training instance, to take shapes from.
        settings: the fields of the recipe that this algorithm reads, of those that only some do. The rest are refused.
    """

    net: Policy
    task: Task
    recipe: Recipe
    num_items: int
    num_steps: int | None = None
    example: Instance = None
    settings: ClassVar[tuple[str, ...]] = ()

    @property
    def num_rollouts(self) -> int:
        """The paths that are scored for each instance, by which chunks are sized."""
        return self.recipe.num_rollouts or self.num_items

    def encode(self, params: Params, instances: Instance) -> BoundPolicy:
        return bind(self.net, params, self.task, instances)

    def running_statistics(self, params: Params, instances: Instance) -> dict[str, Any]:
        return running_statistics(self.net, params, self.task, instances)


def mean_over_steps(values: Array, counted: Array) -> Array:
    """The mean over instances of each one's mean over its counted steps."""
    total, weight = jax.vmap(Mean.of)(values, counted)
    return (total / jnp.maximum(weight, 1)).mean()


def with_entropy_bonus(loss: Array, bonus: float, entropy: Array, counted: Array) -> Array:
    return loss - bonus * mean_over_steps(entropy, counted) if bonus else loss
