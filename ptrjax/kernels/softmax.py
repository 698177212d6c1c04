"""The masked softmax that defines every distribution over items. No NaN reaches a value or a gradient."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ptrjax.kernels.masks import unpack_mask

ARGMAX_BLOCK = 128  # `masked_argmax` is faster on a long row if its length is a multiple of this


class TargetOutput(NamedTuple):
    """The result of `pointer_target_log_prob`: two float32 numbers for each step.

    Attributes:
        log_prob: [B, T], the log-probability of the target, or of choosing any member of a target set. It is 0 where
            there is no target or nothing is allowed, and -inf, with no gradient, where the target is forbidden.
        entropy: [B, T], the entropy of the step's distribution in nats; 0 where nothing is allowed.
    """

    log_prob: Float[Array, "*steps"]
    entropy: Float[Array, "*steps"]


def to_logits(scores: Array, clip: float | None, temperature: float | Array) -> Array:
    return (scores if clip is None else clip * jnp.tanh(scores)) / temperature


def _shifted(logits: Array, mask: Array) -> tuple[Array, Array]:
    """Subtracts each row's greatest allowed logit. Returns the result, -inf where forbidden, and those maxima."""
    logits = jnp.where(mask, logits, -jnp.inf)
    peak = lax.stop_gradient(jnp.maximum(logits.max(-1, keepdims=True), jnp.finfo(logits.dtype).min))
    return logits - peak, peak


def _total(weights: Array) -> Array:
    total = weights.sum(-1, keepdims=True)
    return jnp.where(total == 0, 1, total)


def masked_softmax(logits: Array, mask: Array) -> Array:
    """Softmax over the allowed entries of the last axis; all zeros where nothing is allowed."""
    weights = jnp.exp(_shifted(logits, mask)[0])
    return weights * (1 / _total(weights))


def masked_argmax(scores: Array, mask: Array) -> Array:
    """Returns the index of the highest allowed score, the lowest such index on a tie, or -1 if nothing is allowed.

    It is written with `max` because a CPU vectorises that, and does not vectorise `jnp.argmax`.
    """
    scores, count = jnp.where(mask, scores, -jnp.inf), scores.shape[-1]
    if count > 8 * ARGMAX_BLOCK and count % ARGMAX_BLOCK == 0:  # find the best block first, so a long row is read once
        shape = (*scores.shape[:-1], -1, ARGMAX_BLOCK)
        blocks, masks = (jnp.broadcast_to(x, scores.shape).reshape(shape) for x in (scores, mask))
        peaks = blocks.max(-1)
        block = masked_argmax(peaks, peaks > -jnp.inf)
        best_block = (jnp.take_along_axis(x, block[..., None, None], -2)[..., 0, :] for x in (blocks, masks))
        within = masked_argmax(*best_block)
        return jnp.where(block >= 0, block * ARGMAX_BLOCK + within, -1)
    best = mask & (scores == scores.max(-1, keepdims=True))
    from_end = jnp.where(best, count - jnp.arange(count, dtype=jnp.float32), 0).max(-1).astype(jnp.int32)
    return jnp.where(from_end > 0, count - from_end, -1)


def masked_log_softmax(logits: Array, mask: Array) -> Array:
    """Log-softmax over the allowed entries of the last axis; exactly -inf at the others."""
    shifted, _ = _shifted(logits, mask)
    return jnp.where(mask, shifted - jnp.log(_total(jnp.exp(shifted))), -jnp.inf)


def target_log_prob(logits: Array, mask: Array, target: Array) -> TargetOutput:
    """Reduces logits [..., N] to a target's log-probability: an index [...] (-1 for none) or a set [..., N]."""
    shifted, _ = _shifted(logits, mask)
    weights, finite = jnp.exp(shifted), jnp.where(mask, shifted, 0)
    total = _total(weights)[..., 0]
    if target.ndim < logits.ndim:
        hits = mask & (target[..., None] == jnp.arange(logits.shape[-1]))
        chosen = jnp.where(hits, finite, 0).sum(-1)
    else:
        hits = mask & unpack_mask(target, logits.shape[-1])
        among_hits, peak = _shifted(finite, hits)
        chosen = (peak + jnp.log(_total(jnp.exp(among_hits))))[..., 0]
    entropy = jnp.log(total) - (weights * finite).sum(-1) / total
    return TargetOutput(settle(chosen - jnp.log(total), target, _any(hits), weights.sum(-1) != 0), entropy)


def _any(flags: Array) -> Array:
    """`flags.any(-1)`, written as a sum of floats because a CPU vectorises that."""
    return flags.astype(jnp.float32).sum(-1) > 0


def settle(log_prob: Array, target: Array, target_allowed: Array, any_allowed: Array) -> Array:
    """Replaces `log_prob` with 0 or -inf at the steps without an allowed target, as `TargetOutput` describes."""
    has_target = target >= 0 if target.ndim == log_prob.ndim else (target != 0).any(-1)
    return jnp.where(target_allowed, log_prob, jnp.where(has_target & any_allowed, -jnp.inf, 0))
