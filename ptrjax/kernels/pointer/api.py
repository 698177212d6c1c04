"""The public pointer operations: argument checks and dispatch."""

import math
import numbers
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ptrjax.kernels.dispatch import Backend, Call, Implementation, pallas_backend, run
from ptrjax.kernels.gpus import HOPPER, capability
from ptrjax.kernels.masks import Mask, broadcast_mask
from ptrjax.kernels.pointer.base import Operands, Options
from ptrjax.kernels.simd.launch import numba_backend
from ptrjax.kernels.softmax import TargetOutput

_MAX_WIDTH = 256


def pointer_log_softmax(
    queries: Float[Array, "B T D"],
    keys: Float[Array, "#B N D"] | Float[Array, "N D"],
    mask: Mask | None = None,
    *,
    score_vector: Float[Array, " D"] | None = None,
    bias: Float[Array, "..."] | None = None,
    bias_rows: Int[Array, "B T"] | None = None,
    scale: float = 1.0,
    clip: float | None = None,
    temperature: float = 1.0,
    implementation: Implementation = "auto",
) -> Float[Array, "B T N"]:
    """Scores every item at every step, masks, and takes the log-softmax over items.

    The scores and logits are::

        score = scale * (query . key) + bias                             the dot pointer
        score = scale * (score_vector . tanh(query + key)) + bias        the additive pointer
        logit = clip * tanh(score) / temperature, or score / temperature without a clip

    Args:
        queries: [B, T, D], for B examples, T steps and width D.
        keys: [B, N, D] for N items, or [N, D] if the batch shares them.
        mask: true where allowed; broadcasts to [B, T, N]. It may come from `pack_mask`.
        score_vector: [D]. Giving it selects the additive pointer.
        bias: finite; broadcasts to [B, T, N]. One without a step axis is never expanded.
        bias_rows: integers [B, T]. With them `bias` is a table [B, M, N], and each step takes its row; none for -1.
        scale: a Python number that multiplies the scores. Only XLA also takes an array.
        clip: if given, a positive Python number that bounds the logits, as above.
        temperature: a positive Python number that divides the logits.
        implementation: the back end; see `Implementation`.

    Returns:
        float32 [B, T, N]: exactly -inf where forbidden, so all -inf in a row with nothing allowed.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.kernels import pointer_log_softmax
        >>> pointer_log_softmax(jnp.ones((1, 1, 4)), jnp.ones((3, 4)), jnp.array([True, False, True])).round(2)
        Array([[[-0.69,  -inf, -0.69]]], dtype=float32)
    """
    operands = Operands(queries, keys, score_vector, bias, bias_rows, mask, None)
    return _dispatch(operands, Options("log_softmax", scale, clip, temperature), implementation)


def pointer_target_log_prob(
    queries: Float[Array, "B T D"],
    keys: Float[Array, "#B N D"] | Float[Array, "N D"],
    target: Int[Array, "B T"] | Mask,
    mask: Mask | None = None,
    *,
    score_vector: Float[Array, " D"] | None = None,
    bias: Float[Array, "..."] | None = None,
    bias_rows: Int[Array, "B T"] | None = None,
    scale: float = 1.0,
    clip: float | None = None,
    temperature: float = 1.0,
    implementation: Implementation = "auto",
) -> TargetOutput:
    """Computes only what a loss needs of `pointer_log_softmax`: a target's log-probability, and the entropy.

    The kernels never store the [B, T, N] scores, forward or backward.

    Args:
        queries: [B, T, D].
        keys: [B, N, D], or [N, D] if the batch shares them.
        target: integers [B, T], with -1 for none; or a set of items, as a mask [B, T, N] that may be packed.
        mask: true where allowed; broadcasts to [B, T, N]. It may come from `pack_mask`.
        score_vector: [D]. Giving it selects the additive pointer.
        bias: added to the scores; broadcasts to [B, T, N].
        bias_rows: integers [B, T], which select each step's row of a `bias` [B, M, N].
        scale: multiplies the scores, before the bias is added.
        clip: if given, the logits are `clip * tanh(score)`.
        temperature: divides the logits.
        implementation: the back end; see `Implementation`.

    Returns:
        The log-probability and the entropy, each [B, T]. `TargetOutput` says what a forbidden or missing target gives.

    Examples:
        >>> import jax.numpy as jnp
        >>> from ptrjax.kernels import pointer_target_log_prob
        >>> found = pointer_target_log_prob(jnp.ones((1, 1, 4)), jnp.ones((4, 4)), target=jnp.array([[2]]))
        >>> round(jnp.exp(found.log_prob).item(), 2)
        0.25
    """
    operands = Operands(queries, keys, score_vector, bias, bias_rows, mask, target)
    return _dispatch(operands, Options("target", scale, clip, temperature), implementation)


