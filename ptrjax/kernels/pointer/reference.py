"""The jax.numpy definition of the dot and additive pointers."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ptrjax.kernels.gather.reference import take_items
from ptrjax.kernels.masks import unpack_mask
from ptrjax.kernels.pointer.base import Operands, Options
from ptrjax.kernels.softmax import TargetOutput, masked_log_softmax, target_log_prob, to_logits

_CPU_CHUNK, _GPU_CHUNK = 2**20, 2**26  # the steps x items x width of the additive pointer that are computed at once


def pointer(operands: Operands, options: Options) -> Array | TargetOutput:
    queries, keys, score_vector, bias, bias_rows, mask, target = operands
    scores = _dot(queries, keys) if score_vector is None else _additive(queries, keys, score_vector)
    scores *= options.scale
    if bias is not None:
        scores += (bias if bias_rows is None else take_items(bias, bias_rows)).astype(jnp.float32)
    allowed = jnp.ones(scores.shape, bool) if mask is None else unpack_mask(mask, scores.shape[-1])
    logits = to_logits(scores, options.clip, options.temperature)
    if target is not None:
        return target_log_prob(logits, allowed, target)
    return jnp.where(allowed, logits, -jnp.inf) if options.mode == "scores" else masked_log_softmax(logits, allowed)


def _dot(queries: Array, keys: Array) -> Array:
    if len(keys) < len(queries):
        return jnp.einsum("btd,nd->btn", queries, keys[0], preferred_element_type=jnp.float32)
    return jnp.einsum("btd,bnd->btn", queries, keys, preferred_element_type=jnp.float32)


def _additive(queries: Array, keys: Array, score_vector: Array) -> Array:
    """Works in chunks that are recomputed for the gradient, so steps x items x width is never stored."""
    queries, keys, score_vector = (x.astype(jnp.float32) for x in (queries, keys, score_vector))
    on_cpu = jax.default_backend() == "cpu"
    steps_per_chunk = max(1, (_CPU_CHUNK if on_cpu else _GPU_CHUNK) // keys[0].size)

    @jax.checkpoint
    def chunk(some: Array, own_keys: Array) -> Array:
        if not on_cpu:  # a GPU fuses all of this
            return (jnp.tanh(some[:, None] + own_keys) * score_vector).sum(-1)
        # Copying the keys by a matrix product makes their gradient a product too, which a CPU does faster than a sum.
        copies = (jnp.ones((len(some), 1), jnp.float32) @ own_keys.reshape(1, -1)).reshape(-1, *own_keys.shape)
        return jnp.tanh(some[:, None] + copies) @ score_vector

    def example(own_queries: Array, own_keys: Array) -> Array:
        count, width = own_queries.shape
        num_chunks = -(-count // steps_per_chunk)
        chunks = jnp.pad(own_queries, ((0, -count % num_chunks), (0, 0))).reshape(num_chunks, -1, width)
        return lax.map(lambda some: chunk(some, own_keys), chunks).reshape(-1, len(own_keys))[:count]

    if len(keys) == 1:
        return example(queries.reshape(-1, queries.shape[-1]), keys[0]).reshape(*queries.shape[:2], -1)
    examples_per_chunk = max(1, steps_per_chunk // queries.shape[1])
    return lax.map(
        lambda pair: example(*pair), (queries, keys), batch_size=examples_per_chunk if examples_per_chunk > 1 else None
    )
