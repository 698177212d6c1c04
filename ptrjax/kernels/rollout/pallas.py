"""Lays out a fused rollout: what stays in shared memory, the padding, and the record that comes back."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.pallas import mosaic_gpu as plgpu

from ptrjax.base import NONE, Position
from ptrjax.kernels.attention.heads import Heads
from ptrjax.kernels.masks import num_words
from ptrjax.kernels.mosaic import tiles
from ptrjax.kernels.mosaic.shared_memory import SWIZZLE, Tables, item_block
from ptrjax.kernels.mosaic.tiles import BF16, F32, I32, ROWS, Shape, pad_to
from ptrjax.kernels.rollout.base import Network, RolloutOptions, RuleFunctions, RuleInputs
from ptrjax.kernels.rollout.kernel import RolloutKernel
from ptrjax.kernels.rollout.rule import TileRule, cost_bytes, to_bits

_TABLE_BYTES = 212 * 1024  # of a block's 227 KB, less the masks, barriers and alignment


def rollout(
    network: Network,
    problem: RuleInputs,
    rule: RuleFunctions,
    settings: RolloutOptions,
    seeds: Array | None,
    forced: Array | None,
) -> tuple[Array, Array, Position]:
    """The choices [B, R, T], whether each rollout is feasible, and the positions, as the scan gives them."""
    (batch, num_items, width), num_rollouts = network.keys.shape, settings.num_rollouts
    block = item_block(num_items)
    heads = Heads(settings.num_heads, width // settings.num_heads, block, -(-num_items // block))
    by_item = {
        name: pad_to(getattr(network, name), {1: block}) for name in ("keys", "values", "pointer", "last", "first")
    }
    by_pair = {} if network.bias is None else {"bias": pad_to(network.bias.astype(BF16), {1: block, 2: block})}
    if problem.pair_costs is not None:
        by_pair["costs"] = cost_bytes(pad_to(problem.pair_costs, {1: block, 2: block}))
    sources = by_item | by_pair
    pieces = heads.pieces() | dict.fromkeys(by_pair, (block, block)) | {"pointer": (block, width)}
    pieces |= dict.fromkeys(("first", "last"), (block, width if width <= 128 else math.gcd(width, 128)))
    tables, num_groups = _place(pieces, {name: x.shape[1:] for name, x in sources.items()}, batch, num_rollouts)

    def by_rollout(x: Array, padding: int = 0) -> Array:
        """[B, R or 1, k] -> [B, k, padded R]."""
        x = jnp.broadcast_to(x, (batch, num_rollouts, x.shape[2]))
        return pad_to(x.swapaxes(1, 2), {2: ROWS * num_groups}, padding)

    start = [jnp.ones(batch, I32), problem.origin, *jax.tree.leaves(problem.state)]
    inputs: dict[str, Any] = {"bias": None} | sources
    inputs |= {
        "state": network.state,
        "items": pad_to(
            jnp.stack([to_bits(x) for x in (problem.real, *jax.tree.leaves(problem.values))], 1), {2: block}
        ),
        "start": by_rollout(jnp.stack([to_bits(x) for x in start], -1)[:, None]),
        "seeds": None if seeds is None else by_rollout(seeds[..., None])[:, 0],
        "forced": None
        if forced is None
        else by_rollout(jnp.pad(forced, ((0, 0), (0, 0), (0, 1)), constant_values=NONE)),
    }
    slots, steps, words = inputs["start"].shape[2], settings.num_steps, num_words(block * heads.num_blocks)
    outputs = dict.fromkeys(("length", "failed"), jax.ShapeDtypeStruct((batch, slots), I32))
    outputs["choices"] = jax.ShapeDtypeStruct((batch, steps, slots), I32)
    outputs["masks"] = jax.ShapeDtypeStruct((batch, steps + 1, words, slots), I32)
    if network.state is not None:
        outputs["observed"] = jax.ShapeDtypeStruct((batch, steps, len(network.state), slots), F32)
    scratch = tables.scratch() | dict.fromkeys(("chosen", "allowed"), plgpu.SMEM((num_groups, words, ROWS), I32))
    scratch["flags"] = plgpu.SMEM((num_groups, ROWS), I32)
    scratch["work"] = tiles.operand_buffer(num_groups, ROWS, width, swizzle=SWIZZLE)
    tile_rule = TileRule(rule, jax.tree.map(lambda x: x.dtype, problem), tables, block, heads.num_blocks)
    kernel = RolloutKernel(settings, heads, tables, tile_rule, num_groups)
    results = tiles.launch(
        "rollout", kernel, (batch, slots // (ROWS * num_groups)), inputs, outputs, scratch, num_groups
    )
    return _record({name: jnp.moveaxis(x, -1, 1)[:, :num_rollouts] for name, x in results.items()}, problem, forced)


def _place(pieces: dict[str, Shape], wholes: dict[str, Any], batch: int, num_rollouts: int) -> tuple[Tables, int]:
    """Keeps as many tables resident as fit, the most used first, and says how many warpgroups share them."""
    work_bytes = 2 * ROWS * pieces["pointer"][1]
    names = [name for name, shape in wholes.items() if max(shape) <= 256]  # the most that one copy moves
    while True:
        tables = Tables(pieces, {name: wholes[name] for name in names})
        if tables.num_bytes() + work_bytes <= _TABLE_BYTES:
            break
        names.pop()
    # A second warpgroup hides the first one's waiting, once there are tiles enough to fill the GPU.
    busy = num_rollouts > ROWS and batch * -(-num_rollouts // ROWS) > tiles.NUM_CORES
    return tables, 2 if busy and len(names) == len(
        pieces
    ) and tables.num_bytes() + 2 * work_bytes <= _TABLE_BYTES else 1


def _record(results: dict[str, Array], problem: RuleInputs, forced: Array | None) -> tuple[Array, Array, Position]:
    choices = results["choices"]
    steps = choices.shape[2]
    live = jnp.arange(steps) < results["length"][..., None]
    masks = lax.bitcast_convert_type(results["masks"][:, :, :steps, : num_words(problem.real.shape[1])], jnp.uint32)
    if forced is not None:  # the kernel reports a forbidden one as NONE
        given = pad_to(forced, {2: steps}, NONE)
        choices = jnp.where((given >= 0) & (masks != 0).any(-1), given, choices)
    origin = jnp.broadcast_to(problem.origin[:, None, None], (*choices.shape[:2], 1))
    first = jnp.where((origin >= 0) | (jnp.arange(steps) == 0), origin, choices[:, :, :1])
    last = jnp.concatenate([origin, choices[:, :, :-1]], axis=2)
    positions = Position(first, last, masks, results.get("observed", jnp.zeros((*choices.shape, 0), F32)))
    positions = jax.tree.map(lambda x: jnp.where(live if x.ndim == 3 else live[..., None], x, 0), positions)
    return jnp.where(live, choices, NONE), results["failed"] == 0, positions
