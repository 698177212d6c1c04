"""The policy gradient."""

from jaxtyping import Array, Float

from ptrjax.training.algorithms.on_policy import OnPolicy, Rollouts


class Reinforce(OnPolicy):
    """REINFORCE (Williams, 1992): each choice becomes likelier in proportion to its advantage."""

    def rollout_loss(self, rollouts: Rollouts) -> Float[Array, " B"]:
        return -(rollouts.advantages * rollouts.log_probs).sum(-1).mean(-1)