def pointer_scores(
    queries: Float[Array, "B T D"],
    keys: Float[Array, "#B N D"] | Float[Array, "N D"],
    mask: Mask | None = None,
    *,
    score_vector: Float[Array, " D"] | None = None,
    bias: Float[Array, "..."] | None = None,
    bias_rows: Int[Array, "B T"] | None = None,
    scale: float = 1.0,
    implementation: Implementation = "auto",
) -> Float[Array, "B T N"]:
    """Computes the masked scores of `pointer_log_softmax`, before clipping and softmax. Decoding chooses from these.

    Args:
        queries: [B, T, D].
        keys: [B, N, D], or [N, D] if the batch shares them.
        mask: true where allowed; broadcasts to [B, T, N]. It may come from `pack_mask`.
        score_vector: [D]. Giving it selects the additive pointer.
        bias: added to the scores; broadcasts to [B, T, N].
        bias_rows: integers [B, T], which select each step's row of a `bias` [B, M, N].
        scale: multiplies the scores, before the bias is added.
        implementation: the back end; see `Implementation`.

    Returns:
        float32 [B, T, N], with -inf where forbidden.
    """
    operands = Operands(queries, keys, score_vector, bias, bias_rows, mask, None)
    return _dispatch(operands, Options("scores", scale, None, 1.0), implementation)


def _dispatch(operands: Operands, options: Options, implementation: Implementation) -> Any:
    if options.temperature <= 0:
        raise ValueError(f"temperature must be positive, not {options.temperature}")
    if isinstance(options.clip, numbers.Real) and not 0 < float(options.clip) < math.inf:
        raise ValueError(f"clip must be positive and finite, or None; not {options.clip}")
    if not all(x is None or isinstance(x, numbers.Real) for x in (options.scale, options.clip, options.temperature)):
        if implementation in ("numba", "pallas"):
            raise ValueError("A kernel takes scale, clip and temperature as Python numbers, not as arrays")
        implementation = "xla" if implementation == "auto" else implementation
    operands = _checked(operands)
    batch, steps, width = operands.queries.shape
    operation = f"{'dot' if operands.score_vector is None else 'additive'}_pointer_{options.mode}"
    sizes = {"batch": batch, "steps": steps, "items": operands.keys.shape[1], "width": width}
    return run(BACKENDS, implementation, Call(operation, operands.queries.dtype.name, sizes), operands, options)


def _pallas_objection(call: Call) -> str | None:
    width = call.sizes["width"]
    if width > _MAX_WIDTH:
        return f"they take widths up to {_MAX_WIDTH}, not {width}"
    if call.dtype == "float32" and width > _MAX_WIDTH // 2 and capability() != HOPPER:
        return f"this GPU's shared memory holds float32 at widths up to {_MAX_WIDTH // 2}, not {width}"
    return None


BACKENDS = (
    pallas_backend(
        "ptrjax.kernels.pointer.pallas:pointer",
        _pallas_objection,
        is_portable=lambda call: call.operation.startswith("dot"),
    ),
    numba_backend("ptrjax.kernels.pointer.cpu:pointer"),
    Backend("xla", "ptrjax.kernels.pointer.reference:pointer"),
)


def _checked(operands: Operands) -> Operands:
    """Brings the arguments to the shapes that `Operands` lists, or raises a ValueError naming the one that is off."""
    queries, keys, score_vector, bias, bias_rows, mask, target = (
        None if x is None else jnp.asarray(x) for x in operands
    )
    if queries is None or queries.ndim != 3 or not queries.size:
        raise ValueError(f"queries must be [batch, steps, width] and not empty, got {jnp.shape(operands.queries)}")
    batch, steps, width = queries.shape
    got = jnp.shape(operands.keys)
    if keys is None or keys.shape[:-2] not in ((), (1,), (batch,)) or keys.shape[1:][-1:] != (width,) or not keys.size:
        raise ValueError(f"keys must be [{batch}, items, {width}] or [items, {width}] and not empty, got {got}")
    shape = (batch, steps, keys.shape[-2])
    if score_vector is not None and score_vector.shape != (width,):
        raise ValueError(f"score_vector must be [{width}], got {score_vector.shape}")
    if bias_rows is not None:
        if bias is None or bias.ndim != 3 or bias.shape[::2] != shape[::2] or bias_rows.shape != shape[:2]:
            raise ValueError(f"bias_rows must be {shape[:2]}, with a bias [{batch}, rows, {shape[2]}]")
        bias_rows = jnp.minimum(bias_rows, bias.shape[1] - 1).astype(jnp.int32)
    elif bias is not None:
        if bias.ndim > 3 or any(got not in (1, want) for got, want in zip(bias.shape[::-1], shape[::-1], strict=False)):
            raise ValueError(f"bias must broadcast to {shape}, got {bias.shape}")
        bias = jnp.broadcast_to(bias, jnp.broadcast_shapes(bias.shape, (1, 1, shape[2])))
    if mask is not None:
        mask = broadcast_mask(mask, shape, "mask")
    if target is not None and target.ndim == 3:
        target = broadcast_mask(target, shape, "target")
    elif target is not None:
        if target.shape != shape[:2] or not jnp.issubdtype(target.dtype, jnp.integer):
            raise ValueError(f"target must be integers {shape[:2]} or a set {shape}, got {target.dtype} {target.shape}")
        target = target.astype(jnp.int32)
    dtype = jnp.result_type(queries, keys, float)
    queries, keys = queries.astype(dtype), keys.astype(dtype).reshape(-1, shape[2], width)
    return Operands(queries, keys, score_vector, bias, bias_rows, mask, target)
