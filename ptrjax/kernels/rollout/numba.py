"""The loops of a decoding step on a CPU."""

import math
from typing import Any

from ptrjax.base import NONE
from ptrjax.kernels import noise
from ptrjax.kernels.attention import panels
from ptrjax.kernels.attention.cpu import PANEL
from ptrjax.kernels.rollout.cpu import BLOCK, CHUNK, STATE, Arguments
from ptrjax.kernels.simd.functions import exp, log, tanh
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.staging import I8, I32, LANES, fold, inlined, staged
from ptrjax.kernels.simd.vectors import (
    count_bits,
    fma,
    greatest,
    lane_numbers,
    load,
    maximum,
    minimum,
    present,
    reinterpret,
    shuffle,
    splat,
    store,
    total,
    where,
)

_NEVER = -math.inf


@staged
def _recorded(a: Any) -> Any:
    """The packed masks that this step has written."""
    return reinterpret(a.words, I8.as_pointer())


@staged
def query_of(a: Any, table: Any, panel: Any, row: Any) -> Any:
    """One panel of a step's query. `table` is where that panel begins in the instance's tables."""

    def share(rows: Any, item: Any) -> list[Any]:
        found = panels.load_panel(rows + (table + maximum(minimum(item, a.items - 1), 0) * PANEL))
        return [where(item >= 0, x, 0.0) for x in found]

    def add_state(index: Any, query: list[Any]) -> list[Any]:
        weights = panels.load_panel(a.state_table + (panel * a.num_states + index) * PANEL)
        return [fma(x, a.state[row * a.num_states + index], y) for x, y in zip(weights, query, strict=True)]

    shares = share(a.first_table, a.first[row]), share(a.last_table, a.last[row])
    return fold(a.num_states, add_state, [x + y for x, y in zip(*shares, strict=True)])


@staged
def _gumbel(seed: Any, items: Any) -> Any:
    """`noise.gumbel`, on a vector of items."""
    bits = noise.mix(items * noise.GOLDEN + seed, lambda x, shift: x >> shift) >> 9
    return 0 - log(maximum(0 - log((splat(bits) + 0.5) * 2.0**-23), 2.0**-25))


@staged
def _as_ints(pointer: Any) -> Any:
    return reinterpret(pointer, I32.as_pointer())


@staged
def _append(scores: Any, numbers: Any, sums: Any, bias: Any, items: Any, first: Any) -> None:
    """Writes four items' scores and numbers at the ends of their lists."""
    store(scores, shuffle(panels.by_head(panels.by_item(sums), 64) + bias, range(4)))
    for i, item in enumerate(items):
        numbers[i] = item + first


@inlined
def _glimpses(a: Arguments, example: int, start: int, end: int, states: Any, scores: Any, out: Any) -> None:
    """Each rollout's attention over its allowed items."""
    for panel in range(a.panels):
        table = (example * a.panels + panel) * a.items * PANEL
        for first in range(0, a.items, BLOCK):
            block = a.keys + (table + first * PANEL), a.values + (table + first * PANEL)
            for row in range(start, end):
                query, memory = query_of(a, table, panel, row), states + (row - start) * STATE
                bits = allowed_bits(_recorded(a), True, row, a.items, first)
                state = panels.attend(panels.resume(memory, first), query, block, bits, a.head_size, scores)
                if first + BLOCK < a.items:
                    panels.suspend(memory, state)
                else:
                    panels.store_panel(out + ((row - start) * a.panels + panel) * PANEL, panels.conclude(state)[0])


@inlined
def _point(a: Arguments, example: int, row: int, glimpse: Any, scores: Any, numbers: Any) -> int:
    """Lists the allowed items and their scores, and gives their number."""
    count, last = 0, minimum(a.last[row], a.items - 1)
    for first in range(0, a.items, BLOCK):
        bits, table = (
            allowed_bits(_recorded(a), True, row, a.items, first),
            (example * a.panels * a.items + first) * PANEL,
        )
        end = count + count_bits(bits)
        while bits:
            items, _, bits = panels.next_four(bits)
            sums, bias = panels.products(None, panels.load_panel(glimpse), a.pointer + table, items), splat(0)
            for panel in range(1, a.panels):
                keys = a.pointer + (table + panel * a.items * PANEL)
                sums = panels.products(sums, panels.load_panel(glimpse + panel * PANEL), keys, items)
            if present(a.bias) and last >= 0:
                bias = panels.of_items(a.bias + ((example * a.items + last) * a.items + first), items)
            _append(scores + count, numbers + count, sums, bias, items, first)
            count += 4
        count = end
    return count


@inlined
def _choose(a: Arguments, row: int, scores: Any, numbers: Any, count: int) -> None:
    """The highest merit wins, and the lowest item on a tie. Each lane first finds its own best."""
    forced = a.forced[row] if present(a.forced) else NONE
    best, best_item, best_logit, peak, weights = splat(_NEVER), splat(0), splat(_NEVER), splat(_NEVER), splat(0)
    for at in range(0, count, LANES):
        merit, items, real = load(scores + at), load(numbers + at), lane_numbers() < count - at
        logits = where(real, (tanh(merit) if a.clipped else merit) * a.gain, _NEVER)
        if forced >= 0:
            merit = where(items == forced, splat(0), _NEVER)
        elif present(a.seeds):
            merit = logits + _gumbel(a.seeds[row], items)
        better = real & (merit > best)
        best, best_item = where(better, merit, best), where(better, splat(items), best_item)
        best_logit, peak = where(better, logits, best_logit), maximum(peak, logits)
        store(scores + at, logits)
    highest = greatest(peak)
    for at in range(0, count, LANES):
        weights += exp(load(scores + at) - highest)
    winners = where(best == greatest(best), 0 - best_item, _NEVER)
    negated, weight = greatest(winners), total(weights)
    if weight > 0:  # and so not NaN
        a.choices[row] = forced if forced >= 0 else -negated
        a.log_probs[row] = greatest(where(winners == negated, best_logit, _NEVER) - highest - log(splat(weight)))
    else:
        a.choices[row], a.log_probs[row] = NONE, 0


def step(a: Arguments, task: int, scratch: Any) -> None:
    example, split, words = task // a.splits, task % a.splits, (a.items + 31) >> 5
    glimpses = scratch + CHUNK * STATE
    scores = glimpses + CHUNK * a.panels * PANEL
    numbers = _as_ints(scores + (4 * BLOCK + a.items + LANES))
    last = example * a.rollouts + a.rollouts * (split + 1) // a.splits
    for start in range(example * a.rollouts + a.rollouts * split // a.splits, last, CHUNK):
        end = minimum(start + CHUNK, last)
        for row in range(start, end):
            for first in range(0, a.items, BLOCK):
                bits = allowed_bits(a.allowed, False, row, a.items, first) if a.running[row] else 0
                a.words[row * words + (first >> 5)] = bits
                if first + 32 < a.items:
                    a.words[row * words + (first >> 5) + 1] = bits >> 32
        _glimpses(a, example, start, end, scratch, scores, glimpses)
        for row in range(start, end):
            count = _point(a, example, row, glimpses + (row - start) * a.panels * PANEL, scores, numbers)
            _choose(a, row, scores, numbers, count)
