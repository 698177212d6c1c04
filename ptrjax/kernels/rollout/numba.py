"""The loops of a decoding step on a CPU.

Each stage goes through a chunk of rollouts before the next begins. A rollout's own work is one long chain of dependent
instructions, and this lets the chains of neighbours overlap.
"""

from typing import Any, NamedTuple

from ptrjax.base import NONE
from ptrjax.kernels import noise
from ptrjax.kernels.attention import panels
from ptrjax.kernels.attention.cpu import PANEL
from ptrjax.kernels.attention.panels import QUARTERS
from ptrjax.kernels.rollout.cpu import CHUNK, Arguments
from ptrjax.kernels.simd.functions import FORBIDDEN, LOWEST, exp, log, tanh
from ptrjax.kernels.simd.masks import allowed_bits
from ptrjax.kernels.simd.staging import I32, I64, LANES, Value, convert, either, fold, staged, when
from ptrjax.kernels.simd.vectors import (
    across,
    append_where,
    constant,
    count_bits,
    fma,
    gather,
    greatest,
    lane_numbers,
    load,
    maximum,
    minimum,
    present,
    reinterpret,
    splat,
    store,
    total,
    where,
)


class _Rollout(NamedTuple):
    """Its part of the scratch memory."""

    length: Any
    peak: Any  # a vector; after the attention, one of the logits'
    glimpse: Any
    items: Any  # that it may choose, and then the first of them 16 times more, to fill a vector
    scores: Any


@staged
def _rollout(a: Any, scratch: Any, row: Any) -> Any:
    room = (a.items + 47) & -LANES
    start = scratch + (row & CHUNK - 1) * (2 * LANES + a.panels * PANEL + 5 * room)
    items = start + (2 * LANES + a.panels * PANEL)
    return _Rollout(_as_ints(start), start + LANES, start + 2 * LANES, _as_ints(items), items + room)


def _as_ints(pointer: Any) -> Any:
    return reinterpret(pointer, I32.as_pointer())


def _groups(own: _Rollout, size: int) -> Any:
    return (Value(convert(own.length[0], I64)) + (size - 1)) // size


def _four(table: Any, own: _Rollout, group: Any) -> list[Any]:
    """The panels of a group's items."""
    return [panels.load_panel(table + Value(convert(own.items[4 * group + i], I64)) * PANEL) for i in QUARTERS]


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
def _list(a: Any, row: Any, own: Any) -> None:
    """Lists the allowed items, and records their mask."""
    words = a.words + row * ((a.items + 31) >> 5)

    def block(index: Any, listed: Any) -> Any:
        first, length = 64 * index, listed[0]
        bits = where(a.running[row] != 0, allowed_bits(a.allowed, Value(I64(0)), row, a.items, first), 0)
        words[2 * index + (first + 32 < a.items)] = bits >> 32
        words[2 * index] = bits
        for at in range(0, 64, LANES):
            append_where(own.items + length, bits >> at, first + at)
            length += count_bits(bits >> at & 0xFFFF)
        return [length]

    (length,) = fold((a.items + 63) >> 6, block, [Value(I64(0))])
    own.length[0] = length
    store(own.items + length, constant([0] * LANES) + where(length > 0, own.items[0], 0))


@staged
def _score(a: Any, table: Any, panel: Any, row: Any, own: Any) -> None:
    query = query_of(a, table, panel, row)

    def score(group: Any, peak: Any) -> Any:
        sums = [panels.add_products(None, query, x) for x in _four(a.keys + table, own, group)]
        store(own.scores + LANES * group, found := panels.by_head(panels.by_item(sums), a.head_size))
        return [maximum(peak[0], found)]

    store(own.peak, across(maximum, fold(_groups(own, 4), score, [splat(LOWEST)])[0], (1, 2)))


@staged
def _attend(a: Any, table: Any, panel: Any, own: Any) -> None:
    peak, length = load(own.peak), own.length[0]

    def add(group: Any, sums: Any) -> Any:
        real = constant([0, 1, 2, 3] * 4) < length - 4 * group
        weights = where(real, exp(load(own.scores + LANES * group) - peak), 0.0)
        factors, rows = [panels.spread(weights, i) for i in QUARTERS], _four(a.values + table, own, group)
        return [*(panels.add_products(sums[j], factors, [x[j] for x in rows]) for j in QUARTERS), sums[4] + weights]

    *sums, weights = fold(_groups(own, 4), add, [splat(0)] * 5)
    inverse = 1 / across(Value.__add__, weights, (1, 2))
    panels.store_panel(own.glimpse + panel * PANEL, [x * inverse for x in sums])


