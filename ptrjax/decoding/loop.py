"""The one decode loop. It knows no network and no task, only a `Stepper`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.base import NONE
from ptrjax.kernels import noise
from ptrjax.kernels.softmax import masked_argmax, masked_softmax, target_log_prob, to_logits


class Step(NamedTuple):
    """What a model says of a state, for B instances with R rollouts and N choices."""

    scores: Array  # [B, R, N] before clipping
    allowed: Array  # [B, R, N]
    record: Any = None  # any pytree of [B, R, ...] to keep for each step


class Chosen(NamedTuple):
    """One step's outcome, [B, R]."""

    choices: Array  # -1 where nothing is allowed
    log_probs: Array
    legal: Array  # false where nothing is allowed, or a forced choice is forbidden
    record: Any


class Stepper(NamedTuple):
    """A model, as pure functions of a state: any pytree of [B, R, ...]."""

    score: Callable[[Any], Step]
    advance: Callable[[Any, Array], Any]  # takes valid choices [B, R]; the loop discards it for finished rows
    done: Callable[[Any], Array]  # [B, R]
    clip: float | None = None
    # (state, running, the step's seeds, forced choices) -> what `choose_by_scores` gives, by a faster way
    choose: Callable[[Any, Array, Array | None, Array | None], Chosen] | None = None


class Decoded(NamedTuple):
    choices: Array  # [B, R, T]; -1 after a row's end
    log_probs: Array  # [B, R, T] of each choice; 0 after the end
    feasible: Array  # [B, R]; false if the row stranded, ran out of steps, or was forced to a forbidden choice
    records: Any  # each step's `Step.record`, [B, R, T, ...]; zeros after the end


def run_loop(
    stepper: Stepper,
    state: Any,
    num_steps: int,
    *,
    seeds: Array | None = None,
    forced: Array | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Decoded:
    """Decodes in one `lax.scan`, whose steps do no work once every row has ended.

    Args:
        seeds: [B, R] from `rollout_seeds`, to sample. Without them each choice is the highest score before
            clipping, the lowest index on a tie.
        forced: [B, R, T'] choices that the first T' steps must take; -1 leaves a step free.
        top_k, top_p: a free step samples from its k best choices, and of those from the fewest that hold a share p
            of the probability. Its log-probability is then among these alone.
    """
    if (top_k is not None and top_k < 1) or (top_p is not None and not 0 < top_p <= 1):
        raise ValueError(f"top_k must be at least 1, and top_p above 0 and at most 1; got {top_k} and {top_p}")
    if (top_k or top_p) and seeds is None:
        raise ValueError("top_k and top_p apply to sampling, so give a key or seed")
    if temperature <= 0:
        raise ValueError(f"temperature must be positive, not {temperature}")
    if forced is not None:
        forced = jnp.pad(forced, ((0, 0), (0, 0), (0, num_steps - forced.shape[2])), constant_values=NONE)

    def step(carry: tuple[Any, Array, Array], index: Array) -> tuple[Any, Any]:
        state, running, feasible = carry
        step_seeds = None if seeds is None else noise.step_seed(seeds, index)
        given = None if forced is None else forced[:, :, index].astype(jnp.int32)
        if stepper.choose is None or top_k or top_p:
            chosen = choose_by_scores(stepper.score(state), step_seeds, given, stepper.clip, temperature, top_k, top_p)
        else:
            chosen = stepper.choose(state, running, step_seeds, given)
        moves = running & chosen.legal
        state = where_rows(moves, stepper.advance(state, jnp.where(moves, chosen.choices, 0)), state)
        outputs = (
            jnp.where(running, chosen.choices, NONE),
            *where_rows(running, (chosen.log_probs, chosen.record), None),
        )
        return (state, moves & ~stepper.done(state), feasible & (moves | ~running)), outputs

    def idle(carry: Any, index: Array) -> tuple[Any, Any]:
        choice, *rest = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, carry, index)[1])
        return carry, (choice + NONE, *rest)

    done = stepper.done(state)
    (_, running, feasible), outputs = lax.scan(
        lambda carry, index: lax.cond(carry[1].any(), step, idle, carry, index),
        (state, ~done, jnp.ones_like(done)),
        jnp.arange(num_steps, dtype=jnp.int32),
    )
    choices, log_probs, records = jax.tree.map(lambda x: jnp.moveaxis(x, 0, 2), outputs)
    return Decoded(choices, log_probs, feasible & ~running, records)


def choose_by_scores(
    step: Step,
    seeds: Array | None,
    forced: Array | None,
    clip: float | None,
    temperature: float,
    top_k: int | None,
    top_p: float | None,
) -> Chosen:
    """The definition of a step's choice. `seeds` and `forced` are [B, R], for this step alone."""
    scores, allowed, record = step
    items = jnp.arange(allowed.shape[-1], dtype=jnp.int32)
    logits = to_logits(jnp.where(allowed, scores, 0), clip, temperature)
    if top_k or top_p:
        allowed &= (False if forced is None else forced[..., None] >= 0) | _shortlist(
            scores, logits, allowed, top_k, top_p
        )
    choices = masked_argmax(scores if seeds is None else logits + noise.gumbel(seeds[..., None], items), allowed)
    legal = choices >= 0
    if forced is not None:
        choices = jnp.where(legal & (forced >= 0), forced, choices)
        legal &= (allowed & (items == choices[..., None])).any(-1)
    return Chosen(choices, target_log_prob(logits, allowed, choices).log_prob, legal, record)


def _shortlist(scores: Array, logits: Array, allowed: Array, top_k: int | None, top_p: float | None) -> Array:
    count = allowed.shape[-1]
    _, ranked = lax.top_k(jnp.where(allowed, scores, -jnp.inf), min(top_k or count, count))
    probs = masked_softmax(*(jnp.take_along_axis(x, ranked, -1) for x in (logits, allowed)))
    kept = True if top_p in (None, 1) else probs.cumsum(-1) - probs < top_p
    return jnp.put_along_axis(jnp.zeros_like(allowed), ranked, kept, -1, inplace=False)


def seeds_from(key: Array | None, batch: int, num_rollouts: int) -> Array | None:
    """The `seeds` of `run_loop`, from one key or one for each instance."""
    if key is None:
        return None
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.wrap_key_data(key)
    if key.shape not in ((), (batch,)):
        raise ValueError(f"key must be one key, or one for each of the {batch} instances, got {key.shape}")
    keys = key if key.shape else jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(batch))
    return noise.rollout_seeds(keys, num_rollouts)


def where_rows(rows: Array, chosen: Any, other: Any) -> Any:
    """Picks between pytrees of [B, R, ...] row by row. `other` is None for zeros."""
    other = jax.tree.map(jnp.zeros_like, chosen) if other is None else other
    return jax.tree.map(lambda a, b: jnp.where(rows.reshape(rows.shape + (1,) * (a.ndim - 2)), a, b), chosen, other)
