"""Learning from the policy's own best samples."""

from jax import Array

from ptrjax.decoding.best import is_least
from ptrjax.training.algorithms.on_policy import OF_SAMPLING, OnPolicy, Rollouts


class SelfImprove(OnPolicy):
    """Imitates the cheapest of each instance's rollouts (self-labelling; Corsini et al., 2024)."""

    settings = (*OF_SAMPLING, "scored_rollouts")

    def rollout_loss(self, rollouts: Rollouts) -> Array:
        is_best = is_least(rollouts.costs)
        return -(is_best * rollouts.log_probs.sum(-1)).sum(1) / is_best.sum(1)
