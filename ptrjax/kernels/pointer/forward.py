"""The forward kernel: a block takes 64 steps and streams the items past them with a running softmax."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ptrjax.kernels.mosaic import instructions, tiles
from ptrjax.kernels.mosaic.tiles import CLOSED, F32, FLOOR, ROWS, Refs, span
from ptrjax.kernels.pointer.base import Operands
from ptrjax.kernels.pointer.plan import Plan, target_tile, targets_are_sets


class Statistics(NamedTuple):
    """Per step. A log-sum over no items is FLOOR or less."""

    log_total: Array  # log of the sum of exp(logit) over allowed items
    log_target: Array  # the same over allowed targets
    entropy: Array


class _Running(NamedTuple):
    peak: Array
    total: Array  # of exp(logit - peak)
    moment: Array  # of exp(logit - peak) * (logit - peak)
    target_peak: Array  # a set has a maximum of its own, since it may lie far below the row's
    target_total: Array


def forward(plan: Plan, operands: Operands) -> tuple[Array | None, Statistics]:
    """The output per step and item, if the mode has one, and the statistics."""
    mode, block = plan.options.mode, plan.block(backward=False)
    num_tiles, num_blocks = plan.num_steps // ROWS, plan.num_items // block
    splits = tiles.num_splits(plan.batch * num_tiles, num_blocks)
    shape = (ROWS, block)

    def body(refs: Refs, example: Array, split: Array, step_tile: Array) -> None:
        steps = span(step_tile)
        plan.fetch_queries(refs, example, step_tile)
        if num_blocks > 1:
            instructions.wait(refs.queries_ready)

        def visit(index: Any, running: _Running) -> _Running:
            items = span(index, block)
            plan.fetch_keys(refs, example, items)
            if num_blocks == 1:
                instructions.wait(refs.queries_ready)
            instructions.wait(refs.keys_ready)
            logits, allowed, _ = plan.logits(refs, example, steps, items, span(0, block))
            if mode != "scores":
                running, shifted = _add_items(running, logits, with_moment=mode == "target")
            if mode == "target":
                hits = jnp.where(target_tile(refs, example, steps, items), logits, CLOSED)
                return _add_targets(running, hits, targets_are_sets(refs))
            if mode == "log_softmax" and num_blocks == 1:
                logits = shifted - tiles.rows(_log(running.total), shape)
            refs.output[example, steps, items] = logits if allowed is None else jnp.where(allowed, logits, -jnp.inf)
            return running

        start = _Running(*(tiles.full_rows(value) for value in (FLOOR, 0, 0, FLOOR, 0)))
        end = tiles.split_loop(num_blocks, splits, split, visit, start)
        refs.statistics[0, split, example, steps] = end.peak + _log(end.total)
        refs.statistics[1, split, example, steps] = end.target_peak + _log(end.target_total)
        refs.statistics[2, split, example, steps] = _log(end.total) - end.moment / jnp.maximum(end.total, 1.0)

    outputs = {"statistics": jax.ShapeDtypeStruct((3, splits, plan.batch, plan.num_steps), F32)}
    if mode != "target":
        outputs["output"] = jax.ShapeDtypeStruct((plan.batch, plan.num_steps, plan.num_items), F32)
    grid = (plan.batch, splits, num_tiles)
    results = tiles.launch("pointer_forward", body, grid, plan.inputs(operands), outputs, plan.scratch(block, block))
    statistics, output = _merged(*results["statistics"]), results.get("output")
    if output is not None and mode == "log_softmax" and num_blocks > 1:
        output -= statistics.log_total[..., None]
    return output, statistics


def _log(total: Array) -> Array:
    """A total holds exp(0) unless its row is empty."""
    return jnp.log(jnp.maximum(total, 1.0))


def _add_items(running: _Running, logits: Array, with_moment: bool) -> tuple[_Running, Array]:
    peak, fade, shifted = tiles.softmax_step(running.peak, logits)
    weights, moment = jnp.exp(shifted), running.moment
    if with_moment:
        moment = fade * (moment + running.total * (running.peak - peak)) + (weights * shifted).sum(axis=1)
    return running._replace(peak=peak, total=fade * running.total + weights.sum(axis=1), moment=moment), shifted


def _add_targets(running: _Running, hits: Array, are_sets: bool) -> _Running:
    peak, fade, shifted = tiles.softmax_step(running.target_peak, hits)
    if not are_sets:
        return running._replace(target_peak=peak)
    return running._replace(target_peak=peak, target_total=fade * running.target_total + jnp.exp(shifted).sum(axis=1))


def _merged(log_total: Array, log_target: Array, entropy: Array) -> Statistics:
    """Joins the statistics of disjoint ranges of items, stacked on the first axis."""
    if len(log_total) == 1:
        return Statistics(log_total[0], log_target[0], entropy[0])
    whole = jax.nn.logsumexp(log_total, axis=0)
    log_share = log_total - whole
    entropy = jnp.where(log_total > FLOOR / 2, jnp.exp(log_share) * (entropy - log_share), 0).sum(0)
    return Statistics(whole, jax.nn.logsumexp(log_target, axis=0), entropy)
