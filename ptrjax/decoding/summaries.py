"""Summaries of code, chosen by a `SummaryNet` in the one decode loop. The encoder runs once."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ptrjax.base import END, NONE, PAD, START, UNKNOWN, Methods, Params
from ptrjax.decoding.beam import beam_search
from ptrjax.decoding.loop import Step, Stepper, run_loop, seeds_from
from ptrjax.nets import SummaryNet


class Written(NamedTuple):
    """The result of `write_summaries`: R summaries of C slots for each of B methods.

    Attributes:
        words: [B, R, C] word ids: `START`, the words, `END` if there is room for it, and then `PAD`.
        log_probs: [B, R, C - 1], the log-probability of each slot after the first.
    """

    words: Int[Array, "B R C"]
    log_probs: Float[Array, "B R C-1"]


class _Draft(NamedTuple):
    prefixes: Array  # [B, R, C] choices
    length: Array  # [B, R] slots filled
    hidden: Any


@functools.partial(
    jax.jit, static_argnames=("net", "num_samples", "temperature", "top_k", "top_p", "beam", "length_bonus")
)
def write_summaries(
    net: SummaryNet,
    params: Params,
    methods: Methods,
    *,
    key: Array | None = None,
    num_samples: int = 1,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    beam: int | None = None,
    length_bonus: float = 0.0,
) -> Written:
    """Decodes summaries for a batch of methods: greedily, by sampling or by beam search. It is jitted.

    Args:
        net: the summariser.
        params: its variables.
        methods: a batch of B. Their `summary` is ignored.
        key: a random key, or one for each method, to sample.
        num_samples: R, the number of samples for each method.
        temperature: divides the logits when sampling.
        top_k: sample only among each step's k best words.
        top_p: sample only among the fewest best words that hold this share of the probability.
        beam: return the R likeliest summaries of a beam search this wide, the best first. It cannot go with `key`.
        length_bonus: in a beam search, is added to a summary's log-probability for each word.

    Returns:
        R summaries for each method, as word ids.
    """
    if beam is not None and (beam < 1 or key is not None):
        raise ValueError(f"beam must be at least 1, and cannot go with sampling; got {beam}")
    if key is None and (num_samples, temperature, top_k, top_p) != (1, 1.0, None, None):
        raise ValueError("num_samples, temperature, top_k and top_p apply to sampling, so give a key or seed")
    if num_samples < 1 or not 0 < temperature < math.inf:
        raise ValueError(f"num_samples and temperature must be positive, not {num_samples} and {temperature}")
    if length_bonus and beam is None:
        raise ValueError("length_bonus applies to a beam search, so give beam")
    apply: Any = functools.partial(net.apply, params)
    memory, hidden = apply(methods, method="encode")
    shape, slots = (len(methods.source), beam or num_samples), jnp.arange(net.summary_length)

    def score(draft: _Draft) -> Step:
        scores = apply(memory, draft.hidden, draft.prefixes, method="scores")
        if net.is_unconstrained:
            return Step(scores, jnp.ones(scores.shape, bool))
        return Step(scores, _allowed(draft, scores.shape[-1], net.writes_sentences))

    def advance(draft: _Draft, choices: Array) -> _Draft:
        prefixes = jnp.where(slots == draft.length[..., None], choices[..., None], draft.prefixes)
        return _Draft(prefixes, draft.length + 1, apply(memory, draft.hidden, choices, method="advance"))

    def done(draft: _Draft) -> Array:
        return (draft.length == len(slots)) | ((draft.prefixes == END).any(-1) & (not net.is_unconstrained))

    hidden = jax.tree.map(lambda x: jnp.repeat(x[:, None], shape[1], axis=1), hidden)
    start = _Draft(jnp.full((*shape, len(slots)), PAD).at[..., 0].set(START), jnp.ones(shape, jnp.int32), hidden)
    stepper, steps = Stepper(score, advance, done), len(slots) - 1
    if beam is None:
        found = run_loop(
            stepper, start, steps, seeds=seeds_from(key, *shape), temperature=temperature, top_k=top_k, top_p=top_p
        )
    else:
        found = beam_search(stepper, start, steps, length_bonus=length_bonus)
    choices = jnp.where(found.choices == NONE, PAD, found.choices)
    words = apply(memory, choices.reshape(shape[0], -1), method="words").reshape(choices.shape)
    return Written(jnp.pad(words, ((0, 0), (0, 0), (1, 0)), constant_values=START), found.log_probs)


def _allowed(draft: _Draft, num_choices: int, is_sentence: bool) -> Array:
    """Real words only, at least one, and no pair of words twice. A sentence also doubles no word, and must end."""
    prefixes, choices = draft.prefixes, jnp.arange(num_choices)
    length = draft.length[..., None]
    allowed = ((choices > UNKNOWN) & (length < prefixes.shape[-1] - is_sentence)) | ((choices == END) & (length > 1))
    last = jnp.take_along_axis(prefixes, length - 1, axis=-1)
    repeats = jnp.where(prefixes[..., :-1] == last, prefixes[..., 1:], PAD)
    repeats = jnp.concatenate([repeats, last], -1) if is_sentence else repeats
    return jnp.put_along_axis(allowed, repeats, False, axis=-1, inplace=False)
