"""The loops of the pointers on a CPU. A forbidden item's logit is -inf from the start, so later passes need no mask."""

from typing import Any

from ptrjax.kernels.pointer import cpu_scorers as scorers
from ptrjax.kernels.pointer.cpu import (
    BLOCK,
    LOG_SOFTMAX,
    NUM_STATISTICS,
    PEAK,
    ROWS,
    SCORES,
    STRIDE,
    TARGET,
    TARGET_PEAK,
    TARGET_TOTAL,
    TOTAL,
    WEIGHTED,
    Arguments,
)
from ptrjax.kernels.pointer.cpu_scorers import Sums, Tile
from ptrjax.kernels.simd.functions import FAINT, FORBIDDEN, LOWEST, exp, log, softmax_slopes, tanh, through_clip
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.staging import LANES, inlined, staged
from ptrjax.kernels.simd.vectors import (
    add_first,
    clear,
    fma,
    greatest,
    lane_numbers,
    load,
    load_first,
    maximum,
    minimum,
    present,
    splat,
    store,
    store_first,
    to_flags,
    total,
    where,
)


@inlined
def _share(a: Arguments, task: int) -> Any:
    """The task's group, and its ranges of rows and of items."""
    group, rows, items = (
        task // (a.row_splits * a.item_splits),
        task // a.item_splits % a.row_splits,
        task % a.item_splits,
    )
    start, blocks = group * a.group, (a.items + BLOCK - 1) // BLOCK
    first, last = BLOCK * (blocks * items // a.item_splits), BLOCK * (blocks * (items + 1) // a.item_splits)
    return (
        group,
        start + a.group * rows // a.row_splits,
        start + a.group * (rows + 1) // a.row_splits,
        first,
        minimum(last, a.items),
    )


@inlined
def _to_logits(a: Arguments, tile: Tile) -> None:
    example, step = tile.row // a.steps, tile.row % a.steps
    for row in range(tile.rows):
        scores, bias_row = tile.scores + row * STRIDE, step
        if present(a.bias_rows):
            bias_row = a.bias_rows[tile.row + row]  # at most the table's last row
        bias = a.bias + ((example * a.bias_by_example + bias_row * a.bias_by_step) * a.items + tile.first)
        biased = tile.items if present(a.bias) and bias_row >= 0 else 0
        for start in range(0, tile.items, 64):
            bits = allowed_bits(a.mask, a.packed, tile.row + row, a.items, tile.first + start)
            for at in range(start, minimum(start + 64, tile.items), LANES):
                x = load(scores + at) * a.scale
                if biased:
                    x += load_first(bias + at, biased - at)
                x = tanh(x) if a.clipped else x
                store(scores + at, where(to_flags(bits >> at - start), x * a.gain, FORBIDDEN))
        example, step = (example, step + 1) if step + 1 < a.steps else (example + 1, 0)


@inlined
def _keep_targets(a: Arguments, tile: Tile, row: int, logits: Any, kept: Any) -> None:
    for start in range(0, tile.items, 64):
        bits = allowed_bits(a.targets, a.targets_packed, tile.row + row, a.items, tile.first + start)
        for at in range(start, minimum(start + 64, tile.items), LANES):
            store(kept + at, where(to_flags(bits >> at - start), load(logits + at), FORBIDDEN))


@inlined
def _summarise(tile: Tile, statistics: Any, peak_at: int, with_entropy: bool) -> None:
    """Takes the tile into each row's running peak and totals. Two loops let the rows' long chains overlap."""
    for row in range(tile.rows):
        logits, own = tile.scores + row * STRIDE, statistics + (row * NUM_STATISTICS + peak_at)
        peak = splat(own[PEAK] if tile.first else LOWEST)
        for at in range(0, tile.items, LANES):
            peak = maximum(peak, load(logits + at))
        logits[BLOCK] = greatest(peak)
    for row in range(tile.rows):
        logits, own = tile.scores + row * STRIDE, statistics + (row * NUM_STATISTICS + peak_at)
        peak, weights, weighted = logits[BLOCK], splat(0), splat(0)
        if tile.first:
            shift, one_lane = maximum(splat(own[PEAK]) - peak, FAINT), lane_numbers() == 0
            weights = where(one_lane, exp(shift) * own[TOTAL], 0.0)
            if with_entropy:
                weighted = where(one_lane, exp(shift) * fma(shift, own[TOTAL], own[WEIGHTED]), 0.0)
        for at in range(0, tile.items, LANES):
            shifted = maximum(load(logits + at) - peak, FAINT)
            weight = exp(shifted)
            weights, weighted = weights + weight, fma(weight, shifted, weighted)
        own[PEAK], own[TOTAL] = peak, total(weights)
        if with_entropy:
            own[WEIGHTED] = total(weighted)


@staged
def _log_total(statistics: Any) -> Any:
    """0 where nothing is allowed."""
    return log(splat(where(statistics[TOTAL] == 0, 1.0, statistics[TOTAL])))


@inlined
def _take_in(a: Arguments, tile: Tile) -> None:
    """The forward pass's use of a tile of logits."""
    statistics = a.statistics + tile.row * NUM_STATISTICS
    finishing = a.mode == LOG_SOFTMAX and tile.first + tile.items == a.items
    for row in range(tile.rows if present(a.out) and not finishing else 0):
        for at in range(0, tile.items, LANES):
            out = a.out + ((tile.row + row) * a.items + tile.first + at)
            store_first(out, tile.items - at, load(tile.scores + (row * STRIDE + at)))
    for row in range(tile.rows if present(a.target) else 0):
        own, item = statistics + row * NUM_STATISTICS, a.target[tile.row + row] - tile.first
        if 0 <= item < tile.items and tile.scores[row * STRIDE + item] != FORBIDDEN:
            own[TARGET_PEAK], own[TARGET_TOTAL] = tile.scores[row * STRIDE + item], 1
        elif tile.first == 0:
            own[TARGET_PEAK], own[TARGET_TOTAL] = LOWEST, 0
    for of_targets in range(0 if a.mode == SCORES else 1 + present(a.targets)):
        for row in range(tile.rows if of_targets else 0):
            _keep_targets(a, tile, row, tile.scores + row * STRIDE, tile.scores + row * STRIDE)
        _summarise(tile, statistics, TARGET_PEAK if of_targets else PEAK, a.mode == TARGET and not of_targets)
    for row in range(tile.rows if finishing else 0):
        own, out = statistics + row * NUM_STATISTICS, a.out + (tile.row + row) * a.items
        peak, log_total = own[PEAK], _log_total(own)
        for at in range(0, a.items, LANES):
            logits = load(tile.scores + (row * STRIDE + at - tile.first)) if at >= tile.first else load(out + at)
            store_first(out + at, a.items - at, logits - peak - log_total)


def _forward(prepare: Any, score: Any) -> Any:
    def forward(a: Arguments, task: int, scratch: Any) -> None:
        group, start, end, _, _ = _share(a, task)
        room = scratch + ROWS * STRIDE
        for first in range(0, a.items, BLOCK):
            count, keys = minimum(BLOCK, a.items - first), a.keys + (group * a.items + first) * a.width
            prepare(a, keys, count, room)
            for row in range(start, end, ROWS):
                tile = Tile(scratch, row, minimum(ROWS, end - row), first, count, keys, room)
                score(a, tile)
                _to_logits(a, tile)
                _take_in(a, tile)

    return forward


@inlined
def _to_gradients(a: Arguments, tile: Tile, totals: Any, d_item_bias: Any, keep_bias: bool) -> None:
    """Replaces the tile by the gradient of its scores. Only for a target does it have to hold the logits."""
    for row in range(tile.rows):
        index, values = tile.row + row, tile.scores + row * STRIDE
        own, place = a.statistics + index * NUM_STATISTICS, index * a.items + tile.first
        peak, constant, slope, of_target, target = own[PEAK], splat(0), splat(0), splat(0), -1
        offset = splat(0)
        if a.mode == TARGET:
            of_target = splat(a.d_out[2 * index] if own[TARGET_TOTAL] != 0 else 0)
            constant, slope = softmax_slopes(of_target, a.d_out[2 * index + 1], own[TOTAL], own[WEIGHTED])
            target = a.target[index] - tile.first if present(a.target) else -1
        elif a.mode == LOG_SOFTMAX:
            if tile.first == 0:
                for at in range(0, a.items, LANES):
                    allowed = load_first(a.out + (place + at), a.items - at) != FORBIDDEN
                    constant -= where(allowed, load_first(a.d_out + (place + at), a.items - at), 0.0)
                totals[row] = total(constant)
            constant, offset = splat(totals[row]), _log_total(own) + peak if a.clipped else offset
        bits = 0
        for at in range(0, tile.items, LANES):
            left = tile.items - at
            if a.mode == TARGET:
                logits = load(values + at)
                shifted = maximum(logits - peak, FAINT)
                found = exp(shifted) * fma(slope, shifted, constant)
                if present(a.target):
                    found += where(lane_numbers() == target - at, of_target, 0.0)
                elif own[TARGET_TOTAL] != 0:
                    bits = (
                        bits >> LANES
                        if at % 64
                        else allowed_bits(a.targets, a.targets_packed, index, a.items, tile.first + at)
                    )
                    found += where(to_flags(bits), exp(logits - own[TARGET_PEAK]) * of_target / own[TARGET_TOTAL], 0.0)
            else:
                logits, found = load_first(a.out + (place + at), left), load_first(a.d_out + (place + at), left)
                if a.mode == LOG_SOFTMAX:
                    logits, found = logits + offset, fma(exp(logits), constant, found)
            found = through_clip(found, logits, a.clipped, a.gain)
            if present(a.d_bias):
                store_first(a.d_bias + (place + at), left, found)
            if present(a.d_item_bias):
                add_first(d_item_bias + at, left, found, keep_bias or row > 0)
            store(values + at, found * a.scale)


def _backward(prepare: Any, score: Any, pull_back: Any) -> Any:
    def backward(a: Arguments, task: int, scratch: Any) -> None:
        group, start, end, first_item, last_item = _share(a, task)
        room, d_vector = scratch + ROWS * STRIDE, a.d_vector + task * a.width
        totals = room + (a.width + LANES) * BLOCK
        d_queries = a.d_queries + (group * (a.item_splits - 1) + task % a.item_splits) * a.group * a.width
        clear(d_vector, a.width if present(a.d_vector) else 0)
        for first in range(first_item, last_item, BLOCK):
            count, keys = minimum(BLOCK, a.items - first), a.keys + (group * a.items + first) * a.width
            of_items = task // a.item_splits * a.items + first
            if a.mode == TARGET:
                prepare(a, keys, count, room)
            for row in range(start, end, ROWS):
                tile = Tile(scratch, row, minimum(ROWS, end - row), first, count, keys, room)
                if a.mode == TARGET:
                    score(a, tile)
                    _to_logits(a, tile)
                _to_gradients(a, tile, totals + (row - start), a.d_item_bias + of_items, row > start)
                d_keys = a.d_keys + of_items * a.width
                pull_back(a, tile, Sums(d_queries + row * a.width, d_keys, d_vector, first > first_item, row > start))

    return backward


dot_forward = _forward(scorers.transpose_keys, scorers.dot_scores)
dot_backward = _backward(scorers.transpose_keys, scorers.dot_scores, scorers.dot_gradients)
additive_forward = _forward(scorers.leave_keys, scorers.additive_scores)
additive_backward = _backward(scorers.leave_keys, scorers.additive_scores, scorers.additive_gradients)