@staged
def _point(a: Any, table: Any, panel: Any, own: Any) -> None:
    """Adds one panel's products with the pointer's keys to the scores, which have a vector for each group."""
    glimpse = panels.load_panel(own.glimpse + panel * PANEL)

    def add(group: Any, _: Any) -> None:
        sums = [panels.add_products(None, glimpse, x) for x in _four(a.pointer + table, own, group)]
        place = own.scores + LANES * group
        store(place, panels.by_item(sums) + where(panel > 0, load(place), 0.0))

    fold(_groups(own, 4), add)


@staged
def _to_logits(a: Any, example: Any, row: Any, own: Any) -> None:
    """Each four vectors of scores become one of logits and one of scores, with a lane for each listed item."""
    last = minimum(a.last[row], a.items - 1)
    biases, biased = a.bias + (example * a.items + last) * a.items, present(a.bias) & (last >= 0)

    def convert_16(index: Any, peak: Any) -> Any:
        real = lane_numbers() < own.length[0] - LANES * index
        x = panels.by_quarter(panels.load_panel(own.scores + 4 * LANES * index))
        x = either(biased, lambda: x + gather(biases, own.items + LANES * index), lambda: x)
        logits = where(real, either(a.clipped != 0, lambda: tanh(x), lambda: x) * a.gain, FORBIDDEN)
        panels.store_panel(own.scores + 4 * LANES * index, [logits, where(real, x, FORBIDDEN)])
        return [maximum(peak[0], logits)]

    store(own.peak, across(maximum, fold(_groups(own, LANES), convert_16, [splat(FORBIDDEN)])[0], (8, 4, 2, 1)))


def _gumbel(seed: Any, items: Any) -> Any:
    """`noise.gumbel`, on a vector of items."""
    bits = noise.mix(items * noise.GOLDEN + seed, lambda x, shift: x >> shift) >> 9
    return 0 - log(maximum(0 - log((splat(bits) + 0.5) * 2.0**-23), 2.0**-25))


@staged
def _choose(a: Any, row: Any, own: Any) -> None:
    """The highest score wins, and the lowest item on a tie. Each lane first finds its own best."""
    forced = either(present(a.forced), lambda: a.forced[row], lambda: Value(I32(NONE)))
    peak = load(own.peak)

    def compare(index: Any, found: Any) -> Any:
        logits, scores = (load(own.scores + (4 * LANES * index + at)) for at in (0, LANES))
        items = load(own.items + LANES * index)

        def free() -> Any:
            return either(present(a.seeds), lambda: logits + _gumbel(a.seeds[row], items), lambda: scores)

        score = either(forced >= 0, lambda: where(items == forced, logits, FORBIDDEN), free)
        best = [where(score > found[0], x, y) for x, y in zip((score, 0 - splat(items), logits), found, strict=False)]
        return [*best, found[3] + exp(logits - peak)]

    best, negated, logits, weights = fold(_groups(own, LANES), compare, [splat(FORBIDDEN)] * 3 + [splat(0)])
    winners = where(best == greatest(best), negated, FORBIDDEN)
    winner, weight = greatest(winners), total(weights)
    a.choices[row], a.log_probs[row] = NONE, 0

    def record() -> None:
        a.choices[row] = where(forced >= 0, forced, Value(convert(0 - maximum(winner, -(2.0**30)), I32)))
        a.log_probs[row] = greatest(where(winners == winner, logits, FORBIDDEN) - peak - log(splat(weight)))

    when(weight > 0, record)  # and so not NaN


def step(a: Arguments, task: int, scratch: Any) -> None:
    example, split, size = task // a.splits, task % a.splits, a.items * PANEL
    last = example * a.rollouts + a.rollouts * (split + 1) // a.splits
    for start in range(example * a.rollouts + a.rollouts * split // a.splits, last, CHUNK):
        end = minimum(start + CHUNK, last)
        for row in range(start, end):
            _list(a, row, _rollout(a, scratch, row))
        for panel in range(a.panels):
            for row in range(start, end):
                _score(a, (example * a.panels + panel) * size, panel, row, _rollout(a, scratch, row))
            for row in range(start, end):
                _attend(a, (example * a.panels + panel) * size, panel, _rollout(a, scratch, row))
        for panel in range(a.panels):
            for row in range(start, end):
                _point(a, (example * a.panels + panel) * size, panel, _rollout(a, scratch, row))
        for row in range(start, end):
            _to_logits(a, example, row, _rollout(a, scratch, row))
        for row in range(start, end):
            _choose(a, row, _rollout(a, scratch, row))
