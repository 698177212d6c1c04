"""Beam search over a `Stepper`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import NONE
from ptrjax.decoding.loop import Decoded, Stepper, where_rows
from ptrjax.kernels.softmax import ARGMAX_BLOCK, to_logits


class _Beams(NamedTuple):
    state: Any
    running: Array  # [B, K]
    total: Array  # [B, K]; -inf for an empty beam
    choices: Array  # [B, K, T]
    log_probs: Array


def beam_search(
    stepper: Stepper, state: Any, num_steps: int, *, length_bonus: float = 0.0, forced: Array | None = None
) -> Decoded:
    """Searches for the R likeliest paths of any model, where R is the beam's width.

    Each beam is extended by its R highest scores before clipping, so a width of 1 is exactly greedy decoding.

    Args:
        stepper: the model.
        state: its state before the first step, a pytree of [B, R, ...] that is the same for each beam.
        num_steps: the most steps, T.
        length_bonus: is added to a path's log-probability for each step, to favour longer paths.
        forced: [B, 1, T'], choices that every path must begin with; -1 leaves a step free.

    Returns:
        The paths, the best first, without records. A beam that found no path is marked as infeasible.
    """
    running = ~stepper.done(state)
    batch, width = running.shape
    if forced is not None:
        forced = jnp.pad(forced, ((0, 0), (0, 0), (0, num_steps - forced.shape[2])), constant_values=NONE)

    def step(carry: tuple[Array, _Beams]) -> tuple[Array, _Beams]:
        index, beams = carry
        scores, allowed, _ = stepper.score(beams.state)
        scores, count = jnp.where(allowed, scores, -jnp.inf), min(width, scores.shape[-1])
        best, offers = _top_k(scores, count)
        # With `best[..., :1]`, XLA would no longer see a top-k, and would sort whole rows.
        log_total = _log_total(scores, best.max(-1, keepdims=True), stepper.clip)
        if forced is not None:
            wanted = forced[:, :, index, None]
            is_open = (wanted < 0) | (jnp.arange(scores.shape[-1]) == wanted)
            best, offers = _top_k(jnp.where(is_open, scores, -jnp.inf), count)
        gains = jnp.where(best > -jnp.inf, to_logits(best, stepper.clip, 1.0) - log_total, -jnp.inf)
        # A finished path stays as one offer of its own.
        staying = jnp.where(jnp.arange(offers.shape[-1]) == 0, 0, -jnp.inf)
        totals = beams.total[..., None] + jnp.where(beams.running[..., None], gains + length_bonus, staying)
        total, picked = lax.top_k(totals.reshape(batch, -1), width)
        rows, parents = jnp.arange(batch)[:, None], picked // offers.shape[-1]
        choice, gain = (x.reshape(batch, -1)[rows, picked] for x in (offers, gains))
        beams = jax.tree.map(lambda x: x[rows, parents], beams)
        moves = beams.running & (total > -jnp.inf)
        state = where_rows(moves, stepper.advance(beams.state, jnp.where(moves, choice, 0)), beams.state)
        choices = beams.choices.at[:, :, index].set(jnp.where(moves, choice, NONE))
        log_probs = beams.log_probs.at[:, :, index].set(jnp.where(moves, gain, 0))
        return index + 1, _Beams(state, moves & ~stepper.done(state), total, choices, log_probs)

    total = jnp.full(running.shape, -jnp.inf).at[:, 0].set(0)
    shape = (batch, width, num_steps)
    start = _Beams(state, running, total, jnp.full(shape, NONE, jnp.int32), jnp.zeros(shape))
    _, end = lax.while_loop(lambda carry: (carry[0] < num_steps) & carry[1].running.any(), step, (jnp.int32(0), start))
    return Decoded(end.choices, end.log_probs, ~end.running & (end.total > -jnp.inf), None)


def _log_total(scores: Array, highest: Array, clip: float | None) -> Array:
    """The logits' logsumexp in one pass, since the highest score is known. A forbidden item's score is -inf."""
    logits = scores if clip is None else jnp.where(scores > -jnp.inf, to_logits(scores, clip, 1.0), -jnp.inf)
    peak = jnp.where(highest > -jnp.inf, to_logits(highest, clip, 1.0), 0)
    return peak + jnp.log(jnp.exp(logits - peak).sum(-1, keepdims=True))


def _top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """`lax.top_k`. A CPU does not vectorise that, so a long row is first cut to the k blocks with the highest peaks."""
    count = scores.shape[-1]
    if count % ARGMAX_BLOCK or count < 4 * k * ARGMAX_BLOCK:
        return lax.top_k(scores, k)
    blocks = scores.reshape(*scores.shape[:-1], -1, ARGMAX_BLOCK)
    kept = jnp.sort(lax.top_k(blocks.max(-1), k)[1])  # in order, so that ties still go to the lowest index
    best, places = lax.top_k(jnp.take_along_axis(blocks, kept[..., None], -2).reshape(*scores.shape[:-1], -1), k)
    return best, jnp.take_along_axis(kept, places // ARGMAX_BLOCK, -1) * ARGMAX_BLOCK + places % ARGMAX_BLOCK
