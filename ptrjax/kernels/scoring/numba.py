"""The loops that score known steps on a CPU, four steps at a time.

In a vector of the pointer's logits, lane 4k + i belongs to step i and to the k-th of four listed items.
"""

from typing import Any, NamedTuple

from ptrjax.kernels.attention import panels, quads
from ptrjax.kernels.attention.cpu import PANEL
from ptrjax.kernels.attention.panels import QUARTERS
from ptrjax.kernels.pointer.cpu import NUM_STATISTICS
from ptrjax.kernels.rollout.numba import query_of
from ptrjax.kernels.scoring.cpu import Arguments
from ptrjax.kernels.simd.functions import FAINT, FORBIDDEN, LOWEST, exp, softmax_slopes, tanh, through_clip
from ptrjax.kernels.simd.staging import LANES, Value, either, fold, staged, when
from ptrjax.kernels.simd.vectors import (
    across,
    clear,
    fma,
    load,
    maximum,
    minimum,
    present,
    shuffle,
    splat,
    store,
    total,
    where,
)


class _Kept(NamedTuple):
    """What the backward pass needs of one panel."""

    queries: Any
    glimpses: Any
    inverse: Any
    weights: Any


def _kept(a: Any, scratch: Any, panel: Any) -> _Kept:
    start = scratch + panel * (8 * PANEL + LANES + 2 * LANES * a.items)
    return _Kept(start, start + 4 * PANEL, start + 8 * PANEL, start + (8 * PANEL + LANES))


@staged
def _list(a: Any, example: Any, rows: Any, real: Any, room: Any) -> Any:
    """The backward pass leaves out steps that have no cotangent."""

    def matters(row: Any, is_real: Any) -> Any:
        backward = present(a.d_log_prob)
        return either(backward, lambda: is_real & ((a.d_log_prob[row] != 0) | (a.d_entropy[row] != 0)), lambda: is_real)

    wanted = list(map(matters, rows, real))
    lasts = [minimum(a.last[row], a.items - 1) for row in rows]
    biases = [(a.bias + (example * a.items + x) * a.items, present(a.bias) & (x >= 0)) for x in lasts]
    return quads.list_items(a.allowed, a.packed, rows, wanted, a.items, biases, room)


@staged
def _point(a: Any, example: Any, panel: Any, rows: Any, listed: Any, scratch: Any, scores: Any) -> None:
    """Works out one panel of the glimpses, and adds its products with the pointer's keys to `scores`."""
    table, kept = (example * a.panels + panel) * a.items * PANEL, _kept(a, scratch, panel)
    queries = [x for row in rows for x in query_of(a, table, panel, row)]
    panels.store_panel(kept.queries, queries)
    store(kept.inverse, inverse := quads.weigh(queries, a.keys + table, listed, a.head_size, None, kept.weights))
    panels.store_panel(kept.glimpses, glimpses := quads.attend(a.values + table, listed, kept.weights, inverse))

    def add(index: Any, _: Any) -> None:
        place = scores + LANES * index
        store(place, quads.products(glimpses, a.pointer + table, listed, index) + where(panel > 0, load(place), 0.0))

    fold(listed.length, add)


