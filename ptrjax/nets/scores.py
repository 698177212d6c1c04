"""What a pointer layer returns: scores over N items for Q rollouts or steps of each instance.

Both classes have the same methods. Decoding calls `raw`, and training calls `target`.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from ptrjax import kernels
from ptrjax.kernels import TargetOutput, softmax
from ptrjax.kernels.gather.reference import take_items


@dataclasses.dataclass(frozen=True)
class FusedScores:
    """Pointer scores that are computed on demand, by the kernel that suits what is asked for.

    Training needs only the log-probability of the target, and so never has to store all the scores.

    Attributes:
        arguments: the keyword arguments of `kernels.pointer_scores`.
        clip: if given, the logits are `clip * tanh(score)`.
    """

    arguments: dict[str, Any]
    clip: float | None = None

    def raw(self) -> Float[Array, "B Q N"]:
        """Returns the scores [B, Q, N] before clipping, with -inf for forbidden items."""
        return kernels.pointer_scores(**self.arguments)

    def log_probs(self, temperature: float) -> Float[Array, "B Q N"]:
        """Returns the log-probabilities [B, Q, N] of the items, with the logits divided by `temperature`."""
        return kernels.pointer_log_softmax(**self.arguments, clip=self.clip, temperature=temperature)

    def target(self, target: Array, temperature: float) -> TargetOutput:
        """Computes only the log-probability of a target, and the entropy.

        Args:
            target: an index [B, Q], with -1 for none; or a set of items, as a mask [B, Q, N].
            temperature: what the logits are divided by.

        Returns:
            Both, each [B, Q].
        """
        return kernels.pointer_target_log_prob(**self.arguments, target=target, clip=self.clip, temperature=temperature)

    def plus(self, bias: Float[Array, "B Q N"]) -> "FusedScores":
        """Returns these scores with `bias` [B, Q, N] added to them, before clipping."""
        own, rows = self.arguments.get("bias"), self.arguments.get("bias_rows")
        if own is not None:
            bias += own if rows is None else take_items(own, rows)
        return FusedScores(self.arguments | {"bias": bias, "bias_rows": None}, self.clip)


@dataclasses.dataclass(frozen=True)
class DenseScores:
    """Pointer scores that a layer has already computed. It has the same methods as `FusedScores`.

    Attributes:
        scores: [B, Q, N], for Q rollouts or steps of each instance.
        mask: [B, Q, N], true for the items that are allowed.
        clip: if given, the logits are `clip * tanh(score)`.
    """

    scores: Float[Array, "B Q N"]
    mask: Bool[Array, "#B #Q N"]
    clip: float | None = None

    def raw(self) -> Float[Array, "B Q N"]:
        """Returns the scores [B, Q, N] before clipping, with -inf for forbidden items."""
        return jnp.where(self.mask, self.scores, -jnp.inf)

    def log_probs(self, temperature: float) -> Float[Array, "B Q N"]:
        """Returns the log-probabilities [B, Q, N] of the items, with the logits divided by `temperature`."""
        return softmax.masked_log_softmax(softmax.to_logits(self.scores, self.clip, temperature), self.mask)

    def target(self, target: Array, temperature: float) -> TargetOutput:
        """Returns the log-probability of `target` and the entropy at `temperature`, as `FusedScores.target` does."""
        return softmax.target_log_prob(softmax.to_logits(self.scores, self.clip, temperature), self.mask, target)

    def plus(self, bias: Float[Array, "B Q N"]) -> "DenseScores":
        """Returns these scores with `bias` [B, Q, N] added to them, before clipping."""
        return dataclasses.replace(self, scores=self.scores + bias)


Scores = FusedScores | DenseScores
