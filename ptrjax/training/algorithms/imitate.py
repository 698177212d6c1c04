"""Learning from given solutions."""

import dataclasses
from typing import Any

import jax
from jax import Array

from ptrjax.base import NONE, Instance, Params, Position
from ptrjax.decoding import follow
from ptrjax.decoding.policy import BoundPolicy
from ptrjax.kernels.masks import pack_mask
from ptrjax.training.algorithms.supervised import Supervised


@dataclasses.dataclass(frozen=True)
class Imitate(Supervised):
    """Teacher forcing along each example's `output`, for any task. It gets each instance paired with its path."""

    def __post_init__(self) -> None:
        """It needs no `targets`."""

    def encode(self, params: Params, instances: Instance) -> BoundPolicy:
        return super().encode(params, instances[0])

    def running_statistics(self, params: Params, instances: Instance) -> dict[str, Any]:
        return super().running_statistics(params, instances[0])

    def expert_steps(self, model: BoundPolicy, instances: Instance) -> tuple[Position, Array]:
        paths = follow(model.walker, instances[1][:, None])
        # Every first move of a multi-start task is tried, so the network need not learn one.
        choices = paths.choices.at[:, :, 0].set(NONE) if self.task.forces_starts else paths.choices
        return paths.positions, pack_mask(jax.nn.one_hot(choices, model.walker.mask.shape[1], dtype=bool))
