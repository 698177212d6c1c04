"""Proximal policy optimisation."""

import jax.numpy as jnp
from jax import Array

from ptrjax.training.algorithms.on_policy import OnPolicy, Rollouts

_CLIP = 0.2


class PPO(OnPolicy):
    """Two passes over each batch, with each step's probability ratio clipped (Schulman et al., 2017).

    Its default `baseline` is a critic.
    """

    num_passes = 2

    def rollout_loss(self, rollouts: Rollouts) -> Array:
        ratios, advantages = jnp.exp(rollouts.log_probs - rollouts.sampled_log_probs), rollouts.advantages
        gains = jnp.minimum(ratios * advantages, ratios.clip(1 - _CLIP, 1 + _CLIP) * advantages)
        return (advantages - gains).sum(-1).mean(-1)  # the constant makes it 0 before the policy has moved
