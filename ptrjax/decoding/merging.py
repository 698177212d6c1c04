"""Keeping what is better in a piece that has been decoded again."""

import collections
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptrjax.decoding.cutting import Cut
from ptrjax.decoding.trail import Edge, Trail
from ptrjax.tasks.constraints import DEPOT

_MOST_CHANGES = 6  # that are combined freely; the rest go together
_MOST_TRIES = 12
_ROUNDING = 1e-12


class _Change(NamedTuple):
    """Edges to exchange, which leave each customer with as many as it had."""

    gain: float
    removed: list[Edge]
    added: list[Edge]


def merge(trail: Trail, cut: Cut, choices: np.ndarray) -> None:
    """The new path differs from the old in several places. Takes the best set of those that makes a valid answer.

    Other pieces may have changed the trail since this one was cut.
    """
    items = np.concatenate([[0], choices[choices >= 0], [0]])
    new = list(zip(cut.exits[items[:-1]].tolist(), cut.entries[items[1:]].tolist(), strict=True))
    changes = [x for x in _changes(trail, cut.edges, new) if trail.numbers_of(x.removed)]
    changes.sort(key=lambda x: -x.gain)
    if not changes or changes[0].gain <= 0:
        return
    changes = changes[:_MOST_CHANGES] + [_together(changes[_MOST_CHANGES:])] * (len(changes) > _MOST_CHANGES)
    sets = [x for count in range(len(changes)) for x in itertools.combinations(changes, count + 1)]
    gains = np.array([sum(x.gain for x in each) for each in sets])
    ranked = [i for i in np.argsort(-gains, kind="stable").tolist() if gains[i] > 0]
    # The whole path is valid, and a single change is more likely to be than a few.
    for index in ranked[:_MOST_TRIES] + [i for i in ranked[_MOST_TRIES:] if len(sets[i]) in (1, len(changes))]:
        change = _together(sets[index])
        if (numbers := trail.numbers_of(change.removed)) and trail.exchange(numbers, change.added):
            return


def _together(changes: list[_Change] | tuple[_Change, ...]) -> _Change:
    removed, added = [e for x in changes for e in x.removed], [e for x in changes for e in x.added]
    return _Change(sum(x.gain for x in changes), removed, added)


def _changes(trail: Trail, old: list[Edge], new: list[Edge]) -> list[_Change]:
    """The edges that only one of the two has, in groups that share no customer."""
    directed = trail.graph.directed
    before, after = (collections.Counter(e if directed or e[0] < e[1] else e[::-1] for e in x) for x in (old, new))
    removed, added = [*(before - after).elements()], [*(after - before).elements()]
    if not (edges := removed + added):
        return []
    ends = [(a, ~b) for a, b in edges] if directed else edges  # ~b is the way into b
    costs = trail.graph.between(*np.array(edges).T)
    gains = np.where(np.arange(len(edges)) < len(removed), costs * (1 - _ROUNDING), -costs).tolist()
    return [
        _Change(
            sum(gains[i] for i in members),
            [edges[i] for i in members if i < len(removed)],
            [edges[i] for i in members if i >= len(removed)],
        )
        for members in _connected(ends, (DEPOT, ~DEPOT) if trail.has_depot else ())
    ]


def _connected(edges: list[Edge], apart: tuple[int, ...]) -> Iterator[set[int]]:
    """The numbers of each group of edges that hang together. The ends in `apart` connect nothing."""
    meeting, left = collections.defaultdict(list), set(range(len(edges)))
    for number, edge in enumerate(edges):
        for end in edge:
            meeting[end].append(number)
    for end in apart:
        meeting.pop(end, None)
    while left:
        found = [min(left)]
        for number in found:
            found += meeting.pop(edges[number][0], []) + meeting.pop(edges[number][1], [])
        left -= (group := set(found))
        yield group