def _is_target(a: Any, rows: Any, listed: Any, index: Any) -> Any:
    items = shuffle(load(listed.items + 4 * index, 4), [lane // 4 for lane in range(LANES)])
    return items == panels.of_items(a.target, rows)


@staged
def _softmax(a: Any, rows: Any, listed: Any, scores: Any) -> Any:
    """Replaces the scores by logits, and gives the pointer's statistics."""

    def to_logits(index: Any, peaks: Any) -> Any:
        biases = load(listed.biases + LANES * index)
        x = panels.by_quarter(panels.load_panel(scores + 4 * LANES * index)) + biases
        logits = where(biases == FORBIDDEN, FORBIDDEN, either(a.clipped != 0, lambda: tanh(x), lambda: x) * a.gain)
        store(scores + LANES * index, logits)
        return maximum(peaks[0], logits), maximum(peaks[1], where(_is_target(a, rows, listed, index), logits, LOWEST))

    def add_up(index: Any, sums: Any) -> Any:
        shifted = maximum(load(scores + LANES * index) - peak, FAINT)
        weights = exp(shifted)
        return sums[0] + weights, fma(weights, shifted, sums[1])

    count = (listed.length + 3) >> 2
    peak, target = (across(maximum, x, (4, 8)) for x in fold(count, to_logits, [splat(LOWEST)] * 2))
    weights, weighted = (across(Value.__add__, x, (4, 8)) for x in fold(count, add_up, [splat(0)] * 2))
    return peak, weights, weighted, target, where(target > LOWEST, splat(1), 0.0)


@staged
def _report(a: Any, rows: Any, statistics: Any) -> None:
    """The last row first, so that a real one overwrites its repeats."""
    for i in (3, 2, 1, 0):
        for place, x in enumerate(statistics):
            a.statistics[rows[i] * NUM_STATISTICS + place] = x[i]


@staged
def _to_gradients(a: Any, task: Any, rows: Any, listed: Any, statistics: Any, logits: Any) -> None:
    """Replaces the logits by the gradient of the scores."""
    peak, weights, weighted, _, has_target = statistics
    of_target = where(has_target != 0, panels.of_items(a.d_log_prob, rows), 0.0)
    constant, slope = softmax_slopes(of_target, panels.of_items(a.d_entropy, rows), weights, weighted)

    def replace(index: Any, _: Any) -> None:
        x = load(logits + LANES * index)
        shifted = maximum(x - peak, FAINT)
        found = exp(shifted) * fma(slope, shifted, constant) + where(_is_target(a, rows, listed, index), of_target, 0.0)
        store(logits + LANES * index, through_clip(found, x, a.clipped, a.gain))

    def add_to_bias(index: Any, _: Any) -> None:
        for i, row in enumerate(rows):
            last = minimum(a.last[row], a.items - 1)
            place = a.d_bias + ((task * a.items + maximum(last, 0)) * a.items + listed.items[index])
            place[0] += where(last >= 0, logits[4 * index + i], 0.0)

    fold((listed.length + 3) >> 2, replace)
    fold(where(present(a.d_bias), listed.length, 0), add_to_bias)


def _add(place: Any, panel: Any, factor: Any) -> None:
    panels.store_panel(place, [fma(x, factor, y) for x, y in zip(panel, panels.load_panel(place), strict=True)])


def _through_query(a: Any, own: Any, task: Any, panel: Any, row: Any, d_query: Any) -> None:
    """The transpose of `query_of`."""

    def through_table(sums: Any, item: Any) -> None:
        when(item >= 0, lambda: _add(sums + (own + minimum(item, a.items - 1) * PANEL), d_query, 1))

    def through_state(index: Any, _: Any) -> None:
        place, weights = row * a.num_states + index, (panel * a.num_states + index) * PANEL
        _add(a.d_state_table + (task * a.panels * a.num_states * PANEL + weights), d_query, a.state[place])
        a.d_state[place] += total(panels.add_products(None, d_query, panels.load_panel(a.state_table + weights)))

    through_table(a.d_first_table, a.first[row])
    through_table(a.d_last_table, a.last[row])
    fold(a.num_states, through_state)


@staged
def _pull_back(
    a: Any, task: Any, example: Any, panel: Any, rows: Any, listed: Any, scratch: Any, d_scores: Any
) -> None:
    table, own = ((x * a.panels + panel) * a.items * PANEL for x in (example, task))
    kept, tables = _kept(a, scratch, panel), (a.keys + table, a.values + table, a.d_keys + own, a.d_values + own)

    def factors(index: Any) -> list[Any]:
        return [d_scores[4 * index + i] for i in QUARTERS]

    quads.scatter(a.d_pointer + own, listed, factors, quads.load_quad(kept.glimpses))
    d_glimpses = quads.mix(a.pointer + table, listed, factors)
    d_queries = quads.pull_back(d_glimpses, kept.queries, tables, listed, a.head_size, kept.weights, load(kept.inverse))
    for i, row in enumerate(rows):
        _through_query(a, own, task, panel, row, d_queries[4 * i : 4 * i + 4])


@staged
def _clear_sums(a: Any, task: Any, start: Any, end: Any) -> None:
    size, states = a.panels * a.items * PANEL, a.panels * a.num_states * PANEL
    for sums in a.d_first_table, a.d_last_table, a.d_keys, a.d_values, a.d_pointer:
        clear(sums + task * size, size)
    clear(a.d_bias + task * a.items * a.items, where(present(a.d_bias), a.items * a.items, 0))
    clear(a.d_state_table + task * states, states)
    clear(a.d_state + start * a.num_states, (end - start) * a.num_states)


def score(a: Arguments, task: int, scratch: Any) -> None:
    example, split, backward = task // a.splits, task % a.splits, present(a.d_log_prob)
    start, end = example * a.steps + a.steps * split // a.splits, example * a.steps + a.steps * (split + 1) // a.splits
    scores = scratch + a.panels * (8 * PANEL + LANES + 2 * LANES * a.items)
    if backward:
        _clear_sums(a, task, start, end)
    for row in range(start, end, 4):
        rows, real = quads.rows_from(row, end)
        listed = _list(a, example, rows, real, scores + LANES * (a.items + 4))
        for panel in range(a.panels if listed.length else 0):
            _point(a, example, panel, rows, listed, scratch, scores)
        statistics = _softmax(a, rows, listed, scores)
        if not backward:
            _report(a, rows, statistics)
        elif listed.length:
            _to_gradients(a, task, rows, listed, statistics, scores)
            for panel in range(a.panels):
                _pull_back(a, task, example, panel, rows, listed, scratch, scores)
