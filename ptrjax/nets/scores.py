"""A step's scores over the items, not yet computed, so that each use can ask for only what it needs."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptrjax import kernels
from ptrjax.kernels import TargetOutput, softmax


@dataclasses.dataclass(frozen=True)
class FusedScores:
    """Scores that the pointer kernels compute. `arguments` are those of `kernels.pointer_scores`."""

    arguments: dict[str, Any]
    clip: float | None = None

    def raw(self) -> Array:
        """[B, Q, N] before clipping; -inf where forbidden."""
        return kernels.pointer_scores(**self.arguments)

    def log_probs(self, temperature: float) -> Array:
        return kernels.pointer_log_softmax(**self.arguments, clip=self.clip, temperature=temperature)

    def target(self, target: Array, temperature: float) -> TargetOutput:
        return kernels.pointer_target_log_prob(**self.arguments, target=target, clip=self.clip, temperature=temperature)


@dataclasses.dataclass(frozen=True)
class DenseScores:
    """Scores [B, Q, N] that a layer has computed itself, with their boolean mask."""

    scores: Array
    mask: Array
    clip: float | None = None

    def raw(self) -> Array:
        return jnp.where(self.mask, self.scores, -jnp.inf)

    def log_probs(self, temperature: float) -> Array:
        return softmax.masked_log_softmax(softmax.to_logits(self.scores, self.clip, temperature), self.mask)

    def target(self, target: Array, temperature: float) -> TargetOutput:
        return softmax.target_log_prob(softmax.to_logits(self.scores, self.clip, temperature), self.mask, target)


Scores = FusedScores | DenseScores
