"""Preference optimisation."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ptrjax.training.algorithms.on_policy import OF_SAMPLING, OnPolicy, Rollouts

_ROUNDING = 1e-6  # one tour from two starts differs by less than this share of its cost, which is no preference


class Preference(OnPolicy):
    """Preference optimisation (arXiv 2505.08735): of two rollouts of an instance, the cheaper gets likelier."""

    settings = (*OF_SAMPLING, "scored_rollouts", "preference_scale")

    def rollout_loss(self, rollouts: Rollouts) -> Float[Array, " B"]:
        return preference_loss(rollouts.costs, rollouts.log_probs.sum(-1), self.recipe.preference_scale)


def preference_loss(costs: Array, log_likelihoods: Array, scale: float) -> Array:
    """Returns each instance's loss [B], from its rollouts' costs and log-likelihoods [B, R]."""
    cheaper = costs[:, :, None] < (costs - _ROUNDING * jnp.abs(costs))[:, None]
    margins = scale * (log_likelihoods[:, :, None] - log_likelihoods[:, None])
    return jnp.where(cheaper, -jax.nn.log_sigmoid(margins), 0).mean((1, 2))
