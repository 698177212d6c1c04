"""Learning from a task's teacher."""

import dataclasses
from typing import Any

import jax
from jax import Array

from ptrjax.base import Instance, Mean, Position
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.decoding.rollout import teach
from ptrjax.training.algorithms.base import PolicyAlgorithm, mean_over_steps, with_entropy_bonus
from ptrjax.training.base import Collected, Metrics


@dataclasses.dataclass(frozen=True)
class Supervised(PolicyAlgorithm):
    """Teacher forcing. A step's loss is -log of the probability of all right choices, so that ties are not errors."""

    num_rollouts = 1

    def __post_init__(self) -> None:
        if not self.task.defines("targets"):
            raise ValueError(f"The supervised objective needs {type(self.task).__name__} to define targets()")

    def collect(self, model: BoundPolicy, instances: Instance, keys: Array, state: Any) -> Collected:
        return Collected(jax.tree.map(lambda x: x[:, :, : self.num_steps], teach(self.task, model.walker)), {})

    def loss(
        self, model: BoundPolicy, instances: Instance, experience: tuple[Position, Array]
    ) -> tuple[Array, Metrics]:
        (log_prob, entropy), counted = model.score(*experience), (experience[1] != 0).any(-1)
        loss = with_entropy_bonus(mean_over_steps(-log_prob, counted), self.recipe.entropy_bonus, entropy, counted)
        return loss, {"loss": Mean.of(-log_prob, counted)}
