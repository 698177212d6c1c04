"""The decode loop that every model shares. It sees a model only as a `Stepper`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from ptrjax.base import NONE
from ptrjax.kernels import noise
from ptrjax.kernels.softmax import masked_argmax, masked_softmax, target_log_prob, to_logits


class Step(NamedTuple):
    """A model's scores for one step, for B instances with R rollouts and N choices.

    Attributes:
        scores: [B, R, N], before clipping.
        allowed: [B, R, N], true for the choices that may be taken.
        record: any pytree of [B, R, ...] to keep. The records of all steps are returned in `Decoded.records`.
    """

    scores: Float[Array, "B R N"]
    allowed: Bool[Array, "B R N"]
    record: Any = None


class Chosen(NamedTuple):
    """One step's outcome, [B, R]."""

    choices: Array  # -1 where nothing is allowed
    log_probs: Array
    legal: Array  # false where nothing is allowed, or a forced choice is forbidden
    record: Any


class Stepper(NamedTuple):
    """Any model that chooses step by step, as pure functions of its state, which is any pytree of [B, R, ...].

    Attributes:
        score: takes a state, and returns a `Step`.
        advance: takes a state and choices [B, R], and returns the next state. A rollout that has ended is given the
            choice 0, and its new state is discarded.
        done: takes a state, and returns whether each rollout has ended, [B, R].
        clip: if given, the logits are `clip * tanh(scores)`.
        choose: optionally, a faster replacement for `score` followed by choosing. It takes the state, which rollouts
            are running, this step's seeds and its forced choices, and returns what `choose_by_scores` would.
    """

    score: Callable[[Any], Step]
    advance: Callable[[Any, Array], Any]
    done: Callable[[Any], Array]
    clip: float | None = None
    choose: Callable[[Any, Array, Array | None, Array | None], Chosen] | None = None


class Decoded(NamedTuple):
    """The result of `run_loop` or `beam_search`.

    Attributes:
        choices: [B, R, T], with -1 after a rollout's end.
        log_probs: [B, R, T], the log-probability of each choice; 0 after the end.
        feasible: [B, R], false if the rollout had nothing allowed, ran out of steps, or was forced to a forbidden
            choice.
        records: each step's `Step.record`, stacked to [B, R, T, ...]; zeros after the end.
    """

    choices: Int[Array, "B R T"]
    log_probs: Float[Array, "B R T"]
    feasible: Bool[Array, "B R"]
    records: Any


def run_loop(
    stepper: Stepper,
    state: Any,
    num_steps: int,
    *,
    seeds: Int[Array, "B R"] | None = None,
    forced: Int[Array, "B R prefix"] | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Decoded:
    """Decodes any model in one `lax.scan`, whose steps do no work once every rollout has ended.

    Args:
        stepper: the model.
        state: its state before the first step, a pytree of [B, R, ...].
        num_steps: the most steps, T.
        seeds: [B, R] from `rollout_seeds`, to sample. Without them each choice is the highest score before clipping,
            and the lowest index on a tie.
        forced: [B, R, T'], choices that the first T' steps must take; -1 leaves a step free.
        temperature: divides the logits.
        top_k: sample only among each step's k best choices. Log-probabilities are then among those alone.
        top_p: sample only among the fewest best choices that hold this share of the probability, after `top_k`.

    Returns:
        The choices, with their log-probabilities and records.

    Examples:
        A model that takes three items, the best first. Its state marks those that are left.

        >>> import jax.numpy as jnp
        >>> from ptrjax.decoding import Step, Stepper, run_loop
        >>> stepper = Stepper(
        ...     score=lambda left: Step(jnp.array([[[0.1, 0.9, 0.5]]]), allowed=left),
        ...     advance=lambda left, choices: left & (jnp.arange(3) != choices[..., None]),
        ...     done=lambda left: ~left.any(-1),
        ... )
        >>> run_loop(stepper, jnp.ones((1, 1, 3), bool), num_steps=3).choices.tolist()
        [[[1, 2, 0]]]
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
    """Makes one step's choice from its scores. `seeds` and `forced` are [B, R], for this step alone."""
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
