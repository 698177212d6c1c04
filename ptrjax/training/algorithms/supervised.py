"""Learning from a task's teacher."""

import dataclasses
import functools
from typing import Any

import jax
from jax import Array

from ptrjax.base import Instance, Mean, Position
from ptrjax.decoding.policy import BoundPolicy, bind
from ptrjax.decoding.rollout import teach
from ptrjax.training.algorithms.base import PolicyAlgorithm, mean_over_steps, with_entropy_bonus
from ptrjax.training.base import Collected, Metrics


@dataclasses.dataclass(frozen=True)
class Supervised(PolicyAlgorithm):
    """Teacher forcing. A step's loss is -log of the probability of all right choices, so that ties are not errors."""

    settings = ("entropy_bonus",)
    num_rollouts = 1

    def __post_init__(self) -> None:
        if not self.task.defines("targets"):
            raise ValueError(f"The supervised objective needs {type(self.task).__name__} to define targets()")

    def collect(self, model: BoundPolicy, instances: Instance, keys: Array, state: Any) -> Collected:
        steps = jax.tree.map(lambda x: x[:, :, : self.num_steps], self.expert_steps(model, instances))
        if self.recipe.scored_steps:
            steps = jax.vmap(functools.partial(_some_steps, self.recipe.scored_steps))(steps, keys)
        return Collected((steps, keys), {})

    def expert_steps(self, model: BoundPolicy, instances: Instance) -> tuple[Position, Array]:
        """Gives the positions [B, 1, T] to learn from, and the right choices there as a packed mask.

        Args:
            model: the policy, bound to the instances.
            instances: a chunk of B.
        """
        return teach(self.task, model.walker)

    def loss(self, model: BoundPolicy, instances: Instance, experience: Any) -> tuple[Array, Metrics]:
        (positions, targets), keys = experience
        if self.recipe.has_own_net:  # the built-in networks have no dropout
            model = bind(self.net, model.params, self.task, model.walker.instances, dropout_key=keys[0])
        (log_prob, entropy), counted = model.score(positions, targets), (targets != 0).any(-1)
        loss = with_entropy_bonus(mean_over_steps(-log_prob, counted), self.recipe.entropy_bonus, entropy, counted)
        return loss, {"loss": Mean.of(-log_prob, counted)}


def _some_steps(count: int, steps: tuple[Position, Array], key: Array) -> tuple[Position, Array]:
    """A random choice among one path's steps, which takes those that have a target first."""
    has_target = (steps[1][0] != 0).any(-1)
    chosen = jax.lax.top_k(has_target + jax.random.uniform(key, has_target.shape), min(count, len(has_target)))[1]
    return jax.tree.map(lambda x: x[:, chosen], steps)
